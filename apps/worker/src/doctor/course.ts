import type { MoveRecord, RevivedMove } from "@reshard/control";
import { type Case, hasCopy, sightingOn } from "./case.ts";
import { ownerOf, type Picture, type Row } from "./picture.ts";

/** How many commit points a move has passed: none, its cutover, or its rollback too. */
export const stageOf = (move: Pick<MoveRecord, "switchedAt" | "rolledBackAt">): number =>
  move.rolledBackAt ? 2 : move.switchedAt ? 1 : 0;

/** How many times the move's shards have changed hands since it was made. */
export function handoversSince(picture: Picture, { keyspace, shards }: MoveRecord): number {
  const since = shards.map(({ id, epoch }) => (picture.rowsOf(keyspace, id)[0]?.epoch ?? epoch) - epoch);
  return since.reduce((most, count) => Math.max(most, count), 0);
}

type Course = Omit<RevivedMove, "id" | "attempt" | "options">;

/** The record from which a worker can go on with a move or clean up after it, or else why there is none. */
export function inferCourse(picture: Picture, move: Case, keyspace: string): Course | string {
  const map = picture.maps.find((each) => each.keyspace === keyspace);
  if (!map) return `Register keyspace ${keyspace} first.`;
  // An owner that is behind the map has lost commits, which the copy may still have.
  const owners = move.shards
    .flatMap((shard) => ownerOf(picture, keyspace, shard) ?? [])
    .filter(({ shard, epoch }) => epoch >= (map.shards[shard]?.epoch ?? 0));
  const owner = owners[0]?.site;
  if (!owner || owners.length < move.shards.length || owners.some(({ site }) => site !== owner))
    return "No one node confirms that it owns the move's shards, so this may be their only copy. Mend the other findings first.";
  const [other, third] = move.sightings.filter(({ site }) => site !== owner);
  if (third || (other?.fences.some(({ alone }) => alone) && !hasCopy(other)))
    return "A node has data of these shards that cannot be shown to be the move's copy. Save what you need and drop it by hand.";
  if (!other && picture.silent.length > 0)
    return "Its other node may be one that does not answer. Bring that back first.";

  const { record } = move;
  const here = owner.node.name;
  // With nothing on a second node, any will do as the other end: the worker visits only what the ledger lists.
  const ends = [
    other?.site.node.name,
    record?.from,
    record?.to,
    ...picture.sites.map(({ node }) => node.name),
  ];
  const there = ends.find((name) => name && name !== here && picture.siteOf(name));
  if (!there) return "Register the move's other node first.";
  const stage = inferStage(picture, move, owners[0] as Row, there);
  const [from, to] = stage === 1 ? [there, here] : [here, there];
  const passed = (point: number, at?: Date | null) => (stage >= point ? (at ?? new Date()) : null);
  return {
    keyspace,
    from,
    to,
    shards: owners.map(({ shard, epoch }) => ({ id: shard, epoch: epoch - stage })),
    switchedAt: passed(1, record?.switchedAt),
    rolledBackAt: passed(2, record?.rolledBackAt),
    ...inferAim(move, stage, from, to),
  };
}

function inferStage(picture: Picture, move: Case, owner: Row, there: string): number {
  const { record } = move;
  const here = owner.site.node.name;
  if (record) {
    const stage = handoversSince(picture, record);
    if (stage <= 2 && here === (stage === 1 ? record.to : record.from)) return stage;
  }
  const [own, other] = [sightingOn(move, here), sightingOn(move, there)];
  if (other?.opened) return 2;
  if (own?.opened) return 1;
  // Cleanup takes the owner's records first. Taking it for a cancel could give sequence values out twice.
  const cleaning = !hasCopy(own) && owner.epoch > 1 && !other?.records.includes("members");
  return cleaning ? 1 : 0;
}

function inferAim(
  move: Case,
  stage: number,
  from: string,
  to: string,
): Pick<Course, "goal" | "state" | "phase"> {
  const [source, target] = [sightingOn(move, from), sightingOn(move, to)];
  const intact = hasCopy(source) && hasCopy(target);
  const wanted = move.record?.finishedAt ? undefined : move.record?.goal;
  const cleanup = { state: "running", phase: "cleanup" } as const;
  if (stage === 2) return { ...cleanup, goal: "rollback" };
  // The operator may have paused it since, so a cutover that is still to come waits for `resume`.
  if (stage === 0)
    return intact && wanted === "move"
      ? { goal: "move", state: "paused", phase: "prepare" }
      : { ...cleanup, goal: "cancel" };
  if (!intact || !target?.opened || wanted === "cleanup") return { ...cleanup, goal: "cleanup" };
  return wanted === "rollback" || source?.copies.some(({ shown }) => shown)
    ? { goal: "rollback", state: "paused", phase: "prepare" }
    : { goal: "move", state: "switched", phase: "retain" };
}

import type { Move, PlannedMove } from "@reshard/contract";
import type { Control, Plan } from "@reshard/control";
import { describeWindow, isWithin, ReshardError, refuse, type ShardMap, traitsOf } from "@reshard/shardmap";
import { propose, recordMove, whileSteady } from "../move/start.ts";
import { isShortOfSlots } from "./check.ts";
import { Traffic } from "./decide.ts";
import { readRooms, setAside, take } from "./slots.ts";
import { reservedError, reservedSince } from "./start.ts";

/** Runs `use` unless the plan has been written since it was read. The operator's verbs take the same lock. */
export function ifUnchanged(
  control: Pick<Control, "exclusively" | "plans">,
  plan: Plan,
  use: () => Promise<unknown>,
): Promise<unknown> {
  return control.exclusively(
    async () => (await control.plans.find(plan.id))?.revision === plan.revision && use(),
  );
}

const hasFailedMove = ({ blueprint }: Plan, unfinished: Move[]) =>
  unfinished.some(({ id, state }) => state === "failed" && blueprint.moves.some((move) => move.id === id));

/** The moves that may start now, and what the first of the others lacks. */
export async function chooseLaunches(control: Control, plan: Plan, waiting: PlannedMove[]) {
  const { window, movesPerNode } = plan.blueprint;
  if (window && !isWithin(window, new Date()))
    return { chosen: [], lack: `its window, ${describeWindow(window)}` };
  const unfinished = await control.moves.unfinished();
  // A move may have failed since the plan's moves were read, and no longer counts against its nodes.
  if (hasFailedMove(plan, unfinished)) return { chosen: [], lack: null };
  const traffic = new Traffic(unfinished, movesPerNode);
  const candidates = waiting.filter((move) => traffic.admits(move));
  if (candidates.length === 0)
    return { chosen: [], lack: `a node with fewer than ${movesPerNode} moves at work` };

  const [map, feeds] = [await control.keyspaces.map(plan.keyspace), await control.feeds.list()];
  const owners = new Set(map.shards.map(({ node }) => node));
  const beforeCutover = unfinished.filter((move) => !move.switchedAt && move.goal === "move");
  // In `rows` the first move to a node makes its tables, and any other would only sit there until that one switches.
  const targets = new Set(
    beforeCutover.filter((move) => move.keyspace === plan.keyspace).map(({ to }) => to),
  );
  const awaitsFirstMove = (node: string) =>
    traitsOf(map.layout).sharesTables && !owners.has(node) && targets.has(node);
  const routesOf = (move: PlannedMove) => [move, ...referenceStreamFor(map, move.to, feeds)];
  const coming = [...beforeCutover, ...feeds.filter(({ phase }) => phase !== "catch-up")];
  const rooms = await readRooms(
    control,
    [...candidates.flatMap(routesOf), ...coming].flatMap(({ from, to }) => [from, to]),
  );
  for (const move of coming) setAside(rooms, move);

  const chosen: PlannedMove[] = [];
  let lack: string | null = null;
  for (const move of candidates) {
    // Two rehearsals on one node would wait for each other.
    if (!traffic.admits(move) || chosen.some(({ to }) => to === move.to)) continue;
    if (awaitsFirstMove(move.to)) {
      lack ??= `the first move to ${move.to} to switch`;
      continue;
    }
    const short = take(rooms, routesOf(move));
    if (short) {
      const room = rooms.get(short.node);
      const holders = unfinished.filter(
        (other) => other.state === "switched" && rooms.get(other.to) === room,
      ).length;
      const remedy = `. ${holders} switched move(s) hold one each until cleanup: \`reshard plan cleanup ${plan.id}\` frees this plan's`;
      lack ??= short.lack + (holders > 0 && typeof room === "object" ? remedy : "");
      continue;
    }
    traffic.add(move);
    chosen.push(move);
  }
  return { chosen, lack };
}

/** The stream of reference tables that a first move to `to` brings with it. */
function referenceStreamFor({ keyspace, layout }: ShardMap, to: string, feeds: Move[]) {
  const { home, referenceTables } = traitsOf(layout);
  if (!home || referenceTables.length === 0 || home === to) return [];
  return feeds.some((feed) => feed.keyspace === keyspace && feed.to === to) ? [] : [{ from: home, to }];
}

/** Checks a move once more and starts it. Its id is in the plan, so it starts once however many try. */
export async function launch(
  control: Control,
  plan: Plan,
  { id, shards, from, to }: PlannedMove,
): Promise<void> {
  const { keyspace, blueprint } = plan;
  const expected = blueprint.generation + (plan.change === "made" ? 1 : 0);
  const refuseOtherMap = async () => {
    const { generation = 1, shards: placed } = await control.keyspaces.map(keyspace);
    if (generation === expected && shards.every((shard) => placed[shard]?.node === from)) return;
    const what =
      generation === expected
        ? `Some of the shards to move from ${from} have left it`
        : "The rule has changed";
    throw new ReshardError(
      "map-changed",
      `${what} since the plan was made`,
      "Cancel the plan, and make a new one.",
    );
  };
  await refuseOtherMap();
  const { move, findings } = await propose(control, {
    ...plan.options,
    keyspace,
    shards,
    to,
    dryRun: false,
  });
  refuse(findings.filter((finding) => !isShortOfSlots(finding)));
  if (findings.length > 0) return;
  const start = async () => {
    if (await control.moves.find(id)) return;
    const unfinished = await control.moves.unfinished();
    if (hasFailedMove(plan, unfinished) || !new Traffic(unfinished, blueprint.movesPerNode).admits(move))
      return;
    await refuseOtherMap();
    const taken = (await reservedSince(control.plans, plan)).find(({ node }) => node === to);
    if (taken)
      throw reservedError(
        taken,
        "Cancel the plan, or give the node back with `reshard plan release` and resume.",
      );
    await recordMove(control, { id, ...move });
  };
  await whileSteady(control, keyspace, () => ifUnchanged(control, plan, start));
}

import { blame, settleCutover } from "@reshard/node";
import { type Case, hasCopy, sightingOn } from "./case.ts";
import type { Picture } from "./picture.ts";
import { type Problem, problem, shardList } from "./problem.ts";

const settleWithinMs = 15_000;

/** A cutover or rollback that has committed on the source, while the target is still closed. */
export function checkHandover(picture: Picture, move: Case): Problem | undefined {
  const { id, keyspace = "", shards, nextAttempt: attempt } = move;
  const tops = shards.flatMap((shard) => picture.rowsOf(keyspace, shard)[0] ?? []);
  const [top] = tops;
  if (!top || tops.length < shards.length || tops.some(({ owned }) => owned)) return;
  const target = sightingOn(move, top.owner);
  const source = move.sightings.find((sighting) => sighting !== target && hasCopy(sighting));
  const behind = ({ shard, epoch }: typeof top) =>
    picture.rowsOf(keyspace, shard).some((row) => row.site === target?.site && row.epoch === epoch - 1);
  if (!source || !target || !hasCopy(target) || !tops.every(behind)) return;
  // A target that lacks the way back has not come as far as the cutover, so it has lost commits.
  if (!source.opened && target.publications.length === 0) return;

  const [from, to] = [source.site.node, target.site.node];
  // Counted from the epoch before, a rollback's handover is the same as a cutover's.
  const identity = {
    id,
    attempt,
    keyspace,
    shards: tops.map(({ shard, epoch }) => ({ id: shard, epoch: epoch - 1 })),
  };
  return problem(
    {
      code: "handover-unfinished",
      object: id,
      message: `Node ${from.name} has given up ${shardList(shards)} of ${keyspace}, and ${to.name} is not open yet, so no node takes their writes.`,
    },
    {
      what: `Carry the sequences over and open the shards on ${to.name}.`,
      run: () =>
        settleCutover(identity, from, to, "forward", AbortSignal.timeout(settleWithinMs)).catch(
          blame(`${from.name} or ${to.name}`),
        ),
    },
  );
}

import type { Control } from "@reshard/control";
import { gatherCases } from "./case.ts";
import { checkHandover } from "./handover.ts";
import { checkKeyspaces } from "./keyspaces.ts";
import { checkMaps } from "./maps.ts";
import { checkOrphans, checkRecord } from "./moves.ts";
import { checkClaims, checkStaleCopies } from "./owners.ts";
import { takePicture } from "./picture.ts";
import { type Problem, within } from "./problem.ts";
import { checkUnfenced } from "./unfenced.ts";

/** Problems in tiers. Mending those of one tier can change what is right for the next. */
export async function examine(control: Control): Promise<Problem[][]> {
  const picture = await takePicture(control);
  const excused = new Set(
    picture.busy.flatMap(({ keyspace, shards }) => shards.map(({ id }) => `${id} ${keyspace}`)),
  );
  const [handovers, records, orphans]: [Problem[], Problem[], Problem[]] = [[], [], []];
  for (const move of gatherCases(picture)) {
    const keyspace = move.keyspace ?? move.record?.keyspace;
    const handover = checkHandover(picture, move);
    if (handover) {
      handovers.push({ ...handover, keyspace });
      for (const shard of move.shards) excused.add(`${shard} ${move.keyspace}`);
    } else if (move.record && !move.record.finishedAt) {
      records.push(...within(keyspace, checkRecord(control, picture, move, move.record)));
    } else orphans.push(...within(keyspace, checkOrphans(control, picture, move)));
  }
  return [
    picture.silent.map((finding) => ({ findings: [finding] })),
    checkClaims(picture),
    handovers,
    [
      ...checkKeyspaces(control, picture),
      ...checkMaps(control, picture, (keyspace, shard) => excused.has(`${shard} ${keyspace}`)),
    ],
    records,
    orphans,
    [...checkStaleCopies(picture), ...(await checkUnfenced(picture))],
  ];
}

export const keyOf = ({ findings }: Problem): string =>
  JSON.stringify(findings.map(({ message }) => message));

/**
 * A picture can catch a healthy change halfway, but the next one does not catch it in the same place.
 * A silent node needs no such proof, and may fail in other words each time.
 */
export async function confirm(control: Control, earlier: Problem[][]): Promise<Problem[][]> {
  const seen = new Set(earlier.flat().map(keyOf));
  if (seen.size === 0) return [];
  const [silent = [], ...tiers] = await examine(control);
  return [silent, ...tiers.map((tier) => tier.filter((problem) => seen.has(keyOf(problem))))];
}

import type { Move } from "@reshard/contract";
import { forgetMoveSql, readGivenBlocks, recordGivenBlockSql } from "@reshard/node";
import { literal } from "@reshard/postgres";
import type { NodeLink } from "@reshard/replication";
import { changeTables, Restart } from "@reshard/replication";
import { refuse } from "@reshard/shardmap";
import type { LayoutStream, MoveAttempt } from "../../layout.ts";
import type { Block, Sequence } from "../sequences/blocks.ts";
import { takeBlockSql } from "../sequences/blocks.ts";
import { planBlocks } from "../sequences/states.ts";
import type { Sharding } from "../tables/sharding.ts";
import type { Selection } from "./tables.ts";

type Bounds = Pick<Block, "min" | "max">;

/** Changes a sequence's bounds only if they are still `from`, and then runs `also`. ALTER takes the lock first. */
function reboundSql({ name }: Sequence, from: Bounds, to: Bounds, also = ""): string {
  return `do ${literal(`begin
    alter sequence ${name} no cycle;
    if exists (select from pg_sequence where seqrelid = ${literal(name)}::regclass
               and seqmin = ${from.min} and seqmax = ${from.max}) then
      alter sequence ${name} minvalue ${to.min} maxvalue ${to.max}; ${also}
    end if;
  exception when undefined_table then null; end`)};`;
}

/** Gives the target a block of each sequence for which it has none, from the far end of the source's. */
export async function shareSequences(
  attempt: MoveAttempt,
  { source, target, key, names }: LayoutStream,
  ours: Sharding,
  { shards, shared, existing }: Selection,
): Promise<void> {
  const { sequences, findings, blocks } = await source.use((from) =>
    target.use((to) => planBlocks(from, to, ours, existing, shards.length)),
  );
  const readGiven = async () =>
    new Map(
      (await source.use((client) => readGivenBlocks(client, key))).map(({ sequence, block }) => [
        sequence,
        block.take,
      ]),
    );
  const earlier = await readGiven();
  refuse(findings.filter(({ object }) => !earlier.has(object)));
  if (blocks.length > 0) await attempt.record(source.name, { sequence: names.prefix });

  for (const { sequence, kept, given } of blocks.filter((block) => !earlier.has(block.sequence.name))) {
    const record = recordGivenBlockSql(key, sequence.name, {
      take: takeBlockSql(sequence.name, given),
      giveBack: shared ? null : reboundSql(sequence, kept, sequence),
    });
    await changeTables(
      source,
      `divide ${sequence.name}`,
      [sequence.oid],
      reboundSql(sequence, sequence, kept, record),
    );
  }

  const given = await readGiven();
  const needy = [...blocks.map(({ sequence }) => sequence.name), ...findings.map(({ object }) => object)];
  if (needy.some((name) => !given.has(name))) throw new Restart("another move has divided a sequence");
  // The sequences of reference and local tables need no block, but were made without their bounds.
  const unshared = existing ? [] : sequences.filter((sequence) => !sequence.shared);
  await target.change(
    [
      ...needy.map((name) => given.get(name)),
      ...unshared.map((sequence) => takeBlockSql(sequence.name, { ...sequence, start: sequence.reached })),
      ...unshared.map(({ name, reached }) => `select setval(${literal(name)}, ${reached});`),
    ].join(""),
  );
}

/** After a cancel, the source gets back the blocks that nobody has drawn from. */
export async function returnBlocks({ id, switchedAt }: Move, node: NodeLink): Promise<void> {
  for (const { oid, block } of switchedAt ? [] : await node.use((client) => readGivenBlocks(client, id)))
    if (oid && block.giveBack) await changeTables(node, "restore a sequence", [oid], block.giveBack);
  await node.change(forgetMoveSql(id, ["blocks"]));
}

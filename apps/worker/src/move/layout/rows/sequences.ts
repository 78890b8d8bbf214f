import { type Block, planBlocks, type Sequence, type Sharding, takeBlockSql } from "@reshard/layouts";
import { literal } from "@reshard/postgres";
import { changeTables, type NodeLink, Restart } from "@reshard/replication";
import { refuse } from "@reshard/shardmap";
import type { Attempt } from "../../attempt.ts";
import type { MoveStream } from "../../stream.ts";
import type { Travel } from "./tables.ts";

type Bounds = Pick<Block, "min" | "max">;

/** What the source records with each block that it parts with, as statements. */
interface Parting {
  take: string;
  /** Null if others may come to rely on the block, so that it cannot be given back. */
  giveBack: string | null;
}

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
export async function shareSequences(stream: MoveStream, ours: Sharding, travel: Travel): Promise<void> {
  const { source, target, id } = stream;
  const { sequences, findings, blocks } = await source.use((from) =>
    target.use((to) => planBlocks(from, to, ours, travel.twins, travel.shards.length)),
  );
  const readParted = async () => {
    const found = await source.rows<{ sequence: string; block: Parting }>(
      `select sequence, block from reshard.blocks where move = ${id}`,
    );
    return new Map(found.map(({ sequence, block }) => [sequence, block.take]));
  };
  const earlier = await readParted();
  refuse(findings.filter(({ object }) => !earlier.has(object)));
  if (blocks.length > 0) await stream.record(source, { sequence: stream.names.prefix });
  for (const { sequence, kept, given } of blocks.filter((block) => !earlier.has(block.sequence.name))) {
    const parting: Parting = {
      take: takeBlockSql(sequence.name, given),
      giveBack: travel.shared ? null : reboundSql(sequence, kept, sequence),
    };
    const record = `insert into reshard.blocks values (${id}, ${literal(sequence.name)}, ${literal(JSON.stringify(parting))});`;
    await changeTables(
      source,
      `divide ${sequence.name}`,
      [sequence.oid],
      reboundSql(sequence, sequence, kept, record),
    );
  }

  const parted = await readParted();
  const needy = [...blocks.map(({ sequence }) => sequence.name), ...findings.map(({ object }) => object)];
  if (needy.some((name) => !parted.has(name))) throw new Restart("another move has divided a sequence");
  // The sequences of reference and local tables need no block, but were made without their bounds.
  const unshared = travel.twins ? [] : sequences.filter((sequence) => !sequence.shared);
  await target.change(
    [
      ...needy.map((name) => parted.get(name)),
      ...unshared.map((sequence) => takeBlockSql(sequence.name, { ...sequence, start: sequence.reached })),
      ...unshared.map(({ name, reached }) => `select setval(${literal(name)}, ${reached});`),
    ].join(""),
  );
}

/** After a cancel, the source gets back the blocks that nobody has drawn from. */
export async function returnBlocks(attempt: Attempt, node: NodeLink): Promise<void> {
  const own = `reshard.blocks where move = ${literal(attempt.move.id)}`;
  const parted = await node.rows<{ oid: number | null; block: Parting }>(
    `select to_regclass(sequence)::oid as oid, block from ${own}`,
  );
  for (const { oid, block } of attempt.move.switchedAt ? [] : parted) {
    if (oid && block.giveBack) await changeTables(node, "restore a sequence", [oid], block.giveBack);
  }
  await node.change(`delete from ${own}`);
}

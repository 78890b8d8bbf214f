import {
  areDisjoint,
  type Block,
  divide,
  readSequenceStates,
  type Sequence,
  takeBlockSql,
} from "@reshard/layouts";
import { onNode } from "@reshard/node";
import { literal, lockBriefly, type NodeAddress } from "@reshard/postgres";
import type { Finding } from "@reshard/shardmap";
import type { Site } from "./site.ts";

export interface Allotment {
  node: NodeAddress;
  sequence: Sequence;
  block: Block;
  /** The first value that is in any node's block. */
  boundary: bigint;
}

/** Blocks for every sequence of which two nodes could hand out the same value. */
export async function planAllotments(
  sites: Site[],
): Promise<{ allotments: Allotment[]; findings: Finding[] }> {
  const read = ({ node, sharding }: Site) =>
    onNode(node, async (client) =>
      (await readSequenceStates(client, sharding)).map((sequence) => ({ node, sequence })),
    );
  const all = sites.length > 1 ? (await Promise.all(sites.map(read))).flat() : [];
  const allotments: Allotment[] = [];
  const findings: Finding[] = [];
  for (const copies of Map.groupBy(all, ({ sequence }) => sequence.name).values()) {
    const sequences = copies.map(({ sequence }) => sequence);
    const overlap = sequences.some((a, i) => sequences.slice(i + 1).some((b) => !areDisjoint(a, b)));
    if (!overlap || !sequences.some(({ shared }) => shared)) continue;
    const blocks = divide(sequences);
    if ("code" in blocks) findings.push(blocks);
    else {
      const boundary = (blocks[0] as Block).start;
      allotments.push(...copies.map((copy, i) => ({ ...copy, block: blocks[i] as Block, boundary })));
    }
  }
  return { allotments, findings };
}

/** The first ALTER holds back nextval, so that the look at how far the sequence has come stays true. */
export function allot({ node, sequence, block, boundary }: Allotment): Promise<void> {
  const { name, increment } = sequence;
  const guard = `begin
    if (select last_value ${increment > 0n ? ">=" : "<="} ${boundary} from ${name}) then
      raise exception 'sequence % ran into the new blocks while they were given out', ${literal(name)};
    end if; end`;
  const sql = `alter sequence ${name} increment ${increment}; do ${literal(guard)}; ${takeBlockSql(name, block)}`;
  return onNode(node, (client) => lockBriefly(client, sequence, sql));
}

/** Restores the bounds. The position stays, as values of the block may have been handed out. */
export function unallot({ node, sequence }: Allotment): Promise<void> {
  const { name, min, max } = sequence;
  return onNode(node, (client) =>
    lockBriefly(client, sequence, `alter sequence ${name} minvalue ${min} maxvalue ${max}`),
  );
}

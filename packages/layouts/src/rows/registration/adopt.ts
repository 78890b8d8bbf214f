import {
  atLength,
  findOlderSnapshots,
  onNode,
  readMemberships,
  readOwnership,
  withInstalled,
} from "@reshard/node";
import {
  literal,
  lockBriefly,
  messageOf,
  type NodeAddress,
  outlastUntil,
  type Queryable,
} from "@reshard/postgres";
import { type Finding, ReshardError, refuse, type ShardMap } from "@reshard/shardmap";
import type { Adoption } from "../../layout.ts";
import { armTables, joinSql, recordOwners, removeKeyspace } from "../fence/membership.ts";
import { areDisjoint, type Block, divide, type Sequence, takeBlockSql } from "../sequences/blocks.ts";
import { readSequenceStates } from "../sequences/index.ts";
import { byOid, type ClassedTable } from "../tables/classes.ts";
import { findLooseUniques } from "../tables/fit.ts";
import { readSharding } from "../tables/sharding.ts";
import { checkNeighbours, checkRows } from "./check.ts";
import { type NodeTables, toArm } from "./node-tables.ts";

const SNAPSHOT_TIMEOUT_MS = 15_000;

/** Checks the nodes' rows and sequences against a layout whose definitions fit, and gives the way to fence them. */
export async function planAdoption(
  nodes: NodeTables[],
  home: NodeTables,
  placements: ShardMap["shards"],
  suspects: (each: NodeTables) => ClassedTable[],
): Promise<Adoption> {
  const { allotments, findings } = await planAllotments(nodes);
  refuse([...(await checkRows(nodes, home, placements, suspects)), ...findings]);

  async function carryOut() {
    const undo: (() => Promise<void>)[] = [];
    try {
      for (const each of nodes) {
        undo.push(() => restore(each));
        await atLength(each.node, (client) => join(client, each, placements));
      }
      for (const each of nodes) {
        await atLength(each.node, (client) => armTables(client, each.sharding, each.node.name, toArm(each)));
      }
      // Arming a table waited for its writers, so this sees every row that got in before the fence.
      refuse(await checkRows(nodes, home, placements, suspects));
      const latest = await planAllotments(nodes);
      refuse(latest.findings);
      for (const allotment of latest.allotments) {
        await allot(allotment);
        undo.push(() => unallot(allotment));
      }
    } catch (error) {
      throw await takeBack(undo, error);
    }
  }

  const uniques = await onNode(home.node, (client) => findLooseUniques(client, home.sharding));
  const blocks = allotments.map(({ node, sequence, block }) => ({
    sequence: sequence.name,
    node: node.name,
    min: String(block.min),
    max: String(block.max),
  }));
  return {
    layout: home.sharding.keyspace.layout,
    placements,
    blocks,
    warnings: uniques.map(({ warning }) => warning),
    carryOut,
  };
}

async function join(client: Queryable, each: NodeTables, placements: ShardMap["shards"]): Promise<void> {
  const { node, sharding, member } = each;
  const { name } = sharding.keyspace;
  await withInstalled(client, async () => {
    // Another keyspace may have taken one of the schemas since planning.
    const [ownership, memberships] = [await readOwnership(client), await readMemberships(client)];
    refuse(checkNeighbours({ ...each, ownership, memberships }));
    await client.query(joinSql(sharding));
    if (!member) await recordOwners(client, name, placements, node.name);
  });
  if (member) return;

  // The fence would refuse a transaction whose snapshot cannot see the ownership rows.
  const timeout = AbortSignal.timeout(SNAPSHOT_TIMEOUT_MS);
  const holder = await outlastUntil(() => findOlderSnapshots(client, name, [0]), timeout);
  if (holder === null) return;
  const message = `On node ${node.name}, ${holder} has held its snapshot for over ${SNAPSHOT_TIMEOUT_MS / 1000} s.`;
  throw new ReshardError("old-snapshot", message);
}

/**
 * Puts a node back as it was when planning read it. A renamed table, which the earlier layout cannot name, keeps its
 * fence.
 */
async function restore(each: NodeTables): Promise<void> {
  const { node, sharding, before } = each;
  if (!before) return atLength(node, (client) => removeKeyspace(client, sharding.keyspace.name));
  const earlier = byOid(before.tables);
  const now = byOid((await onNode(node, (client) => readSharding(client, sharding.keyspace))).tables);
  const tables = toArm(each).flatMap((table): ClassedTable[] => {
    const fresh = now.get(table.oid);
    const wasOpen = Object.keys(table.ownTriggers).length === 0;
    const was = earlier.get(table.oid)?.class ?? (wasOpen ? { kind: "local" as const } : undefined);
    return fresh && was ? [{ ...fresh, class: was }] : [];
  });
  await atLength(node, async (client) => {
    await client.query(joinSql({ ...before, schemas: each.member?.schemas ?? before.schemas }));
    await armTables(client, before, node.name, tables);
  });
}

async function takeBack(undo: (() => Promise<void>)[], error: unknown): Promise<unknown> {
  const faults: string[] = [];
  for (const step of undo.toReversed()) await step().catch((fault) => faults.push(messageOf(fault)));
  if (faults.length === 0 || !(error instanceof ReshardError)) return error;
  const hint = `${error.hint} Part of the fence could not be taken back (${faults[0]}), and stays until the request succeeds.`;
  return new ReshardError(error.code, error.message, hint, { findings: error.findings });
}

interface Allotment {
  node: NodeAddress;
  sequence: Sequence;
  block: Block;
  /** The first value that is in any node's block. */
  boundary: bigint;
}

/** Blocks for every sequence of which two nodes could hand out the same value. */
async function planAllotments(
  nodes: NodeTables[],
): Promise<{ allotments: Allotment[]; findings: Finding[] }> {
  const read = ({ node, sharding }: NodeTables) =>
    onNode(node, async (client) =>
      (await readSequenceStates(client, sharding)).map((sequence) => ({ node, sequence })),
    );
  const all = nodes.length > 1 ? (await Promise.all(nodes.map(read))).flat() : [];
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

/** The first ALTER holds back nextval, so that the sequence cannot run past the boundary after it is checked. */
function allot({ node, sequence, block, boundary }: Allotment): Promise<void> {
  const { name, increment } = sequence;
  const guard = `begin
    if (select last_value ${increment > 0n ? ">=" : "<="} ${boundary} from ${name}) then
      raise exception 'sequence % ran into the new blocks while they were given out', ${literal(name)};
    end if; end`;
  const sql = `alter sequence ${name} increment ${increment}; do ${literal(guard)}; ${takeBlockSql(name, block)}`;
  return onNode(node, (client) => lockBriefly(client, sequence, sql));
}

/** Restores the bounds. The last value stays, as values of the block may have been handed out. */
function unallot({ node, sequence }: Allotment): Promise<void> {
  const { name, min, max } = sequence;
  return onNode(node, (client) =>
    lockBriefly(client, sequence, `alter sequence ${name} minvalue ${min} maxvalue ${max}`),
  );
}

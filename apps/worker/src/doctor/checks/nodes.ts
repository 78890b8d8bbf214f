import { layoutOf } from "@reshard/layouts";
// The checks of what single nodes claim and hold.
import { atLength, fenceLostShard, ifUnreachable, onNode, type RowsKeyspace } from "@reshard/node";
import { isCanceled, messageOf, type NodeAddress, transaction } from "@reshard/postgres";
import { type Finding, finding } from "@reshard/shardmap";
import { namedShards } from "@reshard/units";
import { type Problem, problem } from "../problem.ts";
import type { FleetState } from "../state.ts";

const SCAN_TIMEOUT_MS = 3000;

export function checkReachable({ unreachable }: FleetState): Problem[] {
  return [...unreachable.values()].map((finding) => problem(undefined, finding, finding.hint));
}

/** Nodes that claim a shard which another node owns at a later epoch. */
export function checkTwoOwners({ nodes, owners }: FleetState): Problem[] {
  return [...nodes].flatMap(([name, { node }]) => {
    const lost = owners.rows.flatMap((stale) => {
      const owner = stale.node === name && stale.owned && owners.shard(stale.keyspace, stale.shard).owner;
      return owner && owner.epoch > stale.epoch ? [{ stale, owner }] : [];
    });
    return [...Map.groupBy(lost, ({ owner }) => `${owner.keyspace}, which ${owner.node} owns`)].map(
      ([whose, group]) => {
        const shards = namedShards(group.map(({ stale }) => stale.shard));
        const message = `Node ${name} accepts writes to ${shards} of ${whose} at a later epoch (${group[0]?.owner.epoch}).`;
        return problem(
          group[0]?.owner.keyspace,
          { code: "two-owners", object: name, message },
          {
            description: `Fence ${shards} on ${name}. Its data stays, and may hold writes that the owner lacks.`,
            run: () =>
              atLength(node, async (client) => {
                for (const { stale, owner } of group)
                  await fenceLostShard(client, stale, owner.node, owner.epoch);
              }),
          },
        );
      },
    );
  });
}

/** Data under a shard's name on a node that neither owns the shard nor has it in a move. */
export function checkStaleCopies({ nodes, owners }: FleetState): Problem[] {
  return owners.rows.flatMap(({ node, keyspace, shard, schema, owned, owner }) => {
    const state = nodes.get(node);
    if (owned || schema === null || !state?.filledSchemas.has(schema)) return [];
    const copies = state.moves.flatMap((objects) => objects.copies);
    if (copies.some((copy) => copy.keyspace === keyspace && copy.shard === shard)) return [];
    const message = `Schema ${schema} on ${node} holds objects, but shard ${shard} of ${keyspace} belongs to ${owner}.`;
    const hint =
      "It may hold writes that the owner lacks. Save what you need, then drop or rename the schema.";
    return problem(keyspace, { code: "stale-copy", object: `${node}: ${schema}`, message }, hint);
  });
}

/** Rows of other nodes' shards in tables that are not fenced yet. A move reports those of its own shards. */
export async function checkUnfencedRows({ nodes }: FleetState): Promise<Problem[]> {
  const checks = [...nodes.values()].map(async ({ node, memberships }) => {
    const problems: Problem[] = [];
    for (const { keyspace } of memberships.filter(({ firstMove }) => !firstMove)) {
      // The next reading reports a node that has stopped answering.
      const findings = await searchUnfencedTables(node, keyspace).catch(ifUnreachable([]));
      if (findings.length > 0) problems.push({ keyspace: keyspace.name, findings });
    }
    return problems;
  });
  return (await Promise.all(checks)).flat();
}

function searchUnfencedTables(node: NodeAddress, keyspace: RowsKeyspace): Promise<Finding[]> {
  return onNode(node, async (client) => {
    const search = () => layoutOf(keyspace.name, keyspace).recovery.findUnfencedRows(client, node.name);
    try {
      return await transaction(client, search, {
        begin: `begin read only; set local statement_timeout = ${SCAN_TIMEOUT_MS}`,
      });
    } catch (error) {
      const why = isCanceled(error) ? "in time" : `(${messageOf(error)})`;
      const message = `On node ${node.name}, the tables of ${keyspace.name} could not be searched ${why} for rows that came past the fence.`;
      return [finding("unfenced-rows", node.name, message)];
    }
  });
}

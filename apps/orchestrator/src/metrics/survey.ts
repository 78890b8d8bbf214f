import type { Control } from "@reshard/control";
import { type NodeAddress, one, readOwnership, withClient } from "@reshard/postgres";
import type { ShardMap } from "@reshard/shardmap";
import pMap from "p-map";
import { showStats } from "../stats/view.ts";
import { Gauges, type Sample } from "./gauges.ts";

const answerWithinMs = 10_000;

type Reading = Awaited<ReturnType<typeof readNode>>;

function readNode(node: NodeAddress, closing: AbortSignal) {
  const signal = AbortSignal.any([closing, AbortSignal.timeout(answerWithinMs)]);
  return withClient(
    node,
    async (client) => ({
      owned: Map.groupBy(
        (await readOwnership(client)).filter((row) => row.owned),
        (row) => row.keyspace,
      ),
      ...(await one<{ retainedWal: number }>(
        client,
        `select coalesce(max(pg_current_wal_lsn() - restart_lsn), 0)::float8 as "retainedWal"
         from pg_replication_slots where database = current_database() and starts_with(slot_name, 'reshard_')`,
      )),
    }),
    { signal, applicationName: "reshard metrics" },
  );
}

function judgeOwners({ keyspace, shards }: ShardMap, readings: Map<string, Reading>) {
  const claims = new Map<number, number>();
  for (const { owned } of readings.values())
    for (const { shard } of owned.get(keyspace) ?? []) claims.set(shard, (claims.get(shard) ?? 0) + 1);
  return {
    unowned: shards.filter(({ id, node }) => readings.has(node) && !claims.has(id)).length,
    contested: shards.filter(({ id }) => (claims.get(id) ?? 0) > 1).length,
    unreachable: shards.filter(({ node }) => !readings.has(node)).length,
  };
}

/** The gauges that cost too much for a scrape, or that only the nodes know. */
export async function survey(control: Control, closing: AbortSignal): Promise<Gauges> {
  const addresses = await control.nodes.addresses();
  const readings = new Map<string, Reading>();
  const visit = (node: NodeAddress) =>
    readNode(node, closing).then(
      (read) => readings.set(node.name, read),
      () => {},
    );
  await pMap(addresses, visit, { concurrency: 16 });

  const nodes = await control.nodes.list();
  const reserved = new Set((await control.plans.reservations.list()).map(({ node }) => node));
  const found: Record<"unowned" | "contested" | "unreachable" | "shards" | "bytes" | "skew", Sample[]> = {
    ...{ unowned: [], contested: [], unreachable: [], shards: [], bytes: [], skew: [] },
  };
  for (const { name: keyspace, changing } of await control.keyspaces.list()) {
    const map = await control.keyspaces.map(keyspace);
    for (const [node, { length }] of Map.groupBy(map.shards, (shard) => shard.node))
      found.shards.push([{ keyspace, node }, length]);
    // While the rule changes, the nodes and the map number the shards differently.
    const owners = changing ? undefined : judgeOwners(map, readings);
    for (const kind of ["unowned", "contested", "unreachable"] as const)
      if (owners) found[kind].push([{ keyspace }, owners[kind]]);

    const stored = await control.stats.latest(keyspace);
    if (!stored) continue;
    const stats = showStats(keyspace, stored, nodes, reserved);
    for (const [measure, skew] of Object.entries(stats.skew)) found.skew.push([{ keyspace, measure }, skew]);
    for (const { name: node, shards, bytes } of stats.nodes)
      if (shards > 0) found.bytes.push([{ keyspace, node }, Number(bytes)]);
  }

  const gauges = new Gauges();
  gauges.add("survey_timestamp_seconds", "When the nodes were last surveyed", [[{}, Date.now() / 1000]]);
  gauges.add(
    "node_up",
    "Whether the node answered",
    addresses.map(({ name }) => [{ node: name }, Number(readings.has(name))]),
  );
  gauges.add(
    "node_retained_wal_bytes",
    "The WAL that the fullest of reshard's slots keeps on the node",
    [...readings].map(([node, { retainedWal }]) => [{ node }, retainedWal]),
  );
  gauges.add("node_shards", "Shards that the map gives the node", found.shards);
  gauges.add("node_data_bytes", "The size of those shards when they were last measured", found.bytes);
  gauges.add(
    "shards_unowned",
    "Shards for which no node accepts writes, though the map's node answers",
    found.unowned,
  );
  gauges.add("shards_contested", "Shards for which several nodes accept writes", found.contested);
  gauges.add("shards_unreachable", "Shards whose node does not answer", found.unreachable);
  gauges.add("keyspace_skew", "How many times its share the fullest node had when last measured", found.skew);
  return gauges;
}

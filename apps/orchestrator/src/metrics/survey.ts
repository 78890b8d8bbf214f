import type { Control } from "@reshard/control";
import { readOwnership } from "@reshard/node";
import { type NodeAddress, one, withClient } from "@reshard/postgres";
import pMap from "p-map";
import { showStats } from "../stats-view.ts";
import { Gauges } from "./gauges.ts";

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

async function readNodes(
  control: Control,
  gauges: Gauges,
  closing: AbortSignal,
): Promise<Map<string, Reading>> {
  const up = gauges.define("node_up", "Whether the node answered");
  const wal = gauges.define("node_retained_wal_bytes", "The WAL that the fullest of reshard's slots keeps");
  const readings = new Map<string, Reading>();
  async function visit(address: NodeAddress) {
    const reading = await readNode(address, closing).catch(() => undefined);
    up({ node: address.name }, reading ? 1 : 0);
    if (!reading) return;
    wal({ node: address.name }, reading.retainedWal);
    readings.set(address.name, reading);
  }
  await pMap(await control.nodes.addresses(), visit, { concurrency: 16 });
  return readings;
}

async function describeOwners(
  control: Control,
  gauges: Gauges,
  readings: Map<string, Reading>,
): Promise<void> {
  const placed = gauges.define("node_shards", "Shards that the map gives the node");
  const unowned = gauges.define("shards_unowned", "Shards that no node owns, though the map's node answers");
  const contested = gauges.define("shards_contested", "Shards that several nodes own");
  const unreachable = gauges.define("shards_unreachable", "Shards whose node does not answer");
  for (const { name: keyspace, changing } of await control.keyspaces.list()) {
    const { shards } = await control.keyspaces.map(keyspace);
    for (const [node, { length }] of Map.groupBy(shards, (shard) => shard.node))
      placed({ keyspace, node }, length);
    unreachable({ keyspace }, shards.filter(({ node }) => !readings.has(node)).length);
    // While the rule changes, the nodes and the map number the shards differently.
    if (changing) continue;
    const rows = [...readings.values()].flatMap(({ owned }) => owned.get(keyspace) ?? []);
    const claims = Map.groupBy(rows, ({ shard }) => shard);
    unowned({ keyspace }, shards.filter(({ id, node }) => readings.has(node) && !claims.has(id)).length);
    contested({ keyspace }, [...claims.values()].filter(({ length }) => length > 1).length);
  }
}

async function describeSkew(control: Control, gauges: Gauges): Promise<void> {
  const size = gauges.define("node_data_bytes", "The size of the node's shards when they were last measured");
  const skew = gauges.define("keyspace_skew", "How many times its share the fullest node had then");
  const nodes = await control.nodes.list();
  const reserved = new Set((await control.plans.reservations.list()).map(({ node }) => node));
  for (const { name: keyspace } of await control.keyspaces.list()) {
    const stored = await control.stats.latest(keyspace);
    if (!stored) continue;
    const stats = showStats(keyspace, stored, nodes, reserved);
    for (const [measure, times] of Object.entries(stats.skew)) skew({ keyspace, measure }, times);
    for (const { name: node, shards, bytes } of stats.nodes)
      if (shards > 0) size({ keyspace, node }, Number(bytes));
  }
}

/** The gauges that cost too much for a scrape, or that only the nodes know. */
export async function survey(control: Control, closing: AbortSignal): Promise<Gauges> {
  const gauges = new Gauges();
  await describeOwners(control, gauges, await readNodes(control, gauges, closing));
  await describeSkew(control, gauges);
  gauges.add("survey_timestamp_seconds", "When the nodes were last surveyed", [[{}, Date.now() / 1000]]);
  return gauges;
}

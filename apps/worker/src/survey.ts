// The figures for /metrics that only the nodes know. The orchestrator serves them from the control database.
import type { Control, SurveySample } from "@reshard/control";
import { readCluster, readOwnership, readRetainedWal } from "@reshard/node";

const ANSWER_WITHIN_MS = 10_000;

export async function surveyNodes(control: Control, signal: AbortSignal): Promise<void> {
  const { nodes, failures } = await readCluster(
    await control.nodes.addresses(),
    { ownership: readOwnership, retainedWal: readRetainedWal },
    { upgrade: false, timeoutMs: ANSWER_WITHIN_MS, applicationName: "reshard metrics", signal },
  );
  // A reading that was cut short would report every node as down.
  signal.throwIfAborted();
  const answered = new Set(nodes.map(({ node }) => node.name));
  const owned = Map.groupBy(
    nodes.flatMap(({ ownership }) => ownership.filter((row) => row.owned)),
    (row) => row.keyspace,
  );
  const samples: SurveySample[] = failures.map(({ node }) => ["node_up", { node: node.name }, 0]);
  for (const { node, retainedWal } of nodes)
    samples.push(
      ["node_up", { node: node.name }, 1],
      ["node_retained_wal_bytes", { node: node.name }, retainedWal],
    );
  for (const { name: keyspace, changing } of await control.keyspaces.list()) {
    const { shards } = await control.keyspaces.map(keyspace);
    for (const [node, own] of Map.groupBy(shards, ({ node }) => node))
      samples.push(["node_shards", { keyspace, node }, own.length]);
    const reachable = shards.filter(({ node }) => answered.has(node));
    samples.push(["shards_unreachable", { keyspace }, shards.length - reachable.length]);
    // While the routing changes, the nodes and the map number the shards differently.
    if (changing) continue;
    // These count the nodes that accept a shard's writes, rightly or not, so epochs play no part.
    const writable = Map.groupBy(owned.get(keyspace) ?? [], ({ shard }) => shard);
    samples.push(
      ["shards_unowned", { keyspace }, reachable.filter(({ id }) => !writable.has(id)).length],
      ["shards_contested", { keyspace }, [...writable.values()].filter((rows) => rows.length > 1).length],
    );
  }
  await control.surveys.save([...samples, ["survey_timestamp_seconds", {}, Date.now() / 1000]]);
}

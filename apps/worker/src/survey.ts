// The figures for /metrics that only the nodes know. The orchestrator serves them from the control database.
import type { Control, Survey } from "@reshard/control";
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
  const keyspaces: Survey["keyspaces"] = [];
  for (const { name, changing } of await control.keyspaces.list()) {
    const { shards } = await control.keyspaces.map(name);
    // These count the nodes that accept a shard's writes, rightly or not, so epochs play no part.
    const writable = Map.groupBy(owned.get(name) ?? [], ({ shard }) => shard);
    const unowned = shards.filter(({ id, node }) => answered.has(node) && !writable.has(id)).length;
    const contested = [...writable.values()].filter((rows) => rows.length > 1).length;
    keyspaces.push({
      name,
      placed: [...Map.groupBy(shards, ({ node }) => node)].map(([node, own]) => ({
        node,
        shards: own.length,
      })),
      unreachable: shards.filter(({ node }) => !answered.has(node)).length,
      ...(!changing && { unowned, contested }),
    });
  }
  await control.surveys.save({
    nodes: [
      ...nodes.map(({ node, retainedWal }) => ({ name: node.name, retainedWal })),
      ...failures.map(({ node }) => ({ name: node.name, retainedWal: null })),
    ],
    keyspaces,
  });
}

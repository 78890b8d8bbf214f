import type { KeyspaceView, NodeView } from "@reshard/contract";
import { type Finding, finding } from "@reshard/shardmap";
import type { Cluster } from "./cluster-file.ts";
import { type Change, conflicts, keyspaceSteps, nodeSteps, type Step } from "./steps.ts";

interface Registered {
  nodes: NodeView[];
  keyspaces: KeyspaceView[];
}

export interface Diff {
  /** In the order in which they can be taken. Removals come last, so a failure before them removes nothing. */
  steps: Step[];
  /** Registered, not in the file, and left alone. */
  unlisted: Pick<Change, "kind" | "name">[];
  findings: Finding[];
}

type Named = { name: string };

const byName = <T extends Named>(items: T[]) => new Map(items.map((item) => [item.name, item]));

/** A file that has no list of some kind says nothing of that kind. */
function unlistedOf(kind: Change["kind"], registered: Named[], declared: Named[] | null | undefined) {
  const listed = byName(declared ?? registered);
  return registered.filter(({ name }) => !listed.has(name)).map(({ name }) => ({ kind, name }));
}

export function diffCluster(
  cluster: Cluster,
  registered: Registered,
  { prune = false, passwords = false },
): Diff {
  const [nodes, keyspaces] = [byName(registered.nodes), byName(registered.keyspaces)];
  const unlisted = [
    ...unlistedOf("keyspace", registered.keyspaces, cluster.keyspaces),
    ...unlistedOf("node", registered.nodes, cluster.nodes),
  ];
  const removals = unlisted.map(
    (one): Step => ({ change: { action: "remove", ...one, fields: [] }, body: () => ({}) }),
  );
  const available = byName<Named>([
    ...(prune && cluster.nodes ? [] : registered.nodes),
    ...(cluster.nodes ?? []),
  ]);
  return {
    steps: [
      ...(cluster.nodes ?? []).flatMap((node) => nodeSteps(node, nodes.get(node.name), passwords)),
      ...(cluster.keyspaces ?? []).flatMap((one) => keyspaceSteps(one, keyspaces.get(one.name))),
      ...(prune ? removals : []),
    ],
    unlisted: prune ? [] : unlisted,
    findings: (cluster.keyspaces ?? []).flatMap((keyspace) => {
      const current = keyspaces.get(keyspace.name);
      if (current) return conflicts(keyspace, current);
      return (keyspace.nodes ?? [])
        .filter((node) => !available.has(node))
        .map((node) =>
          finding(
            "unknown-node",
            keyspace.name,
            `Keyspace ${keyspace.name} names ${node}, which would not be a node`,
            "List it under nodes.",
          ),
        );
    }),
  };
}

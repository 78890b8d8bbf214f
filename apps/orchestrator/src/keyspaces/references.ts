import type { ReferenceView } from "@reshard/contract";
import type { Control } from "@reshard/control";

/** How each node's copy of the reference tables stands. */
export async function showReferences(control: Control, keyspace: string): Promise<ReferenceView[]> {
  await control.keyspaces.get(keyspace);
  return (await control.feeds.list())
    .filter((feed) => feed.keyspace === keyspace)
    .map(({ id, from, to, goal, phase, held, progress, error }) => ({
      id,
      home: from,
      node: to,
      current: held && goal === "move" && phase === "catch-up" && !error,
      ending: goal === "cancel",
      lagBytes: (held && progress?.lagBytes) || null,
      waitingFor: held ? (progress?.waitingFor ?? null) : "a worker",
      error,
    }));
}

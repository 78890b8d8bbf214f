import type { Database } from "@reshard/testkit";

/** Leaves the nodes as a role that may not create event triggers would have them, until disposal. */
export async function withoutEventTriggers(...nodes: Database[]): Promise<AsyncDisposable> {
  const onAll = async (sql: string) => void (await Promise.all(nodes.map((node) => node.query(sql))));
  await onAll("drop event trigger if exists reshard_ddl; drop event trigger if exists reshard_drop");
  return { [Symbol.asyncDispose]: () => onAll("select reshard.create_event_triggers()") };
}

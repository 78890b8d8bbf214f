import type { Place } from "@reshard/node";
import type { Entry, Migration } from "@reshard/postgres";
import type { Finding } from "@reshard/shardmap";

/** A place of a keyspace that is being made, with what an earlier try has put there. */
export type Lot = Place & { record: Entry[] };

/** `tried` is the files if an earlier try broke off, and otherwise none. */
export function isOfFiles(record: Entry[] | undefined, tried: Migration[]): boolean {
  const names = new Set(tried.map(({ name }) => name));
  return tried.length > 0 && (record?.every(({ name }) => names.has(name)) ?? false);
}

export const occupied = (schema: string, node: string): Finding => ({
  code: "target-not-empty",
  object: schema,
  message: `Schema ${schema} on node ${node} is in use already.`,
  hint: "reshard overwrites nothing. Choose other schemas or nodes, adopt what is there by leaving --from out, or drop it with its reshard_migrations().",
});

import type { Entry, Migration, Place } from "@reshard/postgres";
import type { Finding } from "@reshard/shardmap";

/** A place of a keyspace that is being made, with what an earlier try has put there. */
export type Lot = Place & { record: Entry[] };

export function isOfFiles(record: Entry[] | undefined, migrations: Migration[]): boolean {
  const names = new Set(migrations.map(({ name }) => name));
  return record?.every(({ name }) => names.has(name)) ?? false;
}

export const occupied = (schema: string, node: string): Finding => ({
  code: "target-not-empty",
  object: schema,
  message: `Schema ${schema} on node ${node} is in use already.`,
  hint: "reshard overwrites nothing. Choose other schemas or nodes, or adopt what is there by leaving --from out.",
});

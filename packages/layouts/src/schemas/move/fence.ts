import { FORGET_DROPPED_TRIGGERS, findDisarmed, recordDisarmedSql } from "@reshard/node";
import { ident, literal, needsFullIdentity, rows, type Table } from "@reshard/postgres";
import { changeTables, LockUnavailable, type NodeLink } from "@reshard/replication";
import type { SchemasMove } from "./copies.ts";

const ALWAYS = "A";

/**
 * The replica identity that a table had before the move gave it FULL, or "" if it did not. The fence
 * trigger carries it as its last argument, so it follows the table through renames and to the other node.
 */
function earlierIdentity(fenceArguments: Buffer | null): string {
  return fenceArguments?.toString().split("\0")[3] ?? "";
}

function identityToRestore(table: Table): string {
  if (!needsFullIdentity(table)) return earlierIdentity(table.fenceArguments);
  return table.replicaIdentity === "i" ? `i${table.identityIndex ?? ""}` : table.replicaIdentity;
}

export function isArmed(table: Table): boolean {
  return table.fenceState === ALWAYS && !needsFullIdentity(table);
}

/** Statement triggers fire only on the table that a statement names, so partitions get their own. */
export function fenceSql({ keyspace, names, shards }: SchemasMove, table: Table): string {
  const shard = shards.find(({ schema }) => schema === table.schema)?.id ?? -1;
  const [name, trigger] = [ident(table.schema, table.name), ident(names.fence)];
  const parameters = [keyspace, shard, names.gate, identityToRestore(table)].map(literal);
  return `create or replace trigger ${trigger} before insert or update or delete or truncate on ${name}
      for each statement execute function reshard.fence(${parameters});
    alter table only ${name} enable always trigger ${trigger};`;
}

/**
 * The table's writers are blocked until such a transaction ends, so it does not wait for the disk. A later commit
 * flushes it.
 */
const QUICKLY = "set local synchronous_commit = off;";

/** Arms one table at a time. A cancelled move's trigger goes, and hands on the replica identity to restore. */
export async function arm(move: SchemasMove, node: NodeLink, tables: Table[]): Promise<void> {
  const unarmed = tables.filter((table) => !isArmed(table));
  if (unarmed.length === 0) return;
  const disarmed = Map.groupBy(await node.use(findDisarmed), ({ oid }) => oid);
  for (const table of unarmed) {
    const name = ident(table.schema, table.name);
    const left = disarmed.get(table.oid) ?? [];
    const drops = left.map((trigger) => `drop trigger if exists ${ident(trigger.name)} on ${name};`).join("");
    const identity = needsFullIdentity(table) ? `alter table only ${name} replica identity full;` : "";
    const fenceArguments = table.fenceArguments ?? left[0]?.fenceArguments ?? null;
    // The strongest lock comes first, as raising one could deadlock.
    await changeTables(
      node,
      `arm the fence on ${name}`,
      [table.oid],
      QUICKLY + drops + identity + fenceSql(move, { ...table, fenceArguments }),
    );
  }
  if (disarmed.size > 0) await node.change(FORGET_DROPPED_TRIGGERS);
}

interface Fenced {
  oid: number;
  name: string;
  fenceArguments: Buffer;
  /** Still FULL, and no publication needs it so. */
  restorable: boolean;
  indexes: string[];
}

/**
 * Takes the move's fence off every table outside the schemas `except`. Its publication must have let go of them.
 * If the attempt gives up on a table's lock, the triggers that are left do nothing from then on.
 */
export async function disarm({ names }: SchemasMove, node: NodeLink, except: string[] = []): Promise<void> {
  const fenced = await node.use((client) =>
    rows<Fenced>(
      client,
      `select c.oid, c.oid::regclass::text as name, tgargs as "fenceArguments",
              relreplident = 'f' and not reshard.needs_identity(c.oid) as restorable,
              array(select relname::text from pg_index join pg_class i on i.oid = indexrelid
                    where indrelid = c.oid) as indexes
       from pg_trigger join pg_class c on c.oid = tgrelid join pg_namespace n on n.oid = c.relnamespace
       where tgname = $1 and nspname <> all($2::text[])`,
      [names.fence, except],
    ),
  );
  let unavailable: LockUnavailable | undefined;
  for (const table of fenced) {
    const identity = table.restorable && identityClause(table);
    const sql = `${QUICKLY} drop trigger if exists ${ident(names.fence)} on ${table.name};
      ${identity ? `alter table only ${table.name} replica identity ${identity}` : ""}`;
    await changeTables(node, `remove the fence from ${table.name}`, [table.oid], sql).catch((error) => {
      if (!(error instanceof LockUnavailable)) throw error;
      unavailable ??= error;
    });
  }
  if (unavailable) {
    await node.change(recordDisarmedSql(names.fence));
    throw unavailable;
  }
  if (fenced.length > 0) await node.change(FORGET_DROPPED_TRIGGERS);
}

function identityClause({ fenceArguments, indexes }: Fenced): string | undefined {
  const earlier = earlierIdentity(fenceArguments);
  if (earlier === "") return undefined;
  if (earlier === "n") return "nothing";
  return indexes.includes(earlier.slice(1)) ? `using index ${ident(earlier.slice(1))}` : "default";
}

import { setTimeout as sleep } from "node:timers/promises";
import type { Control } from "@reshard/control";
import { type ClassedTable, fromItem, isRoot, referenceTables, type Sharding } from "@reshard/layouts";
import type { ApplyOptions, Interceptor } from "@reshard/node";
import { emitMarker, hasConfirmed, moveNames, onNode } from "@reshard/node";
import { BECOME_MOVER, ident, type Migration, one, type Queryable, rows } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import { refuseShardedReads } from "./sharded-reads.ts";

/** By name alone, so it may say yes too often. */
export function writesAny(migration: Migration, tables: ClassedTable[]): boolean {
  const names = new Set(tables.map(({ name }) => name));
  return migration.steps.flat().some(({ writes }) => writes.some(({ name }) => names.has(name)));
}

export const mustSplit = (fault: string, hint: string) =>
  new ReshardError("migration-must-split", fault, hint);

/** Runs the statements that write reference tables at their home only. The other nodes get the rows from there. */
export function atHomeOnly(client: Queryable, sharding: Sharding, isHome: boolean): Interceptor {
  const oids = referenceTables(sharding).map(({ oid }) => oid);
  const written = async () => {
    const sql = `select sum(pg_stat_get_xact_tuples_inserted(t) + pg_stat_get_xact_tuples_updated(t)
                 + pg_stat_get_xact_tuples_deleted(t)) as count from unnest($1::oid[]) t`;
    return (await one<{ count: string | null }>(client, sql, [oids])).count;
  };
  return async (statement, execute) => {
    const { writes, line } = statement;
    const sql = "select from unnest($1::text[]) t where to_regclass(t)::oid = any($2::oid[])";
    const { length } =
      writes.length > 0 ? await rows(client, sql, [writes.map(({ quoted }) => quoted), oids]) : [];
    if (length > 0 && length === writes.length)
      return isHome ? execute().then(() => refuseShardedReads(client, sharding, statement)) : undefined;
    const before = await written();
    if (length === 0) await execute();
    if (length > 0 || (await written()) !== before) {
      throw mustSplit(
        `line ${line} writes a reference table along with other work.`,
        "Write it by a plain INSERT, UPDATE, DELETE or MERGE of its own, which runs on the home node only.",
      );
    }
  };
}

/** Waits until the node has all that was written to the reference tables by now, as what follows may rely on it. */
export async function awaitFeed(control: Control, keyspace: string, node: string, options: ApplyOptions) {
  const findFeed = async () =>
    (await control.feeds.list()).find(
      (feed) => feed.keyspace === keyspace && feed.to === node && feed.goal === "move",
    );
  let feed = await findFeed();
  if (!feed) return;
  const home = await control.nodeAddress(feed.from);
  const marker = await onNode(home, emitMarker);
  const giveUpAt = performance.now() + Math.max(options.retryForMs, 30_000);
  for (; feed; feed = await findFeed()) {
    const slot = moveNames(feed.id).stream("forward");
    const isCurrent =
      feed.phase === "catch-up" && (await onNode(home, (client) => hasConfirmed(client, slot, marker)));
    if (isCurrent) break;
    const what = `the reference tables to reach ${node}`;
    if (performance.now() > giveUpAt) {
      const hint = "See why with `reshard keyspace references`, and run it again.";
      throw new ReshardError("migration-blocked", `Gave up waiting for ${what}.`, hint);
    }
    options.waiting(what);
    await sleep(100, undefined, { signal: options.signal });
  }
  options.waiting(null);
}

/** A node that has given up all its shards keeps the tables, and nothing keeps their reference rows current. */
export async function isIdle(client: Queryable, keyspace: string): Promise<boolean> {
  const uses = await rows(
    client,
    `select from reshard.streams where feeds = $1 union all select from reshard.copies where keyspace = $1
     union all select from reshard.ownership where keyspace = $1 and owned limit 1`,
    [keyspace],
  );
  return uses.length === 0;
}

/** Empties an idle node's reference tables. The stream that comes with its next shard fills them again. */
export async function dropStaleRows(client: Queryable, sharding: Sharding): Promise<void> {
  const tables = referenceTables(sharding).filter(isRoot);
  // A stream records itself before it reads the tables, so one that starts now finds them empty.
  for (const { schema, name } of tables) await client.query(`lock table ${ident(schema, name)}`);
  if (!(await isIdle(client, sharding.keyspace.name))) return;
  const deletes = tables.map((table) => `delete from ${fromItem(table)};`).join("");
  await client.query(`${BECOME_MOVER}; ${deletes} reset session_replication_role`);
}

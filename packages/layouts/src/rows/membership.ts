import { type Founding, isInstalled, type RowsKeyspace, readMembership, withInstalled } from "@reshard/node";
import { ident, literal, lockBriefly, type Queryable, RELATIONS, rows } from "@reshard/postgres";
import { shardCount } from "@reshard/shardmap";
import { FENCE_TRIGGERS, fenceFunction, lookupPrefix, lookupsSql, rowsFenceSql } from "./fence.ts";
import { addPolicySql, OWNS_POLICY, removePolicySql } from "./policy.ts";
import { dropRulesSql, isInline, ruleSql, ruleTemplate } from "./rule.ts";
import { type ClassedTable, isRoot, isSharded, labelOf, type Sharding } from "./sharding.ts";

const ADOPTED: Founding = { founder: null, makesTables: false, earlierAccess: [] };

/** Records the keyspace on a node, with the functions that its fence calls. An existing founder and rule stay. */
export function joinSql(sharding: Sharding, { founder, makesTables, earlierAccess } = ADOPTED): string {
  const { keyspace, schemas } = sharding;
  const { name, routing, generation = 1 } = keyspace;
  const values = [name, JSON.stringify(keyspace), ruleTemplate(routing), shardCount(routing), generation];
  return `${ruleSql(routing)}
    insert into reshard.members as m
      (keyspace, definition, rule, shards, generation, schemas, founder, makes_tables, earlier_access, fence)
    values (${values.map(literal)}, array[${schemas.map(literal)}]::text[], ${founder ? literal(founder) : "null"},
            ${makesTables}, ${literal(JSON.stringify(earlierAccess))}, ${literal(fenceFunction(name))})
    on conflict (keyspace) do update set schemas = excluded.schemas, settled = null,
      definition = jsonb_set(m.definition, '{layout}', excluded.definition -> 'layout');
    select reshard.compile_rules();
    ${lookupsSql(sharding)}`;
}

/** Runs a scan that computes shards. What the node lacks for that is made in a transaction that is rolled back. */
export async function withRule<T>(
  client: Queryable,
  { name, routing }: RowsKeyspace,
  scan: () => Promise<T>,
) {
  if (await readMembership(client, name)) return scan();
  if (isInline(routing) && (await isInstalled(client))) return scan();
  return withInstalled(client, () => client.query(ruleSql(routing)).then(scan), "rollback");
}

/** The trees' roots before their partitions. */
export function rootsFirst(tables: ClassedTable[]): ClassedTable[] {
  return tables.toSorted((a, b) => Number(isRoot(b)) - Number(isRoot(a)));
}

/** Gives the tables the triggers and policies of their classes, one at a time. The ownership rows must be there. */
export async function armTables(
  client: Queryable,
  sharding: Sharding,
  node: string,
  tables = sharding.tables,
) {
  const { keyspace } = sharding;
  const byOid = new Map(sharding.tables.map((table) => [table.oid, table]));
  for (const table of rootsFirst(tables)) {
    const hide = keyspace.layout.policy && isSharded(table);
    const policy = hide
      ? addPolicySql(keyspace, table, byOid.get(table.root) ?? table)
      : table.hasOwnPolicy && removePolicySql(ident(table.schema, table.name));
    const sql = rowsFenceSql(keyspace, node, table) + (policy || "");
    if (sql) await lockBriefly(client, { oid: table.oid, name: labelOf(table) }, sql);
  }
}

/** Takes the keyspace's triggers, policies and functions off a node. */
export async function removeFence(client: Queryable, keyspace: string): Promise<void> {
  const member = await readMembership(client, keyspace);
  if (!member) return;
  const fenced = await rows<{ oid: number; name: string; triggers: string[]; policy: boolean }>(
    client,
    `select oid, oid::regclass::text as name,
            array(select tgname::text from pg_trigger where tgrelid = c.oid and tgname = any($2) and tgparentid = 0) as triggers,
            exists (select from pg_policy where polrelid = c.oid and polname = $3) as policy
     from (${RELATIONS}) c where relkind in ('r', 'p')`,
    [member.schemas, FENCE_TRIGGERS, OWNS_POLICY],
  );
  for (const { oid, name, triggers, policy } of fenced) {
    const sql =
      triggers.map((trigger) => `drop trigger ${trigger} on ${name};`).join("") +
      (policy ? removePolicySql(name) : "");
    if (sql) await lockBriefly(client, { oid, name }, sql);
  }
  await client.query(dropLookupsSql(keyspace) + dropRulesSql(keyspace));
}

function dropLookupsSql(keyspace: string): string {
  return `do ${literal(`declare lookup regprocedure; begin
    for lookup in select oid from pg_proc
      where pronamespace = 'reshard'::regnamespace and starts_with(proname, ${literal(lookupPrefix(keyspace))})
    loop execute format('drop function %s cascade', lookup); end loop; end`)};`;
}

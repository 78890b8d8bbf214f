import {
  type FirstMove,
  isInstalled,
  readMembership,
  readMemberships,
  recordMemberSql,
  recordOwner,
} from "@reshard/node";
import { ident, literal, lockBriefly, type Queryable, RELATIONS, rows } from "@reshard/postgres";
import { finding, refuse, type ShardMap } from "@reshard/shardmap";
import { findDependents, forgetKeyspace, OWNS_POLICY } from "../../keyspace-records.ts";
import { byOid, type ClassedTable, isRoot, isSharded, labelOf } from "../tables/classes.ts";
import { dropRulesSql, ruleSql, ruleTemplate } from "../tables/rule.ts";
import type { Sharding } from "../tables/sharding.ts";
import { addPolicySql, removePolicySql } from "./policy.ts";
import { FENCE_TRIGGERS, fenceFunction, lookupPrefix, lookupsSql, rowsFenceSql } from "./triggers.ts";

/** For a node whose tables were there when the keyspace was registered. */
const REGISTERED: FirstMove = { firstMove: null, makesTables: false, earlierAccess: [] };

/**
 * Records the keyspace on a node, with the functions that its fence calls. An existing record changes only its
 * layout.
 */
export function joinSql(sharding: Sharding, first = REGISTERED): string {
  const { keyspace, schemas } = sharding;
  return `${ruleSql(keyspace.routing)}
    ${recordMemberSql({ ...first, keyspace, schemas }, ruleTemplate(keyspace.routing), fenceFunction(keyspace.name))};
    select reshard.compile_rules();
    ${lookupsSql(sharding)}`;
}

/** Records who owns each shard, so that the node's refusals can name the owner. */
export async function recordOwners(
  client: Queryable,
  keyspace: string,
  shards: ShardMap["shards"],
  ownedBy?: string,
) {
  for (const [owner, own] of Map.groupBy(shards, ({ node }) => node))
    await recordOwner(client, keyspace, own, { owner, owned: owner === ownedBy });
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
  const tableOf = byOid(sharding.tables);
  for (const table of rootsFirst(tables)) {
    const hide = keyspace.layout.policy && isSharded(table);
    const policy = hide
      ? addPolicySql(keyspace, table, tableOf.get(table.root) ?? table)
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

/**
 * `reshard.owns` fails for a keyspace that the node does not have, and a policy that is dropped with it hides
 * nothing.
 */
export async function confirmRemovable(client: Queryable, keyspace: string): Promise<void> {
  const members = await readMemberships(client);
  if (members.length === 0 || members.some((member) => member.keyspace.name !== keyspace)) return;
  refuse(
    (await findDependents(client)).map((object) =>
      finding("outside-dependent", object, `${object} calls reshard's functions.`),
    ),
  );
}

export async function removeKeyspace(client: Queryable, keyspace: string): Promise<void> {
  if (!(await isInstalled(client))) return;
  await confirmRemovable(client, keyspace);
  await removeFence(client, keyspace);
  await forgetKeyspace(client, keyspace);
}

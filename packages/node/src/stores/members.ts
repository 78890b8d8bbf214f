// `reshard.members`: one row for each keyspace of the `rows` layout whose tables the node has.
import { findTransactions, literal, type Queryable, rows, type SchemaAccess } from "@reshard/postgres";
import { type Routing, type RowsLayout, type ShardMap, shardCount } from "@reshard/shardmap";
import { isInstalled } from "../schema/format.ts";

/** A keyspace as a node records it, which is enough to register it again if the control database is lost. */
export interface RowsKeyspace {
  name: string;
  layout: RowsLayout;
  routing: Routing;
  /** Of the routing. Absent until that first changes. */
  generation?: number;
  /** How often the home had been handed over when this node last heard of it. Absent until then. */
  homeEpoch?: number;
}

/** What a cancel must know to undo the first move of a keyspace to a node. */
export interface FirstMove {
  /** The id of that move, until it has enabled writes here. Its column is `founder`. */
  firstMove: string | null;
  makesTables: boolean;
  /** The privileges on those of the layout's schemas that existed before the move. */
  earlierAccess: SchemaAccess[];
}

export interface Membership extends FirstMove {
  keyspace: RowsKeyspace;
  schemas: string[];
}

/** A keyspace's change from one routing rule to the next. Every key has the same node before and after it. */
export interface Transition {
  keyspace: string;
  routing: Routing;
  generation: number;
  before: ShardMap["shards"];
  after: ShardMap["shards"];
}

export async function readMemberships(client: Queryable): Promise<Membership[]> {
  if (!(await isInstalled(client))) return [];
  return rows(
    client,
    `select definition as keyspace, schemas, founder as "firstMove", makes_tables as "makesTables", earlier_access as "earlierAccess"
     from reshard.members m order by m.keyspace`,
  );
}

export async function readMembership(client: Queryable, keyspace: string): Promise<Membership | undefined> {
  return (await readMemberships(client)).find((member) => member.keyspace.name === keyspace);
}

/** Reads the keyspace under a row lock, and so after any transaction that is changing it has ended. */
export async function lockMember(
  client: Queryable,
  name: string,
  mode: "share" | "update",
): Promise<RowsKeyspace | undefined> {
  const sql = `select definition from reshard.members where keyspace = $1 for ${mode}`;
  return (await rows<{ definition: RowsKeyspace }>(client, sql, [name]))[0]?.definition;
}

export const lockMemberSql = (keyspace: string): string =>
  `select from reshard.members where keyspace = ${literal(keyspace)} for update`;

/** `rule` is the routing as an SQL template, and `fence` the triggers' function. An existing row changes only its layout. */
export function recordMemberSql(member: Membership, rule: string, fence: string): string {
  const { keyspace, schemas, firstMove, makesTables, earlierAccess } = member;
  const { name, routing, generation = 1 } = keyspace;
  const values = [name, JSON.stringify(keyspace), rule, shardCount(routing), generation];
  return `insert into reshard.members as m
      (keyspace, definition, rule, shards, generation, schemas, founder, makes_tables, earlier_access, fence)
    values (${values.map(literal)}, array[${schemas.map(literal)}]::text[], ${firstMove ? literal(firstMove) : "null"},
            ${makesTables}, ${literal(JSON.stringify(earlierAccess))}, ${literal(fence)})
    on conflict (keyspace) do update set schemas = excluded.schemas, settled = null,
      definition = jsonb_set(m.definition, '{layout}', excluded.definition -> 'layout')`;
}

/** Records the home that `keyspace` names. It fails on a node that knows of a later home. */
export function setHomeSql({ name, layout, homeEpoch = 0 }: RowsKeyspace): string {
  return `do ${literal(`begin
    update reshard.members
    set definition = jsonb_set(definition, '{layout,home}', ${literal(JSON.stringify(layout.home))})
      || '{"homeEpoch": ${homeEpoch}}'
    where keyspace = ${literal(name)} and coalesce((definition -> 'homeEpoch')::integer, 0) <= ${homeEpoch};
    if not found then raise exception 'this node knows a later home of keyspace %', ${literal(name)}; end if;
  end`)}`;
}

/** The condition that the node has `home` on record as the keyspace's home. */
export const isHomeSql = (keyspace: string, home: string): string =>
  `exists (select from reshard.members
           where keyspace = ${literal(keyspace)} and definition #>> '{layout,home}' = ${literal(home)})`;

/** The condition that a keyspace other than `leaving` routes by the function that the expression `name` names. */
export const isRuleInUseSql = (name: string, leaving: string): string =>
  `exists (select from reshard.members where keyspace <> ${literal(leaving)} and strpos(rule, ${name}) > 0)`;

/** With `overlap`, the node goes on admitting clients of the generation before, until `refuseEarlierGeneration`. */
export async function recordTransition(
  client: Queryable,
  transition: Transition,
  rule: string,
  overlap: boolean,
) {
  const { keyspace, generation, routing } = transition;
  await client.query(
    `update reshard.members set generation = $2, rule = $3, shards = $4, transition = $5,
       earlier = case when $6 then settled end, settled = null, stragglers = null,
       definition = definition || jsonb_build_object('routing', $5::jsonb -> 'routing', 'generation', $2::integer)
     where keyspace = $1`,
    [keyspace, generation, rule, shardCount(routing), JSON.stringify(transition), overlap],
  );
}

/** The change that brought the node its rule. It has none if it joined the keyspace since. */
export async function readTransition(client: Queryable, keyspace: string): Promise<Transition | undefined> {
  const sql = "select transition from reshard.members where keyspace = $1 and transition is not null";
  return (await rows<{ transition: Transition }>(client, sql, [keyspace]))[0]?.transition;
}

/**
 * Stops admitting clients of the generation before `transition`, and returns the ids of the transactions that were
 * open when this was first done. They are stored, or each retry would also wait for those that began since.
 */
export async function refuseEarlierGeneration(
  client: Queryable,
  { keyspace, generation }: Transition,
): Promise<string[]> {
  const own = "where keyspace = $1 and generation = $2";
  await client.query(`update reshard.members set earlier = null ${own}`, [keyspace, generation]);
  const [member] = await rows<{ stragglers: string[] }>(
    client,
    `update reshard.members set stragglers = coalesce(stragglers, $3) ${own} returning stragglers`,
    [keyspace, generation, (await findTransactions(client)).map(({ id }) => id)],
  );
  return member?.stragglers ?? [];
}

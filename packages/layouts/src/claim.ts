import type { MovingShard } from "@reshard/node";
import { findUnowned, readMembership, recordOwner, repointObjectNames, withInstalled } from "@reshard/node";
import { findSchemas, ident, one, type Queryable, RELATIONS, rows } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";

/** With the epoch that it is to have. Only the `schemas` layout has a schema. */
export type ClaimedShard = MovingShard & { schema?: string };

const COPIES = `
  select c.move, array_agg(c.shard order by c.shard) as shards,
         coalesce(bool_and(s.given_at is not null and s.built_for is not null and not s.condemned), false) as whole
  from reshard.copies c join reshard.ownership o using (keyspace, shard) left join reshard.streams s using (move)
  where keyspace = $1 and not o.owned group by c.move having array_agg(c.shard) && $2`;

/** The integer columns that each rising sequence of a move feeds. */
const FED = `
  select s.sequence::text, a.attrelid::regclass::text as table, a.attname as column
  from reshard.sequences($1) s join pg_sequence on seqrelid = s.sequence and seqincrement > 0, lateral (
    select refobjid, refobjsubid from pg_depend where (classid, objid) = ('pg_class'::regclass, s.sequence)
    union select adrelid, adnum from pg_depend join pg_attrdef d on (classid, objid) = ('pg_attrdef'::regclass, d.oid)
    where (refclassid, refobjid) = ('pg_class'::regclass, s.sequence)
  ) fed (relation, number) join pg_attribute a on (a.attrelid, a.attnum) = (fed.relation, fed.number)
  where a.atttypid in ('smallint'::regtype, 'integer'::regtype, 'bigint'::regtype)`;

/** Past values that were drawn and are in no row here: 10,000 of them, or 1% of those left if that is less. */
const SKIP_AHEAD = `
  select setval(sequence, (value + least(10000, div(div(bound - value, seqincrement), 100)) * seqincrement)::bigint)
  from (select *, coalesce(pg_sequence_last_value(sequence), nextval(sequence))::numeric as value
        from reshard.sequences($1) offset 0) s
  join pg_sequence on seqrelid = sequence`;

/** Makes a node the owner of whatever it has of the shards. With "rollback" it only finds out whether it can. */
export function claimShards(
  client: Queryable,
  node: string,
  keyspace: string,
  shards: ClaimedShard[],
  end: "commit" | "rollback",
): Promise<void> {
  const lacks = (what: string) =>
    new ReshardError(
      "nothing-to-claim",
      `Node ${node} ${what}.`,
      "Restore the shards' data there first, or claim them on another node.",
    );
  const ids = new Set(shards.map(({ id }) => id));
  const schemas = shards.flatMap(({ schema }) => schema ?? []);
  const claim = async () => {
    await client.query("set local lock_timeout = '5s'");
    // Whatever empties a copy holds its move's row, so only a look after this is final.
    await client.query(
      `select from reshard.attempts
       where move in (select move from reshard.copies where keyspace = $1 and shard = any($2)) order by move for update`,
      [keyspace, [...ids]],
    );
    for (const copy of await rows<{ move: string; shards: number[]; whole: boolean }>(client, COPIES, [
      keyspace,
      [...ids],
    ])) {
      if (!copy.whole) throw lacks(`has only an unfinished copy from move ${copy.move}`);
      if (!copy.shards.every((id) => ids.has(id))) {
        const message = `Node ${node} keeps shards ${copy.shards.join(", ")} as one copy from move ${copy.move}.`;
        throw new ReshardError("invalid-request", message, "Claim them together.");
      }
      await client.query("select reshard.place_copies($1, false)", [copy.move]);
      if (end === "commit") await repointObjectNames(client, copy.move);
      if (end === "commit") await passUsedValues(client, copy.move);
    }
    const filled = (await findSchemas(client, schemas)).filter(
      (found) => found.holdsObjects && !found.tombstone,
    );
    const missing = schemas.find((schema) => !filled.some(({ name }) => name === schema));
    if (missing) throw lacks(`has no data in schema ${ident(missing)}`);
    const member = await readMembership(client, keyspace);
    if (schemas.length === 0 && member?.founder !== null)
      throw lacks(`lacks the tables of keyspace ${keyspace}`);

    const deposed = await rows<{ name: string }>(
      client,
      `select c.oid::regclass::text as name from (${RELATIONS}) c join pg_trigger on tgrelid = c.oid and tgname = 'reshard_deposed'`,
      [schemas],
    );
    for (const { name } of deposed) await client.query(`drop trigger reshard_deposed on ${name}`);
    await recordOwner(client, keyspace, shards, { owner: node, owned: true });
    if ((await findUnowned(client, keyspace, shards)).length > 0) {
      const message = `The shards changed hands while ${node} was claiming them.`;
      throw new ReshardError("shard-has-owner", message, "Run reshard doctor to see who has them now.");
    }
  };
  return withInstalled(client, claim, end);
}

/** The reverse stream has brought rows whose ids the lost owner drew, and how far its sequences got is lost with it. */
async function passUsedValues(client: Queryable, move: string): Promise<void> {
  await client.query("select reshard.carry_sequences($1, reshard.read_sequences($1))", [move]);
  await client.query("update reshard.streams set sequences = null where move = $1", [move]);
  for (const { sequence, table, column } of await rows<Record<"sequence" | "table" | "column", string>>(
    client,
    FED,
    [move],
  )) {
    await client.query(
      `select setval($1::regclass, least(max(${ident(column)}), (select seqmax from pg_sequence where seqrelid = $1::regclass)))
       from ${table} having max(${ident(column)}) >= (select last_value from ${sequence})`,
      [sequence],
    );
  }
  await client.query(SKIP_AHEAD, [move]);
}

/** Tells a node that does not own the shards who is about to, so that no handover opens it. False if one just has. */
export function concedeShards(
  client: Queryable,
  keyspace: string,
  shards: MovingShard[],
  owner: string,
): Promise<boolean> {
  return withInstalled(client, async () => {
    const { owned } = await one<{ owned: boolean | null }>(
      client,
      "select bool_or(owned) as owned from (select owned from reshard.ownership where keyspace = $1 and shard = any($2) for update) o",
      [keyspace, shards.map(({ id }) => id)],
    );
    if (!owned) await recordOwner(client, keyspace, shards, { owner, owned: false });
    return !owned;
  });
}

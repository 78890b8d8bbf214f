import { forgetSequencesSql, repointObjectNames } from "@reshard/node";
import type { Queryable } from "@reshard/postgres";
import { findSchemas, ident, RELATIONS, rows } from "@reshard/postgres";
import type { SchemasLayout } from "@reshard/shardmap";
import { schemaOf } from "@reshard/shardmap";
import { nothingToClaim } from "../keyspace-records.ts";
import type { Claim } from "../layout.ts";

/** Gives the shards' names back to old copies, and lifts the fence from schemas that a failover had closed. */
export async function claimSchemas(client: Queryable, layout: SchemasLayout, claim: Claim): Promise<void> {
  for (const move of claim.moves) {
    await client.query("select reshard.place_copies($1, false)", [move]);
    if (claim.isRehearsal) continue;
    await repointObjectNames(client, move);
    await advanceSequences(client, move);
  }
  const schemas = claim.shards.map(({ id }) => schemaOf(layout, id));
  const filled = (await findSchemas(client, schemas)).filter(
    (found) => found.holdsObjects && !found.tombstone,
  );
  const missing = schemas.find((schema) => !filled.some(({ name }) => name === schema));
  if (missing) throw nothingToClaim(claim.node, `has no data in schema ${ident(missing)}`);

  const deposed = await rows<{ name: string }>(
    client,
    `select c.oid::regclass::text as name from (${RELATIONS}) c join pg_trigger on tgrelid = c.oid and tgname = 'reshard_deposed'`,
    [schemas],
  );
  for (const { name } of deposed) await client.query(`drop trigger reshard_deposed on ${name}`);
}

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

/** Puts the copy's sequences past the ids that the reverse stream brought. How far the lost owner's got is unknown. */
async function advanceSequences(client: Queryable, move: string): Promise<void> {
  await client.query("select reshard.carry_sequences($1, reshard.read_sequences($1))", [move]);
  await client.query(forgetSequencesSql(move));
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

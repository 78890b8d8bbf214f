import { forgetSequencesSql, moveNames, readCopyRows } from "@reshard/node";
import { findSchemas, ident, literal, type Queryable, RELATIONS, readTables, rows } from "@reshard/postgres";
import { ReshardError, type SchemasLayout, schemaOf } from "@reshard/shardmap";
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
  if (missing)
    throw new ReshardError("nothing-to-claim", `Node ${claim.node} has no data in schema ${ident(missing)}.`);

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

/**
 * A `regclass` or `regtype` value is streamed as a name and stored as an OID. While a copy is retained, the shard's
 * names lead to its tombstone, so this points such values at the copy's own objects. Call it in the transaction
 * that has given the copy its name back. A rollback needs none of it, as its verification repairs those rows.
 */
async function repointObjectNames(client: Queryable, move: string): Promise<void> {
  const names = moveNames(move);
  for (const { shard, schema: own } of await readCopyRows(client, { move })) {
    if (own === null) continue;
    const [retired, aside] = [names.retired(shard), names.aside(shard)];
    // Unlike the shard's own name, these two need no quotes, however deep in an array or a record they are.
    const [wrong, right] = [literal(`${aside}.`), literal(`${retired}.`)];
    const updates = (await readTables(client, [own]))
      .filter((table) => table.leaf)
      .flatMap((table) =>
        table.columns
          .filter((column) => !column.portable && !column.generated)
          .map(({ name, type }) => {
            const text = `${ident(name)}::text collate "C"`;
            const cast = ident(type.schema === own ? retired : type.schema, type.name);
            return `update only ${ident(retired, table.name)} set ${ident(name)} = replace(${text}, ${wrong}, ${right})::${cast}
              where strpos(${text}, ${wrong}) > 0;`;
          }),
      );
    if (updates.length === 0) continue;
    await client.query(`set local session_replication_role = replica; set local reshard.mover = on;
      alter schema ${ident(own)} rename to ${ident(retired)}; ${updates.join("")}
      alter schema ${ident(retired)} rename to ${ident(own)}`);
  }
}

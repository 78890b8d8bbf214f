import { readOwned } from "@reshard/node";
import { one, type Queryable, RELATIONS, rows } from "@reshard/postgres";
import { type Finding, finding } from "@reshard/shardmap";
import { isSharded } from "../tables/classes.ts";
import type { Sharding } from "../tables/sharding.ts";
import { areApart, areDisjoint, carve, type Sequence } from "./blocks.ts";

type Row = { [Field in keyof Sequence]: Sequence[Field] extends bigint ? string : Sequence[Field] };

/** The sequences in a layout's schemas. One that no column draws from counts as shared. */
export async function readSequenceStates(
  client: Queryable,
  { schemas, tables }: Sharding,
): Promise<Sequence[]> {
  const found = await rows<Row>(
    client,
    `with sequences as materialized (select oid from (${RELATIONS}) c where relkind = 'S'),
     drawers (sequence, relation, attnum) as materialized (
       select objid, refobjid, refobjsubid::smallint from pg_depend
       where classid = 'pg_class'::regclass and objid in (select oid from sequences) and refobjsubid > 0
       union
       select refobjid, adrelid, adnum from pg_depend join pg_attrdef d on classid = 'pg_attrdef'::regclass and d.oid = objid
       where refclassid = 'pg_class'::regclass and refobjid in (select oid from sequences)),
     holders as materialized (
       select * from drawers
       union
       select sequence, conrelid, conkey[array_position(confkey, attnum)]
       from drawers join pg_constraint on confrelid = relation and attnum = any(confkey))
     select s.oid, s.oid::regclass::text as name, seqmin as min, seqmax as max, seqincrement as increment,
            pg_sequence_last_value(s.oid) as reached,
            (select coalesce(min(case coalesce(nullif(t.typbasetype, 0), t.oid)
                      when 'int2'::regtype then 32767 when 'int4'::regtype then 2147483647 end), 9223372036854775807)
             from holders h join pg_attribute a on attrelid = relation and a.attnum = h.attnum
             join pg_type t on t.oid = atttypid where sequence = s.oid) as widest,
            array(select relation from drawers where sequence = s.oid) as drawers,
            not seqcycle and (select coalesce(bool_or(relation = any($2::oid[])), true) from drawers where sequence = s.oid) as shared
     from sequences s join pg_sequence on seqrelid = s.oid order by 2`,
    [schemas, tables.filter(isSharded).map((table) => table.oid)],
  );
  const sequences: Sequence[] = [];
  for (const row of found) {
    // pg_sequence_last_value gives nothing until the first call after a restart.
    const { reached } =
      row.reached === null ? await one<Row>(client, `select last_value as reached from ${row.name}`) : row;
    const [min, max, increment] = [BigInt(row.min), BigInt(row.max), BigInt(row.increment)];
    sequences.push({ ...row, min, max, increment, widest: BigInt(row.widest), reached: BigInt(reached) });
  }
  return sequences;
}

/** The blocks that the target must be given. `theirs` is undefined unless it has tables of its own. */
export async function planBlocks(
  source: Queryable,
  target: Queryable,
  ours: Sharding,
  theirs: Sharding | undefined,
  moving: number,
) {
  const { name } = ours.keyspace;
  const sequences = await readSequenceStates(source, ours);
  const existing = new Map(
    (theirs ? await readSequenceStates(target, theirs) : []).map((other) => [other.name, other]),
  );
  const owned = (await readOwned(source, name)).length;
  const serving = (await readOwned(target, name)).length > 0;
  // Interleaved sequences count only on a node that serves shards. On any other they are out of step by chance.
  const isSafe = serving ? areDisjoint : areApart;
  const outcomes = sequences.flatMap((sequence) => {
    const other = existing.get(sequence.name);
    if (!sequence.shared || (other ? isSafe(sequence, other) : theirs)) return [];
    return { sequence, outcome: serving ? overlap(sequence.name) : carve(sequence, moving, owned) };
  });
  return {
    sequences,
    findings: outcomes.flatMap(({ outcome }) => ("code" in outcome ? outcome : [])),
    blocks: outcomes.flatMap(({ sequence, outcome }) => ("code" in outcome ? [] : { sequence, ...outcome })),
  };
}

function overlap(sequence: string): Finding {
  const message = `Both nodes can hand out the same values of sequence ${sequence}.`;
  return finding("sequence-overlap", sequence, message);
}

import { ident } from "@reshard/postgres";
import type pg from "pg";
import { columnList, sameRow } from "../../rows/matching.ts";
import { encodeRecords, identityColumns, identityPlaces, pick, staging } from "../../rows/records.ts";
import type { MovingTable } from "../../shape.ts";
import { type Tuple, UNCHANGED } from "../../stream/pgoutput.ts";
import type { KeyChange, TableBatch } from "./batch.ts";
import { demandHits, type TableWriter } from "./writer.ts";

/**
 * Applies a batch to a table that has a key. The general form deletes every touched key and inserts the
 * final rows, so no state in between can break a unique index. UPDATE serves where nothing could.
 */
export function keyedWriter(table: MovingTable, binary: boolean): TableWriter {
  const { onTaker, stored, oid } = table;
  const places = identityPlaces(table);
  const [rowType, keyType] = [`pg_temp.row_${oid}`, `pg_temp.key_${oid}`];
  const row = staging(stored, "c", onTaker, binary);
  const key = staging(identityColumns(table), "k", onTaker, binary);
  const values = row.values("s");
  const is = (alias: string, named: string[]) => sameRow(table, onTaker, alias, named);
  const unlessKept = (i: number, kept: string) =>
    `case when get_byte(s.kept, ${i}) = 1 then ${kept} else ${values[i]} end`;

  const others = stored.map((column, i) => ({ ...column, i })).filter(({ i }) => !places.includes(i));
  const canUpdate =
    !table.hasOtherUniques && others.length > 0 && !others.some((column) => column.alwaysIdentity);
  const ownKey = places.map((place) => values[place] as string);
  const update = `
    with hit as (
      update only ${onTaker.name} t
      set ${others.map(({ name, i }) => `${ident(name)} = ${unlessKept(i, `t.${ident(name)}`)}`)}
      from unnest($1::${rowType}[]) with ordinality s where ${is("t", ownKey)} returning s.ordinality)
    ${demandHits(table, `$1::${rowType}[]`, ownKey, "$2")}`;

  // The statement's snapshot still shows the deleted rows, which is where UNCHANGED values come from. Counting
  // the deleted rows first makes sure that they are gone before any row is inserted.
  const earlier = (name: string) =>
    `(select o.${ident(name)} from only ${onTaker.name} o where ${is("o", key.values("s"))})`;
  const replace = `
    with hit as (
      delete from only ${onTaker.name} t using unnest($1::${keyType}[]) with ordinality s
      where ${is("t", key.values("s"))} returning s.ordinality),
    added as (
      insert into ${onTaker.name} ${columnList(stored)} overriding system value
      select ${stored.map(({ name }, i) => unlessKept(i, earlier(name)))} from unnest($3::${rowType}[]) s
      where (select count(*) from hit) = $2)
    ${demandHits(table, `$1::${keyType}[]`, key.values("s"), "$2")}`;

  const width = stored.length + 1 + places.length;
  function staged({ row, origin }: KeyChange): Tuple {
    if (!row?.includes(UNCHANGED) || !origin) return row ?? [];
    const kept = Buffer.from(row.map((field) => Number(field === UNCHANGED)));
    return [...row, kept, ...pick(origin.named, places)];
  }

  return {
    setup: `create type ${rowType} as (${[...row.fields, "kept bytea", ...key.fields]});
      create type ${keyType} as (${key.fields})`,
    planning: "by index",
    statements({ keys }: TableBatch): pg.QueryConfig[] {
      const [updated, deleted, inserted]: [Tuple[], Tuple[], Tuple[]] = [[], [], []];
      for (const change of keys.values()) {
        const { existed, row, origin, named } = change;
        if (canUpdate && existed && row && (origin === change || !row.includes(UNCHANGED))) {
          updated.push(staged(change));
          continue;
        }
        if (existed) deleted.push(pick(named, places));
        if (row) inserted.push(staged(change));
      }
      const statements: pg.QueryConfig[] = [];
      // This goes first, as it may need values that the update overwrites.
      if (deleted.length + inserted.length > 0) {
        const values = [
          encodeRecords(deleted, places.length),
          deleted.length,
          encodeRecords(inserted, width),
        ];
        statements.push({ name: `replace_${oid}`, text: replace, values });
      }
      if (updated.length > 0) {
        statements.push({
          name: `update_${oid}`,
          text: update,
          values: [encodeRecords(updated, width), updated.length],
        });
      }
      return statements;
    },
  };
}

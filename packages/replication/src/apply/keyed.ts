import { ident, literal } from "@reshard/postgres";
import type pg from "pg";
import { encodeRecords, identityColumns, identityPlaces, recordFields } from "../rows/encode.ts";
import { stagingTables } from "../rows/in-use.ts";
import { byName, columnList, sameRow } from "../rows/matching.ts";
import type { MovingTable } from "../table.ts";
import { sorted, Tuple } from "../wal/tuple.ts";
import type { KeyChange, TableBatch } from "./batch.ts";
import { demandHits, type TableWriter } from "./writer.ts";

/**
 * Applies a batch to a table that has a key. The general form deletes every touched key and inserts the
 * final rows, so no state in between can break a unique index. Where no unique index could break, it uses UPDATE.
 * The changes to a table that is in use are only staged.
 */
export function keyedWriter(table: MovingTable, binary: boolean): TableWriter {
  const { onTarget, stored, oid, scope } = table;
  const places = identityPlaces(table);
  const [rowType, keyType] = [`pg_temp.row_${oid}`, `pg_temp.key_${oid}`];
  const row = recordFields(stored, "c", onTarget, binary);
  const key = recordFields(identityColumns(table), "k", onTarget, binary);
  const values = row.values("s");
  const is = (alias: string, named: string[]) =>
    `${sameRow(table, onTarget, alias, named)} and ${scope?.guard(alias) ?? "true"}`;
  const unlessKept = (i: number, kept: string) =>
    `case when get_byte(s.kept, ${i}) = 1 then ${kept} else ${values[i]} end`;

  const ownKey = places.map((place) => values[place] as string);
  // A statement's snapshot still shows the rows that it deletes, which is where unchanged values come from.
  const origin = (what: string) =>
    `(select ${what} from only ${onTarget.name} o where ${is("o", key.values("s"))})`;
  const final = stored.map(({ name }, i) => unlessKept(i, origin(`o.${ident(name)}`)));
  const moves = scope?.admits(byName(stored, final)) ?? "true";
  const insert = `${columnList(stored)} overriding system value`;

  // Counting the deleted rows first makes sure that they are gone before any row is inserted.
  const replace = `
    with hit as (
      delete from only ${onTarget.name} t using unnest($1::${keyType}[]) with ordinality s
      where ${is("t", key.values("s"))} returning s.ordinality),
    added as (
      insert into ${onTarget.name} ${insert} select ${final} from unnest($3::${rowType}[]) s
      where (select count(*) from hit) ${scope ? ">= 0" : "= $2"} and ${moves})
    ${demandHits(table, `$1::${keyType}[]`, key.values("s"), "$2")}`;

  const { olds, news } = stagingTables(table);
  const stage = `
    with hit as (
      select t.ctid as place, s.ordinality from only ${onTarget.name} t, unnest($1::${keyType}[]) with ordinality s
      where ${is("t", key.values("s"))}),
    going as (insert into ${olds} select place from hit),
    coming as (insert into ${news} select ${final} from unnest($3::${rowType}[]) s)
    ${demandHits(table, `$1::${keyType}[]`, key.values("s"), "$2")}`;

  const others = stored.map((column, i) => ({ ...column, i })).filter(({ i }) => !places.includes(i));
  const canUpdate =
    !table.inUse &&
    !table.hasOtherUniques &&
    !(scope && table.hasRules) &&
    others.length > 0 &&
    !others.some((column) => column.alwaysIdentity);
  const assignments = others.map(({ name, i }) => `${ident(name)} = ${unlessKept(i, `t.${ident(name)}`)}`);
  // An update can take a row out of the shards or bring one in.
  const merge = `
    merge into only ${onTarget.name} t using (select s.*, ${moves} as moves from unnest($1::${rowType}[]) s) s
    on ${is("t", ownKey)}
    when matched and s.moves then update set ${assignments}
    when matched then delete
    when not matched and s.moves then insert ${insert} values (${values})`;
  const update = `
    with hit as (
      update only ${onTarget.name} t set ${assignments}
      from unnest($1::${rowType}[]) with ordinality s where ${is("t", ownKey)} returning s.ordinality)
    ${demandHits(table, `$1::${rowType}[]`, ownKey, "$2")}`;

  // The stream has neither the unchanged values of a row that comes into the shards, nor its child rows.
  const demandRefresh = (what: string, condition: string) => `
    select reshard.demand_refresh(${literal(`a row of ${table.label} ${what}`)})
    from unnest($1::${rowType}[]) s where ${condition} limit 1`;
  const incomplete = demandRefresh(
    "came into the shards without its large values",
    `${moves} and ${origin("true")} is null`,
  );
  const rehomed = demandRefresh(
    "changed shards, and other rows follow it",
    `(${moves}) <> ((select true from only ${onTarget.name} o where ${is("o", ownKey)}) is not null)`,
  );

  let descending = false;
  const width = stored.length + 1 + places.length;
  function staged(row: Tuple, origin: KeyChange | null): Tuple {
    if (!row.hasUnchanged || !origin) return row;
    return Tuple.of([...row.fields(), Tuple.field(row.unchanged()), ...origin.named.pick(places).fields()]);
  }

  return {
    setup: `create type ${rowType} as (${[...row.fields, "kept bytea", ...key.fields]});
      create type ${keyType} as (${key.fields})`,
    planning: "by index",
    statements({ keys }: TableBatch): pg.QueryConfig[] {
      const [updated, deleted, inserted]: [Tuple[], Tuple[], Tuple[]] = [[], [], []];
      const [lacking, surviving]: [Tuple[], Tuple[]] = [[], []];
      // In the order of the key, neighbours in the batch are neighbours in its index and often in the table.
      for (const image of sorted(keys.keys())) {
        const change = keys.get(image) as KeyChange;
        const { existed, row, origin, named } = change;
        const record = row && staged(row, origin);
        if (record && scope && record !== row) lacking.push(record);
        if (record && scope?.hasChildren && existed) surviving.push(record);
        if (record && canUpdate && existed && (origin === change || record === row)) {
          updated.push(record);
          continue;
        }
        if (existed) deleted.push(named.pick(places));
        if (record) inserted.push(record);
      }
      // Each batch starts where the last ended, among the pages that are still in the cache.
      if (descending) updated.reverse();
      descending = !descending;
      const statements: pg.QueryConfig[] = [];
      const send = (name: string, text: string, ...values: unknown[]) =>
        statements.push({ name: `${name}_${oid}`, text, values });
      if (lacking.length > 0) send("incomplete", incomplete, encodeRecords(lacking, width));
      if (surviving.length > 0) send("rehomed", rehomed, encodeRecords(surviving, width));
      // This goes before the update, as it may need values that the update overwrites.
      if (deleted.length + inserted.length > 0) {
        send(
          "replace",
          table.inUse ? stage : replace,
          encodeRecords(deleted, places.length),
          deleted.length,
          encodeRecords(inserted, width),
        );
      }
      if (updated.length > 0 && scope) send("merge", merge, encodeRecords(updated, width));
      else if (updated.length > 0) send("update", update, encodeRecords(updated, width), updated.length);
      return statements;
    },
  };
}

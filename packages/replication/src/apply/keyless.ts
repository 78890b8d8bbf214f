import type pg from "pg";
import { encodeRecords, recordFields } from "../rows/encode.ts";
import { stagingTables } from "../rows/in-use.ts";
import { byName, columnList, sameRow } from "../rows/matching.ts";
import type { MovingTable } from "../table.ts";
import { Tuple } from "../wal/tuple.ts";
import type { RowCount, TableBatch } from "./batch.ts";
import { demandHits, type TableWriter } from "./writer.ts";

/** Applies a batch to a table without a key, which is a bag of rows: each loses or gains a number of copies. */
export function keylessWriter(table: MovingTable, binary: boolean): TableWriter {
  const { onTarget, stored, oid, scope } = table;
  const type = `pg_temp.row_${oid}`;
  const row = recordFields(stored, "c", onTarget, binary);
  const values = row.values("s");
  const copies = "coalesce(s.copies, 1)";

  // The changes to a table that is in use are only staged.
  const { olds, news } = stagingTables(table);
  const removeFound = table.inUse
    ? `insert into ${olds} select place from found`
    : `delete from only ${onTarget.name} where ctid = any(array(select place from found))`;

  const insert = `
    insert into ${table.inUse ? news : onTarget.name} ${columnList(stored)} overriding system value
    select ${values} from unnest($1::${type}[]) s, generate_series(1, ${copies})
    where ${scope?.admits(byName(stored, values)) ?? "true"}`;
  const remove = (neverNull: number[]) => `
    with found as materialized (
      select * from (
        select t.ctid as place, s.ordinality, ${copies} as copies, row_number() over (partition by s.ordinality) as copy
        from unnest($1::${type}[]) with ordinality s
        join only ${onTarget.name} t on ${sameRow(table, onTarget, "t", values, neverNull)} and ${scope?.guard("t") ?? "true"}
      ) equal where copy <= copies),
    deleted as (${removeFound}),
    hit as (select ordinality from found where copy = copies)
    ${demandHits(table, `$1::${type}[]`, values, "$2")}`;

  function encode(counts: RowCount[]): Buffer {
    const records = counts.map(({ row, gained }) => {
      if (Math.abs(gained) === 1) return row;
      const copies = Buffer.allocUnsafe(4);
      copies.writeInt32BE(Math.abs(gained));
      return Tuple.of([...row.fields(), Tuple.field(copies)]);
    });
    return encodeRecords(records, stored.length + 1);
  }

  return {
    setup: `create type ${type} as (${[...row.fields, "copies integer"]})`,
    planning: "by size",
    statements({ counts }: TableBatch): pg.QueryConfig[] {
      const lost = [...counts.values()].filter(({ gained }) => gained < 0);
      const won = [...counts.values()].filter(({ gained }) => gained > 0);
      const statements: pg.QueryConfig[] = [];
      if (lost.length > 0) {
        const neverNull = stored.map((_, i) => i).filter((i) => lost.every(({ row }) => !row.isNull(i)));
        statements.push({ text: remove(neverNull), values: [encode(lost), lost.length] });
      }
      if (won.length > 0) statements.push({ name: `insert_${oid}`, text: insert, values: [encode(won)] });
      return statements;
    },
  };
}

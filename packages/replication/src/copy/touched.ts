import type { Lsn } from "@reshard/postgres";
import type pg from "pg";
import { encodeRecords, identityColumns, identityPlaces, recordFields } from "../rows/encode.ts";
import { columnsOf, sameRow } from "../rows/matching.ts";
import { type MovingTable, type Placed, rowAt } from "../table.ts";
import type { StreamReader } from "../wal/reader.ts";
import { Relations } from "../wal/relations.ts";
import { type Image, OVERHEAD, type Tuple } from "../wal/tuple.ts";

type Side = "onSource" | "onTarget";

const MAX_HELD = 16 * 1024 * 1024;

/** The keys that a stretch of the stream touched, gathered in temporary tables on both nodes. */
export class TouchedKeys {
  readonly tables = new Set<MovingTable>();
  readonly truncated = new Set<MovingTable>();
  readonly #sessions: { source: pg.Client; target: pg.Client };
  readonly #binary: boolean;
  readonly #held = new Map<MovingTable, Map<Image, Tuple>>();
  #weight = 0;

  constructor(sessions: { source: pg.Client; target: pg.Client }, binary: boolean) {
    this.#sessions = sessions;
    this.#binary = binary;
  }

  /** Reads the stream up to `end`. */
  async gather(reader: StreamReader, tables: MovingTable[], end: Lsn): Promise<void> {
    const relations = new Relations(tables);
    for (let inTransaction = false; ; ) {
      for (const event of await reader.take()) {
        if (event.kind === "relation") relations.learn(event);
        else if (event.kind === "truncate") {
          for (const table of event.oids.flatMap((oid) => relations.table(oid) ?? []))
            this.truncated.add(table);
        } else if (event.kind === "row") {
          const table = relations.table(event.oid);
          const { before, after } = relations.narrow(event);
          for (const tuple of [before, after]) if (table && tuple) this.#hold(table, tuple);
          if (this.#weight > MAX_HELD) await this.#store();
        } else if (event.kind === "commit") inTransaction = false;
        else if (event.lsn >= end && !inTransaction) return this.#store();
        else inTransaction ||= event.kind === "begin";
      }
    }
  }

  /**
   * Conditions on the row `t`, of which exactly one holds if it was touched or follows a row that was.
   * They are kept apart because the planner can make a join of each, but not of their disjunction.
   */
  conditions(table: MovingTable, side: Side): string[] {
    const overlapping = this.#reasons(table, side, "t");
    return overlapping.map((reason, i) =>
      [reason, ...overlapping.slice(0, i).map((earlier) => `not ${earlier}`)].join(" and "),
    );
  }

  #reasons(table: MovingTable, side: Side, alias: string): string[] {
    const values = recordFields(identityColumns(table), "k", table[side], this.#binary).values("s");
    const own = `exists (select from ${nameOf(table)} s where ${sameRow(table, table[side], alias, values)})`;
    const inherited = (table.scope?.parents ?? []).flatMap((parent) => {
      const above = `${alias}_up`;
      const link = table.scope?.follows(rowAt(alias), columnsOf(above, identityColumns(parent)));
      return this.#reasons(parent, side, above).map(
        (reason) => `exists (select from only ${parent[side].name} ${above} where ${link} and ${reason})`,
      );
    });
    return [...(this.tables.has(table) ? [own] : []), ...inherited];
  }

  dropSql(): string {
    return [...this.tables].map((table) => `drop table ${nameOf(table)};`).join("");
  }

  #hold(table: MovingTable, tuple: Tuple): void {
    const places = identityPlaces(table);
    const keys = this.#held.get(table) ?? new Map<Image, Tuple>();
    this.#held.set(table, keys.set(tuple.image(places), tuple.pick(places)));
    // A key keeps its whole message alive.
    this.#weight += 2 * (OVERHEAD + tuple.size);
  }

  async #store(): Promise<void> {
    for (const [table, keys] of this.#held) {
      const [name, columns] = [nameOf(table), identityColumns(table)];
      const records = encodeRecords([...keys.values()], columns.length);
      const isNew = !this.tables.has(table);
      this.tables.add(table);
      const store = async (client: pg.Client, side: Placed) => {
        if (isNew)
          await client.query(
            `create table ${name} (${recordFields(columns, "k", side, this.#binary).fields})`,
          );
        await client.query(`insert into ${name} select * from unnest($1::${name}[])`, [records]);
      };
      await Promise.all([
        store(this.#sessions.source, table.onSource),
        store(this.#sessions.target, table.onTarget),
      ]);
    }
    this.#held.clear();
    this.#weight = 0;
  }
}

function nameOf(table: MovingTable): string {
  return `pg_temp.touched_${table.oid}`;
}

import { ident, literal, sqlState } from "@reshard/postgres";
import type pg from "pg";
import {
  beginReceiving,
  forgetRowsSql,
  holdReferrersSql,
  readReceiver,
  setPositionSql,
} from "../../receiver.ts";
import { CONFLICTS } from "../../rows/collision.ts";
import { columnList, columnsOf, sameRow } from "../../rows/matching.ts";
import { pipeRows } from "../../rows/pipe.ts";
import { identityColumns } from "../../rows/records.ts";
import { Restart } from "../../runtime/faults.ts";
import type { Leg } from "../../runtime/leg.ts";
import type { Shape } from "../../shape.ts";
import { areIntact, OUT_OF_TIME, snapshotGiver, snapshotTooShort } from "../../stream/snapshot.ts";
import type { MovingTable } from "../../table.ts";
import { readChunks } from "./plan.ts";

const INCOMING = "pg_temp.incoming";

/**
 * The copy for tables that the application is reading on the taker. All of them reach one snapshot in
 * one transaction, so that it never finds them empty or out of step.
 */
export async function merge(leg: Leg, shape: Shape): Promise<void> {
  const [done, { position }] = await Promise.all([readChunks(leg), readReceiver(leg)]);
  if (position !== null && shape.tables.every((table) => done.has(table.id))) return;
  await leg.enter("copy");
  using snapshot = await snapshotGiver(leg);
  const merged = await snapshot.read((giver) =>
    leg.taker.write(async (taker) => {
      await taker.query(`${beginReceiving(leg)}; ${forgetRowsSql(leg, "all")}`);
      for (const table of shape.tables) {
        if (!(await areIntact(giver, [table.onGiver.name])))
          throw new Restart(`${table.label} was rewritten`);
        const rows = await mergeTable(giver, taker, table);
        await taker.query(
          `insert into reshard.chunks values (${leg.id}, ${literal(table.id)}, 0, null, 0, ${rows}, 0)`,
        );
      }
      await taker.query(`${setPositionSql(leg, snapshot.position)}; commit`);
    }),
  );
  if (merged === OUT_OF_TIME) throw snapshotTooShort("Copying the reference tables");
}

async function mergeTable(giver: pg.Client, taker: pg.Client, table: MovingTable): Promise<number> {
  const { stored, onTaker } = table;
  const [own, theirs] = [columnsOf("t", stored), columnsOf("s", stored)];
  await taker.query(`create table ${INCOMING} as select ${own} from only ${onTaker.name} t limit 0`);
  const rows = await pipeRows(giver, taker, { ...table, onTaker: { ...onTaker, name: INCOMING } }, "true");

  const insert = `insert into ${onTaker.name} ${columnList(stored)} overriding system value select ${theirs} from ${INCOMING} s`;
  const replace = `${holdReferrersSql(table)} delete from only ${onTaker.name}; ${insert}`;
  const same = sameRow(table, onTaker, "t", columnsOf("s", identityColumns(table)));
  const settable = stored.filter((column) => !column.alwaysIdentity);
  const fixed = stored.filter((column) => column.alwaysIdentity);
  const differ = (columns: typeof stored) =>
    `row(${columnsOf("t", columns)})::text <> row(${columnsOf("s", columns)})::text`;
  // A foreign key's check that waits for a row follows an update of it, but not a delete and an insert.
  const inPlace = `
    delete from only ${onTaker.name} t where not exists (select from ${INCOMING} s where ${same} and not ${differ(fixed)});
    ${settable.length > 0 ? `update only ${onTaker.name} t set ${settable.map(({ name }) => `${ident(name)} = s.${ident(name)}`)} from ${INCOMING} s where ${same} and ${differ(stored)};` : ""}
    ${insert} where not exists (select from only ${onTaker.name} t where ${same})`;

  await taker
    .query(`analyze ${INCOMING}; savepoint merging; ${table.key ? inPlace : replace}`)
    .catch((error) => {
      // Rows that swap a unique value cannot be updated in any order.
      if (!CONFLICTS.includes(sqlState(error) ?? "")) throw error;
      return taker.query(`rollback to merging; ${replace}`);
    });
  await taker.query(`release merging; drop table ${INCOMING}`);
  return rows;
}

import { deletePastFenceSql, literal, rows } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import type pg from "pg";
import { beginReceiving, forgetRowsSql, readReceiver, setPositionSql } from "../../receiver.ts";
import { namingTable } from "../../rows/failure.ts";
import { applyStaged, stagingOf } from "../../rows/in-use.ts";
import { columnsOf } from "../../rows/matching.ts";
import { pipeRows } from "../../rows/pipe.ts";
import { Restart } from "../../runtime/faults.ts";
import type { Leg } from "../../runtime/leg.ts";
import type { Shape } from "../../shape.ts";
import { areIntact, OUT_OF_TIME, snapshotGiver, snapshotTooShort } from "../../stream/snapshot.ts";
import type { MovingTable } from "../../table.ts";
import { readChunks } from "./plan.ts";

/**
 * The copy for tables that the application is reading on the taker. All of them reach one snapshot in
 * one transaction, so that it never finds them empty or out of step.
 */
export async function merge(leg: Leg, shape: Shape): Promise<void> {
  const [done, { position, needsRefresh }] = await Promise.all([readChunks(leg), readReceiver(leg)]);
  if (position !== null && !needsRefresh && shape.tables.every((table) => done.has(table.id))) return;
  await leg.enter("copy");
  using snapshot = await snapshotGiver(leg);
  const merged = await snapshot.read((giver) =>
    leg.taker.write(async (taker) => {
      await taker.query(
        `${beginReceiving(leg)}; set local idle_in_transaction_session_timeout = 0; ${forgetRowsSql(leg, "all")}`,
      );
      for (const table of shape.tables) await stageTable(leg, giver, taker, table);
      await applyStaged(leg, taker, shape.tables, namingTable);
      await taker.query(`${shape.tables.map((table) => stagingOf(table).dropSql).join("")}
        update reshard.streams set needs_refresh = false where move = ${leg.id};
        ${setPositionSql(leg, snapshot.position)}; commit`);
    }),
  );
  if (merged === OUT_OF_TIME) throw snapshotTooShort("Copying the reference tables");
}

/** Stages the change from all the taker's rows to all the giver's. */
async function stageTable(leg: Leg, giver: pg.Client, taker: pg.Client, table: MovingTable): Promise<void> {
  const { onTaker, fenceSql } = table;
  const { olds, news, createSql } = stagingOf(table);
  if (!(await areIntact(giver, [table.onGiver.name]))) throw new Restart(`${table.label} was rewritten`);
  await taker.query(createSql);
  const count = await pipeRows(giver, taker, { ...table, onTaker: { ...onTaker, name: news } }, "true");
  if (fenceSql) {
    await taker.query(`set local lock_timeout = 100; ${fenceSql} set local lock_timeout = 0`);
    await confirmNothingLost(leg, taker, table);
  }
  await taker.query(`insert into ${olds} select ctid from only ${onTaker.name};
    insert into reshard.chunks values (${leg.id}, ${literal(table.id)}, 0, null, 0, ${count}, 0)`);
}

/** A table that had no fence may hold rows that were written here, and nowhere else. */
async function confirmNothingLost(leg: Leg, taker: pg.Client, table: MovingTable): Promise<void> {
  const image = `select row(${columnsOf("t", table.stored)})::text collate "C" from only`;
  const lost = await rows(
    taker,
    `${image} ${table.onTaker.name} t except ${image} ${stagingOf(table).news} t limit 1`,
  );
  if (lost.length === 0) return;
  throw new ReshardError(
    "unfenced-rows",
    `Reference table ${table.label} has no fence on node ${leg.taker.name}, and rows there that its home, ${leg.giver.name}, lacks.`,
    `They are kept. Write them on ${leg.giver.name}, or empty the table on ${leg.taker.name} with \`${deletePastFenceSql(table, "true")}\`. The stream then goes on by itself.`,
  );
}

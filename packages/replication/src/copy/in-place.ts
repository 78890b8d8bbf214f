import { forgetRowsSql, recordChunksSql, updateStreamSql } from "@reshard/node";
import { rows } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import type pg from "pg";
import { namingTable, Restart } from "../errors.ts";
import { beginReceiving, readChunks, readCopyState } from "../records.ts";
import { applyStaged, stagingTables } from "../rows/in-use.ts";
import { columnsOf } from "../rows/matching.ts";
import { deletePastFenceSql } from "../rows/remove.ts";
import { pipeRows } from "../rows/transfer.ts";
import { areIntact, snapshotSource } from "../snapshot.ts";
import type { PreparedTables } from "../source-tables.ts";
import type { Stream } from "../stream.ts";
import type { MovingTable } from "../table.ts";

/**
 * The copy for tables that the application is reading on the target. All of them reach one snapshot in
 * one transaction, so that it never finds them empty or out of step.
 */
export async function copyInPlace(stream: Stream, prepared: PreparedTables): Promise<void> {
  const [done, { position, needsRefresh }] = await Promise.all([readChunks(stream), readCopyState(stream)]);
  if (position !== null && !needsRefresh && prepared.tables.every((table) => done.has(table.id))) return;
  await stream.enter("copy");
  using snapshot = await snapshotSource(stream.source);
  await snapshot.read("Copying the reference tables", (source) =>
    stream.target.write(async (target) => {
      await target.query(
        `${beginReceiving(stream)}; set local idle_in_transaction_session_timeout = 0; ${forgetRowsSql(stream.key, "all")}`,
      );
      for (const table of prepared.tables) await stageTable(stream, source, target, table);
      await applyStaged(stream.target, target, prepared.tables, namingTable);
      await target.query(`${prepared.tables.map((table) => stagingTables(table).dropSql).join("")}
        ${updateStreamSql(stream.key, { position: snapshot.lsn, needsRefresh: false })}; commit`);
    }),
  );
}

/** Stages the change from all the target's rows to all the source's. */
async function stageTable(
  stream: Stream,
  source: pg.Client,
  target: pg.Client,
  table: MovingTable,
): Promise<void> {
  const { onTarget, fenceSql } = table;
  const { olds, news, createSql } = stagingTables(table);
  if (!(await areIntact(source, [table.onSource.name]))) throw new Restart(`${table.label} was rewritten`);
  await target.query(createSql);
  const count = await pipeRows(source, target, { ...table, onTarget: { ...onTarget, name: news } }, "true");
  if (fenceSql) {
    await target.query(`set local lock_timeout = 100; ${fenceSql} set local lock_timeout = 0`);
    await confirmNothingLost(stream, target, table);
  }
  const whole = { key: table.id, first: 0, end: null, filenode: 0, rows: count, bytes: 0 };
  await target.query(`insert into ${olds} select ctid from only ${onTarget.name};
    ${recordChunksSql(stream.key, [whole])}`);
}

/** A table that had no fence may hold rows that were written here, and nowhere else. */
async function confirmNothingLost(stream: Stream, target: pg.Client, table: MovingTable): Promise<void> {
  const image = `select row(${columnsOf("t", table.stored)})::text collate "C" from only`;
  const lost = await rows(
    target,
    `${image} ${table.onTarget.name} t except ${image} ${stagingTables(table).news} t limit 1`,
  );
  if (lost.length === 0) return;
  throw new ReshardError(
    "unfenced-rows",
    `Reference table ${table.label} has no fence on node ${stream.target.name}, and rows there that its home, ${stream.source.name}, lacks.`,
    `They are kept. Write them on ${stream.source.name}, or empty the table on ${stream.target.name} with \`${deletePastFenceSql(table, "true")}\`. The stream then goes on by itself.`,
  );
}

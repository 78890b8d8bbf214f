import { type RecordedObject, recordObjectsSql } from "@reshard/node";
import { literal, messageOf, type SchemaObject, sqlState } from "@reshard/postgres";
import { RetryableError } from "../errors.ts";
import { beginReceiving, setState } from "../records.ts";
import type { TargetBuilder } from "../source-tables.ts";
import type { Stream } from "../stream.ts";
import { inDropOrder } from "./difference.ts";

/** Each object takes a few entries of the server's lock table until its transaction ends. */
const OBJECTS_PER_TRANSACTION = 100;
/** PostgreSQL's default of 64 MB sends the keys of a million rows through temporary files. */
const SORTING_MB = 512;
/** The statements that accept CASCADE. Others, such as ALTER COLUMN DROP DEFAULT, do not. */
const TAKES_CASCADE = /^DROP |" DROP CONSTRAINT "/;

/** Runs DDL on the copy. It is written for the shards' own names, which a hidden copy takes for just this transaction. */
export async function defineOnTarget(stream: Stream, builder: TargetBuilder, sql: string): Promise<void> {
  const [show, hide] = builder.aroundDdl ?? ["", ""];
  await stream.target.rows(
    `${beginReceiving(stream, { durable: false })}; ${show}; ${sql}\n; ${hide}; commit`,
  );
}

/** The objects' DROP statements, a transaction's worth at a time. Each takes its dependents along, so some find nothing. */
export function dropSql(objects: RecordedObject[]): string[] {
  const drops = inDropOrder(objects).map(
    ({ drop }) =>
      `do ${literal(`begin ${drop}${TAKES_CASCADE.test(drop) ? " cascade" : ""}; exception
       when undefined_table or undefined_object or undefined_function or undefined_column then null; end`)};`,
  );
  const batches: string[] = [];
  while (drops.length > 0) batches.push(drops.splice(0, OBJECTS_PER_TRANSACTION).join(""));
  return batches;
}

/** Divides SORTING_MB among the connections, unless the operator has set maintenance_work_mem. */
function sortMemorySql({ limits }: Stream): string {
  const megabytes = Math.min(Math.max(Math.floor(SORTING_MB / limits.connections), 64), SORTING_MB / 2);
  return `select set_config(name, '${megabytes}MB', true) from pg_settings where name = 'maintenance_work_mem' and source = 'default'`;
}

/** Makes the objects on the target, in order. Each commits together with its record. */
export async function build(
  stream: Stream,
  builder: TargetBuilder,
  objects: SchemaObject[],
  alongside: (object: SchemaObject) => string = () => "",
): Promise<void> {
  for (let at = 0; at < objects.length; at += OBJECTS_PER_TRANSACTION) {
    const batch = objects.slice(at, at + OBJECTS_PER_TRANSACTION);
    if (batch.some((object) => object.afterData))
      await stream.brakes.admit({ source: stream.source, target: stream.target, pinsSlot: true });
    const statements = batch.map((object) => `${object.create}\n${alongside(object)}`);
    await defineOnTarget(
      stream,
      builder,
      `${sortMemorySql(stream)}; ${statements.join("\n")}\n${recordObjectsSql(stream.key, batch)}`,
    );
  }
}

/**
 * Not all DDL can be repeated object by object. If `work` adds to what an earlier attempt built (`incremental`) and
 * PostgreSQL rejects it, the next attempt drops the whole copy and makes it again.
 */
export async function orRebuild(
  stream: Stream,
  incremental: boolean,
  work: () => Promise<void>,
): Promise<void> {
  try {
    await work();
  } catch (error) {
    const misfit = /^(42[^5]|2B|55000|0A)/.test(sqlState(error) ?? "");
    if (!incremental || !misfit) throw error;
    await setState(stream, { needsRebuild: true });
    const message = `The copy could not follow the new definition (${messageOf(error)}), and is made anew.`;
    throw new RetryableError(
      "definition-rejected",
      message,
      `PostgreSQL answered ${sqlState(error)}. Remove the cause and resume, or cancel.`,
    );
  }
}

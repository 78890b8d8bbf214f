import { ReshardError } from "@reshard/shardmap";
import pg from "pg";
import type { MovingTable } from "./table.ts";

/** Ends an attempt so that the next can start at once. Nothing is wrong. */
export class Restart extends Error {}

/** A failure that another attempt may well get past, but that stops the operation if it keeps coming back. */
export class RetryableError extends ReshardError {}

export function connectionLost(message: string): ReshardError {
  return new ReshardError("connection-lost", message);
}

export function schemaChanged(): Restart {
  return new Restart("the schema changed");
}

/** The SQLSTATEs for a violation of a unique index and of an exclusion constraint. */
const CONFLICTS = ["23505", "23P01"];

export class Collision extends RetryableError {}

/** A collision with another shard's row is retried, as another stream may be about to change that row. */
export function asCollision(table: MovingTable, error: unknown): Collision | undefined {
  if (!table.scope?.shared || !(error instanceof pg.DatabaseError) || !CONFLICTS.includes(error.code ?? ""))
    return;
  return new Collision(
    "key-collision",
    `A moving row of ${table.label} collides in ${error.constraint} with another shard's row on the receiving node: ${error.detail}`,
    "Nothing was overwritten. Change one of the two rows on its owner and resume, or cancel.",
  );
}

/** PostgreSQL's own message often names only a column or a value. The SQLSTATE stays, as it decides about a retry. */
export function namingTable(error: unknown, table: MovingTable): unknown {
  if (error instanceof pg.DatabaseError) error.message = `Table ${table.label}: ${error.message}`;
  return error;
}

import pg from "pg";
import { Setback } from "../runtime/faults.ts";
import type { MovingTable } from "../table.ts";

/** Of a unique index and of an exclusion constraint. */
export const CONFLICTS = ["23505", "23P01"];

export class Collision extends Setback {}

/** It may pass: the other row can be one that another move's stream is about to change. */
export function asCollision(table: MovingTable, error: unknown): Collision | undefined {
  if (!table.scope?.shared || !(error instanceof pg.DatabaseError) || !CONFLICTS.includes(error.code ?? ""))
    return;
  return new Collision(
    "key-collision",
    `A moving row of ${table.label} collides in ${error.constraint} with another shard's row on the receiving node: ${error.detail}`,
    "Nothing was overwritten. Change one of the two rows on its owner and resume, or cancel.",
  );
}

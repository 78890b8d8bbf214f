import pg from "pg";
import type { MovingTable } from "../table.ts";

/** PostgreSQL's own message often names only a column or a value. The SQLSTATE stays, as it decides about a retry. */
export function namingTable(error: unknown, table: MovingTable): unknown {
  if (error instanceof pg.DatabaseError) error.message = `Table ${table.label}: ${error.message}`;
  return error;
}

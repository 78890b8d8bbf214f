import { type Queryable, rows } from "../sql.ts";
import { catalogQuery } from "./query.ts";

export interface OutlinePart {
  schema: string;
  relation: string;
  part: string;
}

const QUERY = catalogQuery(new URL("outline.sql", import.meta.url));

export function readOutline(
  client: Queryable,
  schemas: string[],
  side: "original" | "copy",
): Promise<OutlinePart[]> {
  return rows(client, QUERY, [schemas, side === "copy"]);
}

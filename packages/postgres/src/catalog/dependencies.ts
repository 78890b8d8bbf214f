import { type Queryable, rows } from "../sql.ts";
import { catalogQuery } from "./query.ts";

export interface Crossing {
  /** `dependent`: something outside needs the schemas. Otherwise they need something outside. */
  kind: "dependent" | "parent" | "sequence" | "relation";
  object: string;
  needs: string;
}

export interface Extension {
  name: string;
  schema: string;
}

export interface Dependencies {
  crossings: Crossing[];
  /** Those that the schemas hold or use. */
  extensions: Extension[];
}

const QUERY = catalogQuery(new URL("dependencies.sql", import.meta.url));

export async function readDependencies(client: Queryable, schemas: string[]): Promise<Dependencies> {
  type Row = Crossing | { kind: "extension"; object: string; needs: string };
  const found = await rows<Row>(client, QUERY, [schemas]);
  return {
    crossings: found.filter((row) => row.kind !== "extension"),
    extensions: found
      .filter((row) => row.kind === "extension")
      .map((row) => ({ name: row.object, schema: row.needs })),
  };
}

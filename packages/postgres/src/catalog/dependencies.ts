import { type Queryable, rows } from "../sql.ts";
import { readAccess, type SchemaGrant } from "./access.ts";
import { catalogQuery } from "./schemas.ts";

/** A dependency between an object in the moving schemas and one outside them. */
export interface Crossing {
  /** `dependent`: something outside needs the schemas. Otherwise they need something outside. */
  kind: "dependent" | "parent" | "sequence" | "relation";
  object: string;
  needs: string;
}

export interface Extension {
  name: string;
  schema: string;
  /** Who may use its schema, if that is not one of the moving ones. */
  usage: SchemaGrant[];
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
  const extensions = found.filter((row) => row.kind === "extension");
  const homes = extensions.map((row) => row.needs).filter((schema) => !schemas.includes(schema));
  const access = homes.length > 0 ? await readAccess(client, homes) : [];
  const usageOf = (home: string) =>
    access.find(({ schema }) => schema === home)?.grants.filter(({ privilege }) => privilege === "USAGE") ??
    [];
  return {
    crossings: found.filter((row) => row.kind !== "extension"),
    extensions: extensions.map((row) => ({ name: row.object, schema: row.needs, usage: usageOf(row.needs) })),
  };
}

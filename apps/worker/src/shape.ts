import {
  type Column,
  ident,
  readFingerprint,
  readTables,
  type SchemaObject,
  type Table,
  tableKey,
} from "@reshard/postgres";
import { Restart } from "./runtime/faults.ts";
import type { Leg } from "./runtime/leg.ts";
import type { NodeLink } from "./runtime/node-link.ts";

/** A table that stores rows, with the names and types by which each node knows it. */
export interface MovingTable extends Table {
  id: string;
  /** For people. */
  label: string;
  /** The columns that are copied and streamed. The taker computes the generated ones. */
  stored: Column[];
  /** Where the key's columns are in `stored`. Null without a key. */
  keyPlaces: number[] | null;
  /** Its rows can travel in binary. */
  binary: boolean;
  onGiver: Placed;
  onTaker: Placed;
}

export interface Placed {
  /** The table's quoted name. */
  name: string;
  /** What a schema of the giver is called on this node. */
  schemaOf(schema: string): string;
}

/** The shards' definition at one fingerprint. When that changes, the attempt ends and the next reads it anew. */
export interface Shape {
  fingerprint: string;
  /** Partitioned ones too. */
  allTables: Table[];
  tables: MovingTable[];
  /** What the taker still lacks after the rows are in. */
  unbuilt: SchemaObject[];
  /** The taker holds indexes and constraints from an earlier attempt. */
  partlyBuilt: boolean;
}

/** While the old copy is only retained, a tombstone has the shard's name. */
export function takerSchemas(leg: Leg): (schema: string) => string {
  const hidden = new Map(leg.shards.map(({ id, schema }) => [schema, leg.names.retired(id)]));
  return (schema) => (leg.kind === "retained" && hidden.get(schema)) || schema;
}

export function movingTables(leg: Leg, tables: Table[]): MovingTable[] {
  const schemaOf = takerSchemas(leg);
  return tables
    .filter((table) => table.leaf)
    .map((table) => {
      const stored = table.columns.filter((column) => !column.generated);
      return {
        ...table,
        id: tableKey(table),
        label: `${table.schema}.${table.name}`,
        stored,
        keyPlaces: table.key?.map(({ name }) => stored.findIndex((column) => column.name === name)) ?? null,
        binary: stored.every((column) => column.portable),
        onGiver: { name: ident(table.schema, table.name), schemaOf: (schema: string) => schema },
        onTaker: { name: ident(schemaOf(table.schema), table.name), schemaOf },
      };
    });
}

export function readShardTables(leg: Leg, node: NodeLink, publication = leg.stream): Promise<Table[]> {
  return node.use((client) => readTables(client, leg.schemas, { publication, fence: leg.names.fence }));
}

export function schemaChanged(): Restart {
  return new Restart("the schema changed");
}

export async function confirmShape(leg: Leg, { fingerprint }: Pick<Shape, "fingerprint">): Promise<void> {
  const now = await leg.giver.use((client) => readFingerprint(client, leg.schemas, leg.stream));
  if (now !== fingerprint) throw schemaChanged();
}

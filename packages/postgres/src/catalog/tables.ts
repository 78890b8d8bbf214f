import { type Queryable, rows } from "../sql.ts";
import { catalogQuery } from "./schemas.ts";

export interface Column {
  name: string;
  /** The type under any domains. */
  type: { schema: string; name: string };
  /** Its binary form means the same on another node. */
  portable: boolean;
  generated: boolean;
  /** No UPDATE can set it, here or in a partitioned table above. */
  alwaysIdentity: boolean;
}

export interface KeyColumn {
  name: string;
  /** The index's own equality, which for an extension's type is not on the search path. */
  operatorSchema: string;
  operator: string;
}

export interface Table {
  oid: number;
  schema: string;
  name: string;
  owner: string;
  /** It stores rows, which a partitioned table does not. */
  leaf: boolean;
  unlogged: boolean;
  /** Without virtual generated columns, which store nothing. */
  columns: Column[];
  hasVirtualColumn: boolean;
  /** A column is or contains an oid, which may name a large object. */
  holdsOid: boolean;
  /** Null if nothing but the whole row identifies a row. */
  key: KeyColumn[] | null;
  keyIsIdentity: boolean;
  replicaIdentity: "d" | "n" | "f" | "i";
  identityIndex: string | null;
  hasOtherUniques: boolean;
  /** The application's triggers and rules that fire even under session_replication_role = replica. */
  replicaHooks: { kind: "trigger" | "rule"; name: string; always: boolean }[];
  /** reshard's triggers by name, and whether each is ENABLE ALWAYS. */
  ownTriggers: Record<string, boolean>;
  /** The top of its partition tree, or itself. */
  root: number;
  hasRules: boolean;
  /** It has the policy that hides the rows which the node does not own. */
  hasOwnPolicy: boolean;
  /** The application's policies that do nothing: row security is off, or on only for reshard, which admits all rows. */
  idlePolicies: string[];
  fenceState: string | null;
  fenceArguments: Buffer | null;
  published: boolean;
  /** Changes when the table is replaced or a column is altered. */
  stamp: string;
  /** Changes whenever the rows may have changed in a way that the stream does not carry. */
  version: string;
}

const QUERY = catalogQuery(new URL("tables.sql", import.meta.url));

export function readTables(
  client: Queryable,
  schemas: string[],
  { publication = "", fence = "" } = {},
): Promise<Table[]> {
  return rows(client, QUERY, [schemas, publication, fence]);
}

/** Without a usable replica identity, publishing a table would make the application's UPDATE and DELETE fail. */
export function needsFullIdentity(table: Table): boolean {
  return table.leaf && !table.keyIsIdentity && table.replicaIdentity !== "f";
}

/** Names a table alike on both nodes, whatever its schema is called there for now. */
export function tableKey(table: { schema: string; name: string }): string {
  return JSON.stringify([table.schema, table.name]);
}

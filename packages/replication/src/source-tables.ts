import {
  type Extension,
  type Fingerprinted,
  readFingerprint,
  type SchemaObject,
  type Table,
} from "@reshard/postgres";
import { schemaChanged } from "./errors.ts";
import type { NodeLink } from "./link/node-link.ts";
import type { MovingTable } from "./table.ts";

/** The tables that a stream carries, with their filters, as they were on the source when read. A layout gives them. */
export interface SourceTables {
  /** What the fingerprint covers by which DDL on the source is noticed. */
  subject: Fingerprinted;
  /** Those whose rows travel, with the partitioned tables above them. */
  allTables: Table[];
  /** The leaves among them. */
  tables: MovingTable[];
  /** Every table is fenced and published. */
  isArmed: boolean;
  /** Fences and publishes those that are not. */
  arm(): Promise<void>;
  /** Null if the target already has tables of its own. */
  builder: TargetBuilder | null;
  /** Called once the target's rows are all of one snapshot, and only the source's WAL is left to apply. */
  copied?(): Promise<void>;
  /** Repairs the fence of the target's copy. If a table lacks its fence, `first` runs before the repair. */
  fenceTarget(first: () => Promise<void>): Promise<void>;
}

/** How the target's tables are made from the source's definition. */
export interface TargetBuilder {
  extensions: Extension[];
  /** The copy's schemas serve the application on the target too, so they are not dropped with the copy. */
  sharesSchemas: boolean;
  /** The copy's schemas have other names on the target, and take their own only between the two `aroundDdl`. */
  hidden: boolean;
  /** The statements that go before and after DDL on the copy, in its transaction. */
  aroundDdl?: [before: string, after: string];
  /** The object as the target is to have it. */
  adapt(object: SchemaObject): SchemaObject;
  /** What is made in one transaction with the object. */
  fenceSql(object: SchemaObject): string;
  /** Runs once the target has all that comes before the rows. */
  defined?(): Promise<void>;
  /** Refuses if dropping a part of the copy could take along something that the stream did not make. */
  confirmDisposable(): Promise<void>;
  /** Drops all that was built. Can be run again. */
  clear(): Promise<void>;
}

/** The source's tables at one fingerprint. When that changes, the attempt ends and the next reads them anew. */
export interface Fingerprint {
  subject: Fingerprinted;
  fingerprint: string;
}

/** The tables once the target is ready for their rows. */
export interface PreparedTables extends SourceTables, Fingerprint {
  /** The indexes, constraints and triggers that the target is to get after the rows. */
  unbuilt: SchemaObject[];
  /** The target holds indexes and constraints from an earlier attempt. */
  partlyBuilt: boolean;
}

/** Restarts the attempt if DDL has changed the tables on `node`. */
export async function confirmSchema(node: NodeLink, { subject, fingerprint }: Fingerprint): Promise<void> {
  if ((await node.use((client) => readFingerprint(client, subject))) !== fingerprint) throw schemaChanged();
}

import type { Column, Table } from "@reshard/postgres";
import type { ErrorCode, Finding, KeyType, RowsLayout, TableRule } from "@reshard/shardmap";
import type { ForeignKey } from "./foreign-keys.ts";

type TableClass =
  | { kind: "keyed"; columns: string[] }
  /** `columns` refer to the columns of the parent's key, in that key's order. */
  | { kind: "via"; columns: string[]; parent: ClassedTable }
  | { kind: "reference" }
  | { kind: "local" };

/** A partition has the class of its tree's root. */
export interface ClassedTable extends Table {
  class: TableClass;
  /** How many foreign keys lie between it and a keyed table. */
  depth: number;
}

export function isSharded(table: ClassedTable): boolean {
  return table.class.kind === "keyed" || table.class.kind === "via";
}

/** Whether other nodes get the table's rows, by a move or from the home. Only a local table's stay. */
export function isTravelling(table: ClassedTable): boolean {
  return table.class.kind !== "local";
}

export function isRoot(table: Table): boolean {
  return table.root === table.oid;
}

export function labelOf(table: { schema: string; name: string }): string {
  return `${table.schema}.${table.name}`;
}

export const isReference = (table: ClassedTable): boolean => table.class.kind === "reference";

export function byOid<T extends Table>(tables: T[] = []): Map<number, T> {
  return new Map(tables.map((table) => [table.oid, table]));
}

/** The columns that decide which shard a table's row is in. */
export function decidingColumns(table: ClassedTable): string[] {
  return "columns" in table.class ? table.class.columns : [];
}

const KEY_TYPE_OF: Record<string, KeyType> = {
  int2: "integer",
  int4: "integer",
  int8: "integer",
  text: "text",
  varchar: "text",
  uuid: "uuid",
  timestamptz: "time",
  timestamp: "time",
  date: "time",
};

export function keyTypeOf({ type, generated }: Column): KeyType | undefined {
  return type.schema === "pg_catalog" && !generated ? KEY_TYPE_OF[type.name] : undefined;
}

/** A fault in the layout's rule for one table. */
class Unfit extends Error {
  readonly finding: Finding;

  constructor(code: ErrorCode, table: Table, fault: string, hint: string) {
    super(`Table ${labelOf(table)} ${fault}.`);
    this.finding = { code, object: labelOf(table), message: this.message, hint };
  }
}

type Rule = TableRule | { kind: "reference" | "local" };

/**
 * Gives each table its class. Those whose rule does not fit are left out, with a finding. `oids` resolves the
 * layout's table names.
 */
export function classify(
  layout: RowsLayout,
  oids: Map<string, number>,
  tables: Table[],
  foreignKeys: ForeignKey[],
): { tables: ClassedTable[]; keyTypes: KeyType[]; findings: Finding[] } {
  const entries: [string, Rule][] = [
    ...Object.entries(layout.tables),
    ...(["reference", "local"] as const).flatMap((kind) =>
      (layout[kind] ?? []).map((name): [string, Rule] => [name, { kind }]),
    ),
  ];
  const rules = Map.groupBy(entries, ([name]) => oids.get(name));
  const tableOf = byOid(tables);
  const keysFrom = Map.groupBy(foreignKeys, (key) => key.child.oid);
  const known = new Map<number, ClassedTable | "under way" | null>();
  const findings: Finding[] = [];

  function resolve(table: Table): ClassedTable | null {
    const seen = known.get(table.oid);
    if (seen === "under way")
      throw new Unfit("via-cycle", table, "follows itself", "End each chain at a keyed table.");
    if (seen !== undefined) return seen;
    known.set(table.oid, "under way");
    let classed: ClassedTable | null = null;
    try {
      const found = classOf(table);
      classed = found && { ...table, class: found, depth: found.kind === "via" ? found.parent.depth + 1 : 0 };
    } catch (error) {
      if (!(error instanceof Unfit)) throw error;
      findings.push(error.finding);
    }
    known.set(table.oid, classed);
    return classed;
  }

  function classOf(table: Table): TableClass | null {
    const [entry, another] = rules.get(table.oid) ?? [];
    const root = tableOf.get(table.root);
    if (!isRoot(table)) {
      if (!entry && root) return resolve(root)?.class ?? null;
      throw new Unfit(
        "partition-listed",
        table,
        "is a partition",
        "List the partitioned table, and only that.",
      );
    }
    if (!entry) {
      const hint = 'Add it to the layout\'s "tables", "reference" or "local". reshard inspect drafts that.';
      throw new Unfit("unclassified-table", table, "has no class in the layout", hint);
    }
    if (another) throw new Unfit("table-listed-twice", table, "is in the layout twice", "Give it one class.");
    const [, rule] = entry;
    if (typeof rule === "string" || Array.isArray(rule)) return keyed(table, [rule].flat());
    if ("kind" in rule) return rule;
    const parent = tableOf.get(oids.get(rule.via) ?? 0);
    if (!parent)
      throw new Unfit(
        "invalid-via",
        table,
        `follows ${rule.via}, which does not exist`,
        "Name it as schema.table.",
      );
    const classed = resolve(parent);
    return classed && via(table, classed, rule.columns, keysFrom.get(table.oid) ?? []);
  }

  const classed = tables.flatMap((table) => resolve(table) ?? []);
  return { tables: classed, keyTypes: commonKeyTypes(classed, findings), findings };
}

function keyed(table: Table, columns: string[]): TableClass {
  for (const name of columns) {
    const column = table.columns.find((candidate) => candidate.name === name);
    if (!column)
      throw new Unfit("unknown-column", table, `has no column ${name}`, "Check the layout's spelling.");
    if (!keyTypeOf(column)) {
      const fault = `has a key column ${name} that is ${column.generated ? "generated" : `of type ${column.type.name}`}`;
      throw new Unfit(
        "unsupported-key",
        table,
        fault,
        "A key is a plain column of an integer type, text, varchar, uuid, timestamptz, timestamp or date.",
      );
    }
  }
  return { kind: "keyed", columns };
}

function via(
  table: Table,
  parent: ClassedTable,
  columns: string[] | undefined,
  keys: ForeignKey[],
): TableClass {
  const unfit = (fault: string, hint: string) =>
    new Unfit("invalid-via", table, `follows ${labelOf(parent)}, ${fault}`, hint);
  if (parent.class.kind === "reference" || parent.class.kind === "local") {
    throw unfit(
      `which is a ${parent.class.kind} table`,
      "Follow a keyed table, or one that follows such a table.",
    );
  }
  const sameSet = (a: string[], b: string[]) => a.length === b.length && a.every((name) => b.includes(name));
  const candidates = keys.filter(
    (key) => key.parent.oid === parent.oid && (!columns || sameSet(key.child.columns, columns)),
  );
  const [key] = candidates;
  if (!key)
    throw unfit("but has no such foreign key to it", "Add the foreign key, or give the table a key column.");
  if (candidates.some((other) => !sameSet(other.child.columns, key.child.columns))) {
    throw unfit("but has several foreign keys to it", 'Choose one with "columns".');
  }
  if (!key.validated) throw unfit("by a foreign key that is NOT VALID", `VALIDATE CONSTRAINT ${key.name}.`);
  // The stream names a parent by its key, so only then does it show when a parent's children change shards.
  const parentKey = parent.key?.map(({ name }) => name) ?? [];
  if (!sameSet(key.parent.columns, parentKey)) {
    throw unfit(
      "by columns other than its primary key",
      "Give the table a key column, or refer to the primary key.",
    );
  }
  const own = parentKey.map((name) => key.child.columns[key.parent.columns.indexOf(name)] as string);
  if (table.columns.some(({ name, generated }) => generated && own.includes(name))) {
    throw unfit("by a generated column", "Give the table a key column.");
  }
  return { kind: "via", columns: own, parent };
}

/**
 * The type of each column of the shard key. One whose type differs between tables counts as text, as keys are hashed
 * as text.
 */
function commonKeyTypes(tables: ClassedTable[], findings: Finding[]): KeyType[] {
  let common: KeyType[] | undefined;
  for (const table of tables.filter(isRoot)) {
    if (table.class.kind !== "keyed") continue;
    const types = table.class.columns.map((name) =>
      keyTypeOf(table.columns.find((c) => c.name === name) as Column),
    );
    if (common && common.length !== types.length) {
      const fault = `has a key of ${types.length} columns, and another table one of ${common.length}`;
      findings.push(new Unfit("key-mismatch", table, fault, "Give every keyed table the same key.").finding);
      continue;
    }
    if (common?.some((type, i) => (type === "time") !== (types[i] === "time"))) {
      const fault = "and another differ in whether their key is a time";
      findings.push(new Unfit("key-mismatch", table, fault, "Give every keyed table the same key.").finding);
      continue;
    }
    common = types.map((type, i) => (type && (!common || common[i] === type) ? type : "text"));
  }
  return common ?? ["text"];
}

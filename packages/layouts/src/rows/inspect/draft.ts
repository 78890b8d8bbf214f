import { ident, type Table } from "@reshard/postgres";
import type { RowsLayout, TableRule } from "@reshard/shardmap";
import { isRoot, labelOf } from "../tables/classes.ts";
import type { ForeignKey } from "../tables/foreign-keys.ts";

export interface Catalog {
  tables: Table[];
  foreignKeys: ForeignKey[];
  /** For each table, its NOT NULL columns. */
  required: Map<number, string[]>;
}

/** A class that the foreign keys did not dictate, so the operator should confirm it. */
interface Guess {
  table: string;
  class: "reference" | "local";
  reason: string;
}

/** The tables in which migration tools record what they have applied to one database. */
const BOOKKEEPING =
  /(^|_)migrations?(_lock|_history)?$|^(flyway_schema_history|databasechangelog(lock)?|alembic_version|ar_internal_metadata|goose_db_version|sequelizemeta|__efmigrationshistory|pgmigrations)$/i;

export function draftLayout(catalog: Catalog, key: string[]): { layout: RowsLayout; guesses: Guess[] } {
  const roots = new Map(catalog.tables.filter(isRoot).map((table) => [table.oid, table]));
  const rootOf = new Map(catalog.tables.map((table) => [table.oid, table.root]));
  const links = catalog.foreignKeys.flatMap((foreignKey): Link[] => {
    const [child, parent] = [foreignKey.child, foreignKey.parent].map(({ oid }) =>
      roots.get(rootOf.get(oid) ?? 0),
    );
    return child && parent ? [{ key: foreignKey, child, parent }] : [];
  });
  const sharded = followKeys(findKeyed([...roots.values()], links, key), links, catalog.required);

  const needed = new Set<Table>(sharded.keys());
  for (const table of needed) for (const link of links) if (link.child === table) needed.add(link.parent);
  const schemas = new Set([...needed].map(({ schema }) => schema));
  const guesses = [...roots.values()]
    .filter((table) => schemas.has(table.schema) && !needed.has(table))
    .map((table) =>
      guess(
        table,
        links.some((link) => link.child === table && sharded.has(link.parent)),
      ),
    );
  const guessed = (kind: Guess["class"]) =>
    guesses.filter((one) => one.class === kind).map(({ table }) => table);

  const rules = [...sharded].map(([table, rule]) => [spell(table), rule] as const);
  const referred = [...needed].filter((table) => !sharded.has(table)).map(spell);
  return {
    layout: {
      kind: "rows",
      tables: Object.fromEntries(rules.sort(([a], [b]) => (a < b ? -1 : 1))),
      reference: [...referred, ...guessed("reference")].sort(),
      local: guessed("local").sort(),
    },
    guesses,
  };
}

/** A foreign key between two partition trees. */
interface Link {
  key: ForeignKey;
  child: Table;
  parent: Table;
}

/** With a dot in a name, the plain spelling could mean two tables. */
function spell(table: Table): string {
  const quote = (name: string) => (name.includes(".") ? ident(name) : name);
  const simple = [table.schema, table.name].every(
    (name) => /^[a-z_][a-z\d_]*$/.test(name) || name.includes("."),
  );
  return simple ? `${quote(table.schema)}.${quote(table.name)}` : labelOf(table);
}

/** The tables that have the key's columns, and those whose columns the key refers to, such as tenants.id. */
function findKeyed(tables: Table[], links: Link[], key: string[]): Map<Table, string[]> {
  const hasKey = (table: Table) => key.every((name) => table.columns.some((column) => column.name === name));
  const keyed = new Map(tables.filter(hasKey).map((table) => [table, key]));
  for (const [table, columns] of keyed) {
    for (const { key: foreignKey, child, parent } of links) {
      if (child !== table || keyed.has(parent)) continue;
      const theirs = columns.flatMap(
        (name) => foreignKey.parent.columns[foreignKey.child.columns.indexOf(name)] ?? [],
      );
      if (theirs.length === columns.length) keyed.set(parent, theirs);
    }
  }
  return keyed;
}

/** A row whose foreign key is NULL has no tenant, so any chain of NOT NULL ones is better than a shorter one. */
const NULLABLE_COST = 1000;

function followKeys(
  keyed: Map<Table, string[]>,
  links: Link[],
  required: Catalog["required"],
): Map<Table, TableRule> {
  const rules = new Map<Table, TableRule>(
    [...keyed].map(([table, columns]) => [table, columns.length === 1 ? (columns[0] as string) : columns]),
  );
  const costs = new Map([...keyed.keys()].map((table) => [table, 0]));
  const usable = links.filter(canFollow);
  const costOf = ({ key, child, parent }: Link) =>
    (costs.get(parent) ?? 0) +
    (key.child.columns.every((name) => required.get(child.oid)?.includes(name)) ? 1 : NULLABLE_COST);
  for (;;) {
    const open = usable.filter(({ child, parent }) => costs.has(parent) && !costs.has(child));
    if (open.length === 0) return rules;
    const best = open.reduce((a, b) => (costOf(b) < costOf(a) ? b : a));
    const { key, child, parent } = best;
    const rivals = links.filter((link) => link.child === child && link.parent === parent);
    rules.set(child, { via: spell(parent), ...(rivals.length > 1 && { columns: key.child.columns }) });
    costs.set(child, costOf(best));
  }
}

function canFollow({ key, child, parent }: Link): boolean {
  const primary = parent.key?.map(({ name }) => name) ?? [];
  return (
    key.validated &&
    key.resets.length === 0 &&
    key.child.oid === child.oid &&
    key.parent.oid === parent.oid &&
    primary.length === key.parent.columns.length &&
    primary.every((name) => key.parent.columns.includes(name)) &&
    !child.columns.some(({ name, generated }) => generated && key.child.columns.includes(name))
  );
}

/**
 * Nothing reports the rows of a local table that a move leaves behind, so a table is local only if it can be nothing
 * else.
 */
function guess(table: Table, refersToSharded: boolean): Guess {
  const local = (reason: string): Guess => ({ table: spell(table), class: "local", reason });
  if (refersToSharded)
    return local("it refers to a sharded table by a foreign key that it cannot follow; give it the key");
  if (table.unlogged) return local("it is unlogged, so its changes cannot be streamed");
  if (BOOKKEEPING.test(table.name)) return local("it looks like a migration tool's record of one database");
  return {
    table: spell(table),
    class: "reference",
    reason: "nothing ties it to a tenant, so every node gets a read-only copy",
  };
}

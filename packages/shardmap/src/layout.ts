import { z } from "zod";
import { ReshardError } from "./error.ts";
import { KEY_TYPES, type KeyType } from "./key.ts";
import { MAX_SHARDS } from "./rules/schema.ts";

const PATTERN = /^(?:[^%]|%%)*%(?:0[1-9]\d?)?d(?:[^%]|%%)*$/;

// PostgreSQL's limit of 63 bytes is left to validateLayout, which can name the shard.
export const nameSchema = z
  .string()
  .min(1)
  .max(255, { abort: true })
  .refine((name) => name.isWellFormed() && !name.includes("\0"), "must be valid Unicode without NUL");

const MAX_TABLES = 10_000;

const schemasLayoutSchema = z
  .strictObject({
    kind: z.literal("schemas"),
    names: z.array(nameSchema).min(1).max(MAX_SHARDS).optional(),
    pattern: nameSchema
      .regex(PATTERN, "must have exactly one %d or %0Nd; write a percent sign as %%")
      .optional(),
  })
  .refine(({ names, pattern }) => !names !== !pattern, 'must have either "names" (a list) or "pattern"');

export const columnsSchema = z.array(nameSchema).min(1).max(32);
const tablesSchema = z.array(nameSchema).max(MAX_TABLES);

/** A table's key column or columns, or its parent table, whose shard its rows share through a foreign key on `columns`. */
const tableRuleSchema = z.union(
  [nameSchema, columnsSchema, z.strictObject({ via: nameSchema, columns: columnsSchema.optional() })],
  { error: 'must be a column, a list of columns, or {"via": "schema.table"} with optional "columns"' },
);
export type TableRule = z.infer<typeof tableRuleSchema>;

export const rowsLayoutSchema = z.strictObject({
  kind: z.literal("rows"),
  tables: z
    .record(nameSchema, tableRuleSchema)
    .refine((tables) => Object.keys(tables).length > 0, "must name at least one table")
    .refine((tables) => Object.keys(tables).length <= MAX_TABLES, `must name at most ${MAX_TABLES} tables`),
  reference: tablesSchema.optional(),
  local: tablesSchema.optional(),
  /** The node on which the reference tables are written. Registration fills it in. */
  home: nameSchema.optional(),
  /** Hide, by row-level security, the rows that a node holds and does not own. */
  policy: z.boolean().optional(),
  /** Registration fills these in, so that routers accept any spelling of an integer or uuid. */
  keyTypes: z.array(z.enum(KEY_TYPES)).min(1).max(32).optional(),
});

export const layoutSchema = z.discriminatedUnion("kind", [schemasLayoutSchema, rowsLayoutSchema]);

/** A layout as a router reads it: a later release may add fields, and classes of tables that it need not know. */
export const lenientLayoutSchema = z.discriminatedUnion("kind", [
  schemasLayoutSchema.strip(),
  rowsLayoutSchema.extend({ tables: z.record(nameSchema, z.custom<TableRule>()) }).strip(),
]);
export type SchemasLayout = z.infer<typeof schemasLayoutSchema>;
export type RowsLayout = z.infer<typeof rowsLayoutSchema>;
export type Layout = z.infer<typeof layoutSchema>;

/** What a layout means for routing and planning. What it does on the nodes is the `Layout` of packages/layouts. */
export interface LayoutTraits {
  /** All of a node's shards lie in the same tables, which the first move to that node makes. */
  sharesTables: boolean;
  /** The nodes compute each row's shard, so a change of the rule may give a key another, and has a generation. */
  nodesApplyRule: boolean;
  /** The node on which tables that belong to no shard are written. */
  home: string | undefined;
  /** Streamed from the home to every other node of the keyspace. */
  referenceTables: string[];
  /** Never copied: each node has its own rows. */
  localTables: string[];
  /** The schema that holds a shard, or null if a shard has none of its own. */
  schemaOf(shard: number): string | null;
  keyTypes: KeyType[] | undefined;
}

export function traitsOf(layout: Layout): LayoutTraits {
  switch (layout.kind) {
    case "schemas":
      return {
        sharesTables: false,
        nodesApplyRule: false,
        home: undefined,
        referenceTables: [],
        localTables: [],
        schemaOf: (shard) => schemaOf(layout, shard),
        keyTypes: undefined,
      };
    case "rows":
      return {
        sharesTables: true,
        nodesApplyRule: true,
        home: layout.home,
        referenceTables: layout.reference ?? [],
        localTables: layout.local ?? [],
        schemaOf: () => null,
        keyTypes: layout.keyTypes,
      };
  }
}

export function keyTypesOf(layout: Layout): KeyType[] | undefined {
  return traitsOf(layout).keyTypes;
}

/** The name of the schema that holds a shard. */
export function schemaOf(layout: SchemasLayout, shard: number): string {
  const name = layout.pattern ? fill(layout.pattern, shard) : layout.names?.[shard];
  if (name !== undefined && Number.isInteger(shard) && shard >= 0 && shard < MAX_SHARDS) return name;
  throw new ReshardError("unknown-shard", `The layout has no shard ${shard}`);
}

function fill(pattern: string, shard: number): string {
  return pattern.replace(/%%|%(\d*)d/g, (match, width: string) =>
    match === "%%" ? "%" : String(shard).padStart(Number(width), "0"),
  );
}

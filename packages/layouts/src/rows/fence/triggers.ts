import type { RowsKeyspace } from "@reshard/node";
import { ident, literal } from "@reshard/postgres";
import { type RowValues, rowAt } from "@reshard/replication";
import { type ClassedTable, decidingColumns, isRoot, isSharded, labelOf } from "../tables/classes.ts";
import { keyText, partText } from "../tables/expressions.ts";
import { digest } from "../tables/rule.ts";
import type { Sharding } from "../tables/sharding.ts";

const ROW_TRIGGERS = ["reshard_insert", "reshard_update", "reshard_delete"] as const;
const TRUNCATE_TRIGGER = "reshard_truncate";
const REFERENCE_TRIGGER = "reshard_reference";
export const FENCE_TRIGGERS = [...ROW_TRIGGERS, TRUNCATE_TRIGGER, REFERENCE_TRIGGER];

/** `reshard.is_mover`, spelt out, as a trigger's WHEN is compiled anew for every statement. */
const NOT_MOVER = `(current_setting('session_replication_role') <> 'replica'
  or current_setting('reshard.mover', true) is distinct from 'on')`;

/** The start of the names of a keyspace's own functions. */
export function lookupPrefix(keyspace: string): string {
  return `keyspace_${digest(keyspace)}_`;
}

/** The function that `reshard.compile_fences` writes. It takes a keyed row's old and new key as text. */
export function fenceFunction(keyspace: string): string {
  return `${lookupPrefix(keyspace)}fence`;
}

/** The fence must see the latest parent rows, so its lookup is volatile. A policy must see its statement's snapshot. */
type Volatility = "volatile" | "stable";

function lookupName(keyspace: RowsKeyspace, table: ClassedTable, volatility: Volatility): string {
  return ident("reshard", `${lookupPrefix(keyspace.name)}${digest(labelOf(table))}_${volatility}`);
}

/**
 * The functions that find a via row's key, as WHEN may hold no subquery: the volatile one puts it through
 * the fence and answers as `reshard.pass` does, the stable one gives its shard. They run with
 * reshard's rights, so they take text: a value of the caller's own type could bring its code along in a cast.
 */
export function lookupsSql({ keyspace, tables }: Sharding): string {
  return tables
    .filter((table) => table.class.kind === "via" && isRoot(table))
    .flatMap((table) => {
      const field: RowValues = (name) => {
        const { schema = "", name: type = "" } =
          table.columns.find((column) => column.name === name)?.type ?? {};
        return `($1[${decidingColumns(table).indexOf(name) + 1}])::${ident(schema, type)}`;
      };
      const [space, key] = [literal(keyspace.name), keyText(table, field)];
      const bodies = {
        volatile: `boolean language plpgsql as ${literal(`declare found_key text; begin found_key := ${key};
          return case when found_key is null then reshard.pass(${space}, null, null)
            else ${ident("reshard", fenceFunction(keyspace.name))}(found_key, found_key) end; end`)}`,
        stable: `integer language plpgsql as ${literal(`begin return reshard.shard_of(${space}, ${key}); end`)}`,
      };
      return (["volatile", "stable"] as const).map((volatility) => {
        const name = `${lookupName(keyspace, table, volatility)}(text[])`;
        return `create or replace function ${name} returns ${bodies[volatility]} ${volatility} security definer
            set search_path = pg_catalog, pg_temp set row_security = off;
          grant execute on function ${name} to public;`;
      });
    })
    .join("\n");
}

function lookup(keyspace: RowsKeyspace, table: ClassedTable, row: RowValues, volatility: Volatility): string {
  return `${lookupName(keyspace, table, volatility)}(array[${decidingColumns(table).map((column) => `${row(column)}::text`)}])`;
}

/** The SQL for a row's shard in a policy. It names no rule, so a change of the rule need not lock the table. */
export function shardOfRow(keyspace: RowsKeyspace, table: ClassedTable, row: RowValues): string {
  if (table.class.kind === "via") return lookup(keyspace, table, row, "stable");
  return `reshard.shard_of(${literal(keyspace.name)}, ${keyText(table, row)})`;
}

/** The triggers that a table must have on a node. */
function triggersOf({ layout }: RowsKeyspace, node: string, table: ClassedTable): string[] {
  if (isSharded(table)) return [...ROW_TRIGGERS, TRUNCATE_TRIGGER];
  return table.class.kind === "reference" && node !== layout.home ? [REFERENCE_TRIGGER] : [];
}

export function isFenced(keyspace: RowsKeyspace, node: string, table: ClassedTable): boolean {
  const wanted = triggersOf(keyspace, node, table);
  return FENCE_TRIGGERS.every((name) => table.ownTriggers[name] === (wanted.includes(name) || undefined));
}

/**
 * Gives a table exactly the triggers of its class. A partition inherits its root's row triggers, so the root goes
 * first.
 */
export function rowsFenceSql(keyspace: RowsKeyspace, node: string, table: ClassedTable): string {
  const name = ident(table.schema, table.name);
  const wanted = triggersOf(keyspace, node, table);
  const inherited = (trigger: string) => !isRoot(table) && ROW_TRIGGERS.some((own) => own === trigger);
  const made = wanted.filter((trigger) => !inherited(trigger));
  const enabled = wanted.filter((trigger) => !inherited(trigger) || trigger in table.ownTriggers);
  return [
    ...FENCE_TRIGGERS.filter((trigger) => trigger in table.ownTriggers && !inherited(trigger)).map(
      (trigger) => `drop trigger ${trigger} on ${name};`,
    ),
    ...made.map((trigger) => createTriggerSql(keyspace, table, trigger)),
    ...enabled.map((trigger) => `alter table ${name} enable always trigger ${trigger};`),
  ].join("\n");
}

/** Fences a reference table, or on the home disables its fence. Dropping the trigger would block readers too. */
export function referenceFenceSql(keyspace: RowsKeyspace, node: string, table: ClassedTable): string {
  const alter = `alter table only ${ident(table.schema, table.name)}`;
  if (node !== keyspace.layout.home)
    return `${createTriggerSql(keyspace, table, REFERENCE_TRIGGER)} ${alter} enable always trigger ${REFERENCE_TRIGGER};`;
  return REFERENCE_TRIGGER in table.ownTriggers ? `${alter} disable trigger ${REFERENCE_TRIGGER};` : "";
}

function createTriggerSql(keyspace: RowsKeyspace, table: ClassedTable, trigger: string): string {
  const [name, space] = [ident(table.schema, table.name), literal(keyspace.name)];
  if (trigger === TRUNCATE_TRIGGER) {
    return `create trigger ${trigger} before truncate on ${name} execute function reshard.fence_truncate(${space});`;
  }
  if (trigger === REFERENCE_TRIGGER) {
    return `create or replace trigger ${trigger} before insert or update or delete or truncate on ${name}
      execute function reshard.fence_reference(${space}, ${literal(keyspace.layout.home ?? "")});`;
  }
  const event = trigger.slice("reshard_".length) as RowEvent;
  if (table.class.kind === "keyed") {
    return `create trigger ${trigger} after ${event} on ${name} for each row when (${keyedCondition(keyspace, table, event)})
      execute function reshard.pass_again('false');`;
  }
  const pass = (alias: string) => lookup(keyspace, table, rowAt(alias), "volatile");
  const text = (alias: string) =>
    decidingColumns(table).map((column) => `${rowAt(alias)(column)}::text collate "C"`);
  // An old row whose parent is gone needs no second check: this transaction deleted the parent, which passed the fence.
  const when = {
    insert: pass("new"),
    delete: `${pass("old")} is null`,
    update: `case when (${text("old")}) is not distinct from (${text("new")}) then ${pass("old")} is null
       else (${pass("old")} is not null) = ${pass("new")} end`,
  }[event];
  const deferred = event !== "delete";
  return `create ${deferred ? "constraint" : ""} trigger ${trigger} after ${event} on ${name}
    ${deferred ? "initially deferred" : ""} for each row when (${NOT_MOVER} and (${when}))
    execute function reshard.pass_again(${literal(pass("($1)"))});`;
}

type RowEvent = "insert" | "update" | "delete";

/**
 * The trigger's WHEN. Each of its parts slows every statement, so only inserts, which a copy makes in bulk, test for
 * reshard's own session first.
 */
function keyedCondition(keyspace: RowsKeyspace, table: ClassedTable, event: RowEvent): string {
  const [only, another] = decidingColumns(table);
  const text = (alias: string) =>
    another ? keyText(table, rowAt(alias)) : partText(table, rowAt(alias), only ?? "");
  const call = `${ident("reshard", fenceFunction(keyspace.name))}(${text(event === "insert" ? "new" : "old")}, ${text(event === "delete" ? "old" : "new")})`;
  return event === "insert" ? `${NOT_MOVER} and ${call}` : call;
}

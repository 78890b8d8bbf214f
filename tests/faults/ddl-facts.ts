/** Something about a schema that one statement makes true, and another false. Names are without the schema. */
export interface Fact {
  name: string;
  make: string;
  unmake: string;
  /** A condition that says whether it is true, given the schema as `:schema`. */
  probe: string;
  /** In shared tables a new table needs a class in the layout, and reshard bounds the sequences. */
  onlyInSchemas?: boolean;
}

const relation = (name: string) => `to_regclass(':schema.${name}') is not null`;

const object = (kind: string, name: string, definition: string): Fact => ({
  name: `${kind} ${name}`,
  make: `create ${kind} ${name} ${definition}`,
  unmake: `drop ${kind} ${name}`,
  probe: relation(name),
});

const grant = (privilege: string, kind: string, name: string): Fact => ({
  name: `${privilege} on ${name}`,
  make: `grant ${privilege} on ${kind} ${name} to auditor`,
  unmake: `revoke ${privilege} on ${kind} ${name} from auditor`,
  probe: `has_${kind}_privilege('auditor', ':schema.${name}', '${privilege}')`,
});

const comment = (kind: string, name: string, lookUp: string): Fact => ({
  name: `comment on ${name}`,
  make: `comment on ${kind} ${name} is 'for the auditor'`,
  unmake: `comment on ${kind} ${name} is null`,
  probe: `${lookUp} is not null`,
});

/** What the facts build on. The functions' and types' privileges are taken from PUBLIC, so that a grant shows. */
export const FIXTURES = `
  create type mood as enum ('calm');
  create domain cents as bigint;
  create view balances as select id, balance from accounts;
  create function fee() returns integer language sql as 'select 1';
  revoke all on function fee() from public;
  revoke all on type mood from public;
  grant select on accounts, balances to auditor;
  grant usage on sequence appends_id_seq to auditor;
  grant execute on function fee() to auditor;
  create view debtors as select id from accounts where balance < 0`;

/** No fact depends on another, so any statement is valid whatever the others have done. */
export const FACTS: Fact[] = [
  grant("select", "table", "accounts"),
  grant("update", "table", "accounts"),
  grant("select", "table", "balances"),
  grant("usage", "sequence", "appends_id_seq"),
  grant("execute", "function", "fee()"),
  grant("usage", "type", "mood"),
  object("view", "debtors", "as select id from accounts where balance < 0"),
  object("view", "constants", "as select 1 as one"),
  object("index", "by_balance", "on accounts (balance)"),
  { ...object("table", "notes", "(id integer primary key)"), onlyInSchemas: true },
  { ...object("sequence", "tickets", ""), onlyInSchemas: true },
  {
    name: "bound of appends_id_seq",
    make: "alter sequence appends_id_seq maxvalue 1000000000000",
    unmake: "alter sequence appends_id_seq no maxvalue",
    probe: "(select seqmax = 1e12 from pg_sequence where seqrelid = ':schema.appends_id_seq'::regclass)",
    onlyInSchemas: true,
  },
  {
    name: "column memo",
    make: "alter table accounts add memo text",
    unmake: "alter table accounts drop memo",
    probe:
      "exists (select from pg_attribute where attrelid = ':schema.accounts'::regclass and attname = 'memo')",
  },
  comment("view", "balances", "obj_description(':schema.balances'::regclass, 'pg_class')"),
  comment("column", "accounts.balance", "col_description(':schema.accounts'::regclass, 2)"),
  comment("function", "fee()", "obj_description(':schema.fee()'::regprocedure, 'pg_proc')"),
  comment("type", "mood", "obj_description(':schema.mood'::regtype, 'pg_type')"),
  comment("index", "accounts_pkey", "obj_description(':schema.accounts_pkey'::regclass, 'pg_class')"),
  {
    name: "references on accounts.balance",
    make: "grant references (balance) on accounts to auditor",
    unmake: "revoke references (balance) on accounts from auditor",
    probe: "has_column_privilege('auditor', ':schema.accounts', 'balance', 'references')",
  },
  {
    name: "default of balances.balance",
    make: "alter view balances alter balance set default 0",
    unmake: "alter view balances alter balance drop default",
    probe: "exists (select from pg_attrdef where adrelid = ':schema.balances'::regclass)",
  },
  {
    name: "rule on balances",
    make: "create rule keep as on delete to balances do instead nothing",
    unmake: "drop rule keep on balances",
    probe:
      "exists (select from pg_rewrite where ev_class = ':schema.balances'::regclass and rulename = 'keep')",
  },
  {
    name: "check on cents",
    make: "alter domain cents add constraint positive check (value > 0)",
    unmake: "alter domain cents drop constraint positive",
    probe: "exists (select from pg_constraint where contypid = ':schema.cents'::regtype)",
  },
  {
    name: "type colour",
    make: "create type colour as enum ('red')",
    unmake: "drop type colour",
    probe: "to_regtype(':schema.colour') is not null",
  },
  {
    name: "function tax()",
    make: "create function tax() returns integer language sql as 'select 2'",
    unmake: "drop function tax()",
    probe: "to_regprocedure(':schema.tax()') is not null",
  },
  {
    name: "fee() of 2",
    make: "create or replace function fee() returns integer language sql as 'select 2'",
    unmake: "create or replace function fee() returns integer language sql as 'select 1'",
    probe: ":schema.fee() = 2",
  },
  {
    name: "label glad",
    make: "alter type mood add value 'glad'",
    // A label cannot be dropped.
    unmake: `do $$ begin
      execute format('alter type mood rename value ''glad'' to %L', 'was ' || clock_timestamp());
    end $$`,
    probe: "'glad' = any(enum_range(null:::schema.mood)::text[])",
  },
];

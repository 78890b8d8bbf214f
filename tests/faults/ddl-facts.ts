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

/** What the facts build on. The functions' and types' privileges are taken from PUBLIC, so that a grant shows. */
export const FIXTURES = `
  create type mood as enum ('calm');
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
  {
    name: "comment on balances",
    make: "comment on view balances is 'for the auditor'",
    unmake: "comment on view balances is null",
    probe: "obj_description(':schema.balances'::regclass, 'pg_class') is not null",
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

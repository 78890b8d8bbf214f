import {
  createDatabase,
  hasPostgres,
  QUIET,
  sharedNodes,
  startFleet,
  startPostgres,
  startProxy,
} from "@reshard/testkit";
import { expect, test } from "vitest";
import type { Case } from "../support/cases.ts";
import { rowsOf } from "../support/judge.ts";
import { runIn } from "../support/shard.ts";
import { TABLE_CASES } from "../support/table-cases.ts";
import { TEXT_ONLY_CASES, VALUE_CASES, VALUE_EXTENSIONS } from "../support/value-cases.ts";
import { createApp, expectSoon, expectUnrepaired, tenantsOf } from "./stage.ts";

const [MOVING, OTHER] = tenantsOf();

/** A move refuses triggers that are enabled ALWAYS, and a table that exists checks every row that it is given. */
const fitting = (serving: boolean) =>
  TABLE_CASES.filter(({ name }) => !name.includes("ALWAYS") && !(serving && name.includes("NOT VALID")));

/** Gives every table a last column that puts its rows in the moving shard: in turn a key, and a foreign key. */
const tenanted = (turn: number) => `
  create table tenants (tenant integer primary key); insert into tenants values (${MOVING}), (${OTHER});
  do $$ declare t record; begin
    for t in select oid::regclass as name, row_number() over (order by relname) % 2 = ${turn} and (relkind = 'p' or not relhassubclass) as via
      from pg_class c where relnamespace = current_schema()::regnamespace and relkind in ('r', 'p') and relname <> 'tenants'
        and not exists (select from pg_inherits where inhrelid = c.oid)
    loop
      execute format('alter table %s add %s default ${MOVING}', t.name, case when t.via then 'owner integer references tenants' else 'tenant bigint' end);
    end loop;
  end $$`;

/** Copy, refresh, stream, reverse stream and rollback must each leave the rows of a twin that never moves. */
async function expectExactJourney(
  cases: Case[],
  { serving, from = sharedNodes()[0], to = sharedNodes()[1] },
) {
  await using proxy = await startProxy(to);
  await using fleet = await startFleet({ nodes: [from] });
  const [source, target] = [
    fleet.node("pg1"),
    await fleet.addNode({ server: to, rewriteUrl: proxy.rewriteUrl }),
  ];
  await using twin = await createDatabase(from);
  const extensions = VALUE_EXTENSIONS.map((name) => `create extension ${name} schema extensions;`).join("");
  for (const node of [source, twin]) await node.query(`create schema extensions; ${extensions}`);
  const ddl = `${cases.map(({ setup }) => setup).join(";\n")}; ${tenanted(Number(serving))}`;
  const app = await createApp(fleet, ddl, async (schema) => {
    const found = await source.query(
      `select relname, attname from pg_class c join pg_attribute on attrelid = c.oid and attname in ('tenant', 'owner')
       where relnamespace = $1::regnamespace and relkind in ('r', 'p') and not relispartition`,
      [schema],
    );
    const rule = (column) => (column === "owner" ? { via: "tenants" } : column);
    return { tables: Object.fromEntries(found.map(({ relname, attname }) => [relname, rule(attname)])) };
  });
  await runIn(twin, app.name, `create schema ${app.name}; ${ddl}`);
  const options = { acknowledge: ["deferrable-unique"], maxPauseMs: 5000 };
  if (serving) await app.move([1], "pg2", options);

  let round = 0;
  const change = (owner) => {
    round++;
    return Promise.all(
      [owner, twin].map((node) => app.run(node, ...cases.flatMap(({ changes }) => changes(round)))),
    );
  };
  const rows = async (node) => ({ ...(await rowsOf(node, app.name)), tenants: [] });
  const expectExact = async (stage, node) => {
    await expectSoon(() => rows(node), await rows(twin), stage);
    await expectUnrepaired(move, stage);
    expect(await move.events("schema-changed", "slot-lost"), stage).toEqual([]);
  };

  await change(source);
  const held = proxy.on(`copy "${app.name}"."toast_unique"`, {
    before: async () => (await starting).ask("pause", "paused"),
  });
  const starting = app.start([0], "pg2", options);
  const move = await starting;
  await Promise.race([held, move.reach("ready")]);
  expect(await move.read()).toMatchObject({ state: "paused", phase: "copy" });
  await change(source);
  await move.ask("resume", "ready");
  await expectExact("refresh", target);
  await change(source);
  await expectExact("stream", target);
  await move.reach("ready");
  await move.ask("cutover", "switched");
  await change(target);
  await expectExact("reverse stream", source);
  await change(target);
  await move.ask("rollback", "rolled-back");
  await change(source);
  await expectExact("rollback", source);

  const left = Object.entries(await app.rows(target)).filter(([, found]) => found.length > 0);
  expect(left).toEqual(serving ? [["tenants", [`(${OTHER})`]]] : []);
}

test("awkward values and tables stay exact on their way to a node that serves other shards", () =>
  expectExactJourney([...VALUE_CASES, ...fitting(true)], { serving: true }));

test.skipIf(!(await hasPostgres(15)) || !(await hasPostgres(18)))(
  "awkward values and tables stay exact as text, from PostgreSQL 15 to an empty node of 18",
  async () => {
    await using from = await startPostgres({ major: 15, settings: QUIET });
    await using to = await startPostgres({ major: 18, settings: QUIET });
    await expectExactJourney(
      [
        ...VALUE_CASES.filter(({ name }) => /TOAST|citext|numeric|float8|json/.test(name)),
        ...TEXT_ONLY_CASES,
        ...fitting(false),
      ],
      {
        serving: false,
        from,
        to,
      },
    );
  },
);

import pg from "pg";
import { expect, test } from "vitest";
import { INSERT, QUOTED, useNodes } from "../../test/rig.ts";

const { nodes, start, rows } = useNodes();

/** A router with one connection, which the test can look at. */
async function startOne() {
  const seen = { client: undefined };
  const { router } = await start({ connection: { max: 1, onConnect: (client) => (seen.client = client) } });
  await router.query(1, "select");
  return { router, client: seen.client };
}

test.each([
  [
    "select 1 as a, $1::jsonb as b, $2::timestamptz as c, $3::bytea as d",
    [{ x: 1 }, new Date(0), Buffer.from("x")],
  ],
  ["select 1 as a where false"],
  [{ text: "select $1::int, 2", values: [1], rowMode: "array" }],
  ["show server_version"],
])("gives the same result as pg for %j", async (sql, values = undefined) => {
  const { router } = await start();
  const shape = ({ command, rowCount, rows, fields }) => ({ command, rowCount, rows, fields });
  const direct = await nodes.a.connect();
  expect(shape(await router.query(1, sql, values))).toEqual(shape(await direct.query(sql, values)));
});

test("uses the pool's type parsers", async () => {
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, BigInt);
  const { router } = await start({ connection: { types } });
  expect((await router.query(1, "select 5::int8 as n")).rows).toEqual([{ n: 5n }]);
});

test("a query takes one round trip, and a transaction two more than its statements", async () => {
  const { router, client } = await startOne();
  let trips = 0;
  client.connection.on("readyForQuery", () => trips++);
  expect(await router.query(1, "insert into items values ($1)", [1])).toMatchObject({
    command: "INSERT",
    rowCount: 1,
  });
  expect(trips).toBe(1);
  await router.transaction(1, (lent) => lent.query(INSERT));
  expect(trips).toBe(4);
});

test("leaves no state in the session but its own prepared statement", async () => {
  const { router, client } = await startOne();
  const state = `select current_setting('search_path') as path, now() = statement_timestamp() as fresh,
    (select count(*) from pg_prepared_statements where name <> 'reshard_enter') as prepared`;
  const before = await client.query(state);
  await router.query(1, { name: "named", text: INSERT });
  await router.query(1, "begin");
  await router.transaction(1, (lent) => lent.query(INSERT));
  await expect(router.query(1, "select 1/0")).rejects.toMatchObject({ code: "22012" });
  expect((await client.query(state)).rows).toEqual(before.rows);
});

test("goes on, and writes once, when its prepared statement is taken away", async () => {
  const { router, client } = await startOne();
  const { rows: prepared } = await router.query(1, "select name from pg_prepared_statements");
  expect(prepared).toEqual([{ name: "reshard_enter" }]);
  await client.query("discard all");
  await router.query(1, INSERT);
  expect(await rows()).toEqual({ a: [1], b: [] });
});

test("a prepared SELECT outlives migrations of its result and its parameters", async () => {
  const { router, client } = await startOne();
  const find = async (id) => (await router.query(1, "select * from items where id = $1", [id])).rows;
  const prepared = async () =>
    (await client.query("select from pg_prepared_statements where statement like '%items%'")).rowCount;
  await router.query(1, INSERT);
  expect([await find(1), await find(2), await prepared()]).toEqual([[{ id: 1 }], [], 1]);
  await nodes.a.query(`alter table ${QUOTED}.items add note text`);
  expect([await find(1), await find(1)]).toEqual([[{ id: 1, note: null }], [{ id: 1, note: null }]]);
  await nodes.a.query(`alter table ${QUOTED}.items alter id type bigint`);
  expect([await find(2 ** 40), await find(2 ** 40), await prepared()]).toEqual([[], [], 1]);
  await expect(find("x")).rejects.toMatchObject({ code: "22P02" });
});

test.each([
  ["real", "double precision", "0.1"],
  ["date", "timestamp", "2020-01-01 12:00"],
  ["timestamp", "timestamptz", "2020-01-01 12:00+05:45"],
  ["char(3)", "text", "a "],
])("a parameter is not read as a %s once its column is a %s", async (before, after, value) => {
  const { router } = await startOne();
  const find = async () => (await router.query(1, "select id from items where v = $1", [value])).rows;
  await nodes.a.query(`alter table ${QUOTED}.items add v ${before}`);
  expect([await find(), await find()]).toEqual([[], []]);
  await nodes.a.query(`alter table ${QUOTED}.items alter v type ${after};
    insert into ${QUOTED}.items values (1, '${value}')`);
  expect(await find()).toEqual([{ id: 1 }]);
});

test.each([
  [true, "$1::int", 3],
  [true, "$1::text", 1],
  ["all", "$1::text", 3],
])(
  "with prepare: %s, three reads of %s use its prepared statement %i times",
  async (prepare, value, uses) => {
    const { router } = await start({ prepare, connection: { max: 1 } });
    await router.query(1, "select");
    await router.query(1, "select");
    for (const n of [1, 2, 3]) expect((await router.query(1, `select ${value}`, [n])).rowCount).toBe(1);
    const sql =
      "select (generic_plans + custom_plans)::int as uses from pg_prepared_statements where name <> 'reshard_enter'";
    expect((await router.query(1, sql)).rows).toEqual([{ uses }]);
  },
);

test("prepares a bounded number of statements, and none if told not to", async () => {
  const count = "select count(*)::int from pg_prepared_statements where name <> 'reshard_enter'";
  for (const [prepare, most] of [
    [true, 256],
    [false, 0],
  ]) {
    const { router } = await start({ prepare, connection: { max: 1 } });
    for (let n = 0; n < 300; n++) await router.query(1, `select $1::int + ${n}`, [1]);
    expect((await router.query(1, count)).rows[0].count).toBeLessThanOrEqual(most);
  }
});

test.each(["owned = false", "generation = 2"])(
  "the prepared check refuses a read once %s",
  async (change) => {
    const { router } = await start({
      observer: { onRetry: () => refused.resolve("refused") },
    });
    const refused = Promise.withResolvers();
    for (const _ of [1, 2]) await router.query(1, "select");
    await nodes.a.query(`update reshard.ownership set ${change}`);
    const read = router.query(1, "select");
    const outcome = await Promise.race([read, refused.promise]);
    await nodes.a.query("update reshard.ownership set owned = true, generation = 1");
    await read;
    expect(outcome).toBe("refused");
  },
);

test("a write holds the gate while it runs, and a read does not", async () => {
  await nodes.a.query("insert into reshard.copies values ('app', 0, gen_random_uuid(), 7, 'shard')");
  const { router } = await start();
  const held = "select count(*)::int from pg_locks where locktype = 'advisory' and pid = pg_backend_pid()";
  expect((await router.query(1, held)).rows).toEqual([{ count: 0 }]);
  await router.query(1, `insert into items ${held}`);
  await router.transaction(1, (client) => client.query(`insert into items ${held}`));
  expect(await rows()).toEqual({ a: [1, 1], b: [] });
});

test("a value that cannot be sent or parsed fails as in pg, and nothing is run again", async () => {
  const { router } = await startOne();
  const fail = () => {
    throw new Error("mine");
  };
  await expect(router.query(1, "insert into items values ($1)", [{ toPostgres: fail }])).rejects.toThrow(
    /^mine$/,
  );
  const unreadable = { text: `${INSERT} returning id`, types: { getTypeParser: () => fail } };
  await expect(router.query(1, unreadable)).rejects.toThrow(/^mine$/);
  await expect(router.query(1, "select $1::int", [1, 2])).rejects.toMatchObject({ code: "08P01" });
  expect(await rows()).toEqual({ a: [1], b: [] });
});

test("a procedure cannot commit a part of its work", async () => {
  await nodes.a.query(`create procedure ${QUOTED}.p() language plpgsql as
    'begin ${INSERT}; commit; raise serialization_failure; end'`);
  const { router } = await start();
  await expect(router.query(1, "/* /* */ select */ call p()")).rejects.toMatchObject({ code: "2D000" });
  expect(await rows()).toEqual({ a: [], b: [] });
});

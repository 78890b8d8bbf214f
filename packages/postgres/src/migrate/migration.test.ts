import { expect, test } from "vitest";
import { readMigrations } from "./migration.ts";

const read = async (sql) => (await readMigrations([{ name: "m.sql", sql }]))[0];
const texts = ({ steps }) => steps.map((step) => step.map(({ sql }) => sql));

test("numbers in names count as numbers", async () => {
  const names = ["9_x.sql", "10_x.sql", "V1__a.sql", "V1.9__a.sql", "V1.10__a.sql"];
  const migrations = await readMigrations(names.toReversed().map((name) => ({ name, sql: "select" })));
  expect(migrations.map(({ name }) => name)).toEqual(names);
});

test("statements end where PostgreSQL ends them", async () => {
  const together = [
    "select 'é😀;', $x$;$x$, E'\\';'",
    "create function f() returns int begin atomic select 1; select 2; end",
    "select '\n\\restrict abc\n'",
  ];
  const alone = "create index concurrently on t (n)";
  const migration = await read(
    `-- 😀;\n\\restrict k3y\n${together.join(";\n")};\n${alone};\n\\unrestrict k3y\n`,
  );
  expect(texts(migration)).toEqual([together, [alone]]);
  expect(migration.steps[1][0].line).toBe(8);
});

test("a byte order mark and line ends leave the checksum alone, and an edit does not", async () => {
  const { checksum } = await read("select 1;\nselect 2;\n");
  expect((await read("\uFEFFselect 1;\r\nselect 2;")).checksum).toBe(checksum);
  expect((await read("select 1;\nselect 3;\n")).checksum).not.toBe(checksum);
});

test.each([
  ["select 1;\ncommit;\nselect 2", /line 2: commit would part/],
  ["begin; select 1; commit; begin; select 2; commit", /commit would part/],
  ["begin; select 1; rollback", /begin would part/],
  ["select 1;\n\\i other.sql", /line 2: \\i is a command of psql/],
  ["copy t from stdin;\n1\ta\n\\.\n", /COPY cannot read from STDIN/],
  ["select 1;\n\nselct 2", /line 3: syntax error/],
  ["", /no statement/],
  ["-- later", /no statement/],
  ["s\0e\0", /not UTF-8/],
  ["discard all", /no change to a shard/],
])("%j is refused with its cause", async (sql, message) => {
  await expect(read(sql)).rejects.toMatchObject({
    code: "invalid-migration",
    message: expect.stringMatching(message),
  });
});

test("nesting past the parser's depth is refused, and the parser goes on working", async () => {
  await expect(read(`select ${"(".repeat(50_000)}1${")".repeat(50_000)}`)).rejects.toMatchObject({
    code: "invalid-migration",
  });
  expect(texts(await read("select 1"))).toEqual([["select 1"]]);
});

import { describe, expect, test } from "vitest";
import { readMigrations } from "./migration.ts";

const UP = "create table t ()";
const DOWN = "drop table t";

const read = async (sql, name = "1_t.sql") => (await readMigrations([{ name, sql }]))[0];
const statements = ({ steps }) => steps.flat().map(({ sql }) => sql.trim());

/** The ways in which people and their editors save one file. */
const VARIANTS = [
  (text) => text,
  (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`,
  (text) => text.replaceAll("\n", "\r"),
  (text) => text.replace(/^(--|#).*/gm, (line) => line.toUpperCase()),
  (text) => text.replace(/^(--|#).*/gm, (line) => `\t${line.toLowerCase().replaceAll(" ", " \t")}  `),
  (text) => text.replace(/^(-+) /gm, "$1"),
  (text) => text.replace(/^--.*/gm, (line) => line.replaceAll(" ", "\u00a0")),
];

describe("a file with both directions", () => {
  test.each([
    ["node-pg-migrate", "-- Up Migration", "-- Down Migration"],
    ["node-pg-migrate, with no up marker", "", "-- Down Migration"],
    ["node-pg-migrate, with remarks", "---- Up Migration: adds t", "---- Down Migration: drops t"],
    ["tern", "", "---- create above / drop below ----"],
    ["goose", "-- +goose Up\n-- +goose StatementBegin", "-- +goose StatementEnd\n-- +goose Down"],
    ["sql-migrate", "-- +migrate Up", "-- +migrate Down notransaction"],
    ["micrate", "-- +micrate Up", "-- +micrate Down"],
    ["dbmate", "-- migrate:up", "-- migrate:down transaction:false"],
    ["MyBatis", "-- // create t", "-- //@UNDO\n-- SQL to undo the change goes here."],
    ["dbdeploy", "--//", "--//@UNDO"],
    ["Play", "-- !Ups", "-- !Downs"],
    ["Play, with hashes", "# t's schema\n# --- !Ups", "# --- !Downs"],
    ["Mojo::Pg", "-- 1 up", "-- 1 down"],
    ["Atlas", "-- atlas:txtar\n-- migration.sql --", "-- down.sql --"],
    ["rambler", "-- rambler up", "-- rambler down"],
    ["a pair with full stops", "-- Up.", "-- Down."],
    ["shmig", "-- ====  UP  ====", "-- ==== DOWN ===="],
    ["a pair of block comments", "/* Up */", "/* Down */"],
  ])("of %s runs only its up part, however it is saved", async (_, up, down) => {
    for (const save of VARIANTS) {
      const sql = save(`${up}\n${UP};\n\n${down}\n${DOWN};\n`);
      expect(statements(await read(sql)), JSON.stringify(sql)).toEqual([UP]);
    }
  });

  test.each([
    `-- Down Migration\n${DOWN};\n-- Up Migration\n${UP};`,
    `${UP}\n-- Down Migration\n${DOWN}`,
    `${UP}; -- +goose Down\n${DOWN}`,
    `${UP};\n-- migrate:down\nThis can't be undone.`,
    `${UP};\n-- migrate:down\n-- up\n${DOWN};`,
    `-- +goose Up\nbegin;\n-- rollback\n${UP};\ncommit;\n-- +goose Down\nbegin; ${DOWN}; commit;`,
    `/* it's /* nested */ $$ */ ${UP}; -- don't\n-- +goose Down\n${DOWN};`,
    `--liquibase formatted sql\n--changeset a:1\n${UP};\n--rollback ${DOWN};\n/* liquibase rollback\n${DOWN};\n*/`,
    `--liquibase formatted sql\n--changeset a:0\n--rollback\n--changeset a:1\n${UP};`,
    `-- Rollback:\n--   ${DOWN};\n\n${UP};`,
    `-- Rollback: drop the table\n${UP};\n-- Down\n-- ${DOWN};`,
    `-- Revert the removal of t\n${UP};`,
    `-- Up\n-- Down payments are kept here\n${UP};`,
  ])("%j runs only its up part", async (sql) => {
    expect(statements(await read(sql))).toEqual([UP]);
  });

  test("the up part keeps its line numbers, and Play's doubled semicolons are single", async () => {
    const { steps } = await read("# --- !Downs\nselect 1;\n# --- !Ups\n\nselect 'a;;b';");
    expect(steps.flat()).toMatchObject([{ line: 5, sql: "select 'a;b'" }]);
  });

  test.each([
    "select '\n-- Down Migration\n'",
    "select E'\\'\n-- +goose Down\n'",
    'select 1 as "\n-- migrate:down\n"',
    "select 1 as a$b$, $b$ $$\n-- //@UNDO\n$b$",
    "do $$ begin\n-- Down Migration\nnull; end $$",
    "create function f() returns int begin atomic select case when true then 1 end;\n-- Down Migration\nselect 2; end",
    "create type way as enum (\n-- up\n'up',\n-- down\n'down')",
    "update t set n = 1\n-- down\nwhere n = 2",
    "select /*\n-- +goose Down\n*/ 1",
  ])("%j has no marker, and hides none that follows", async (statement) => {
    expect(statements(await read(`${statement};\n${UP};`))).toEqual([statement, UP]);
    expect(statements(await read(`${statement};\n-- +goose Down\n${DOWN};`))).toEqual([statement]);
  });

  test.each([
    [`${UP};\n-- DOWN\n${DOWN};`, 2],
    [`-- BEGIN UP\n${UP};\n-- END UP\n-- BEGIN DOWN\n${DOWN};\n-- END DOWN`, 4],
    [`-- :name up\n${UP};\n-- :name down\n${DOWN};`, 3],
    [`-- the way up, for version 2\n${UP};\n-- the way down, for version 2\n${DOWN};`, 3],
    [`-- forward changes of 2\n${UP};\n-- backward changes of 2\n${DOWN};`, 3],
    [`${UP};\n-- and now undo!\n${DOWN};`, 2],
    [`${UP};\n-- tool_rollback\n${DOWN};`, 2],
    [`${UP};\n-- === Rollback ===\n-- drop index i;\n${DOWN};`, 2],
    [`${UP};\n-- Undo (if needed)\n${DOWN};`, 2],
    [`${UP};\n-- Rollback: removes the table\n${DOWN};`, 2],
    [`${UP};\n-- ROLLBACK STATEMENTS\n${DOWN};`, 2],
    [`${UP};\n-- To roll back:\n${DOWN};`, 2],
    [`${UP};\n-- pgm:down\n${DOWN};`, 2],
    [`--changeset a:1\n${UP};\n--rollback\n${DOWN};`, 3],
    [`-- Down migration for 1_t\n${DOWN};`, 1],
    [`-- Rollback script\n${DOWN};`, 1],
    [`-- +goose Down\n${DOWN};`, 1],
    [`-- Revert app:t from pg\n\nBEGIN;\n${DOWN};\nCOMMIT;`, 1],
    [`BEGIN;\n-- Running downgrade ae1 -> 197\n${DOWN};\nCOMMIT;`, 2],
    [`set search_path = a;\n-- Rolling Back ChangeSet: log.xml::1::a\n${DOWN};`, 2],
    [`-- 2 up\nselect 2;\n-- 2 down\nselect;\n-- 1 up\n${UP};`, 5],
    [`${DOWN};\n-- Up Migration\n${UP};\n-- Down Migration\n${DOWN};`, 2],
  ])("%j is refused at line %i, and has nothing to run", async (sql, line) => {
    expect(await read(sql)).toMatchObject({
      steps: [],
      refusal: { code: "invalid-migration", message: expect.stringContaining(`1_t.sql, line ${line}: `) },
    });
  });

  test("the checksum is the whole file's, as stored records have it", async () => {
    for (const [sql, checksum] of [
      [`-- Up Migration\r\n${UP};\r\n-- Down Migration\r\n${DOWN};\r\n`, "ea05d2f018465603cea8b2440fdd3380"],
      [`${UP};\n-- DOWN\n${DOWN};`, "31f95750c8767807e8c842582caa964d"],
    ])
      expect((await read(sql)).checksum).toBe(checksum);
  });
});

describe("a file's name", () => {
  const readNames = (...names) => readMigrations(names.map((name) => ({ name, sql: UP })));

  test.each([
    ["V2__t.sql", "U2__t.sql"],
    ["V2.1__t.sql", "u2_1__remove.SQL"],
    ["V2__t.sql", "afterEachUndo.sql"],
    ["1_t.up.sql", "1_t.down.sql"],
    ["1_t.postgres.up.sql", "1_t.DOWN.postgres.sql"],
    ["1_t/up.sql", "1_t/down.sql"],
    ["1_t/migration.sql", "1_t\\rollback.sql"],
    ["1.do.t.sql", "1.undo.t.sql"],
    ["1.t.sql", "1.t.rollback.sql"],
    ["1-t-up.sql", "1-t-down.sql"],
    ["1_up_t.sql", "1_down_t.sql"],
    ["1_t.sql", "1_t_rollback.sql"],
    ["1_t.sql", "rollback_1_t.sql"],
    ["1_t.sql", "1_t.down copy.sql"],
    ["1_AddT.sql", "1_AddTDown.sql"],
    ["ae1_upgrade.sql", "ae1_downgrade.sql"],
    ["1_t.forward.sql", "1_t.reverse.sql"],
    ["1_t_forward.sql", "1_t_backward.sql"],
    ["1_t.sql", "_erase/up.sql"],
    ["deploy/t.sql", "revert/t.sql"],
    ["1_t.sql", "db/Rollbacks/1_t.sql"],
    ["upgrade/1-2/t.sql", "downgrade/2-1/t.sql"],
  ])("%s runs, and %s never does", async (up, down) => {
    expect(await readNames(down, up)).toMatchObject([{ name: up, steps: [[{ sql: UP }]] }]);
  });

  test.each([
    "1_markdown.sql",
    "1_drill_down_reports.sql",
    "2_revert_email_index.sql",
    "2_scale_down.up.sql",
    "2_rollback/migration.sql",
    "2.do.undo.sql",
    "Users__t.sql",
    "u2f_keys.sql",
  ])("%s is an ordinary migration", async (name) => {
    const migrations = await readNames(name, "0_first.sql");
    expect(migrations.map(({ steps }) => steps.length)).toEqual([1, 1]);
  });

  test.each([
    "2_scale_down.sql",
    "2_t_backward.sql",
    "U7__t.sql",
    "2_down_t.sql",
    "rollback_2.sql",
    "1_undo_the_table.sql",
  ])("%s may be either, and is refused", async (name) => {
    const migrations = await readNames(name, "1_t.sql");
    expect(migrations.find((migration) => migration.name === name)).toMatchObject({
      steps: [],
      refusal: { message: expect.stringContaining("undo script") },
    });
  });

  test("the other half of an up file is refused, whatever it is called", async () => {
    expect(await readNames("1_t.dn.sql", "1_t.up.sql")).toMatchObject([
      { steps: [] },
      { steps: [[{ sql: UP }]] },
    ]);
  });

  test("undo scripts alone are refused", async () => {
    await expect(readNames("1.down.sql")).rejects.toThrow(/1.down.sql: it is an undo script/);
  });
});

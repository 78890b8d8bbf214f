import { hasPostgres, QUIET, startPostgres } from "@reshard/testkit";
import { test } from "vitest";
import { expectExactJourney } from "../support/journey.ts";
import { startRig } from "../support/rig.ts";
import { TABLE_CASES } from "../support/table-cases.ts";
import { TEXT_ONLY_CASES, VALUE_CASES, VALUE_EXTENSIONS } from "../support/value-cases.ts";

const settings = (node, ...all) =>
  all.map((setting) => `alter database ${node.database} set ${setting};`).join("");

/** The two nodes print and read values differently by default, and only the source has the extensions. */
const SOURCE = {
  prepare: (node) =>
    node.query(`create schema extensions; ${VALUE_EXTENSIONS.map((name) => `create extension ${name} schema extensions;`).join("")}
      ${settings(node, "timezone = 'Asia/Kathmandu'", "datestyle = 'SQL, DMY'", "extra_float_digits = -3", "intervalstyle = sql_standard")}`),
};
const TARGET = {
  prepare: (node) =>
    node.query(
      settings(
        node,
        "timezone = 'America/St_Johns'",
        "datestyle = 'Postgres, MDY'",
        "bytea_output = escape",
        "array_nulls = on",
        "xmloption = content",
      ),
    ),
};

test("awkward values stay exact in binary, from LATIN1 to UTF8", async () => {
  await using rig = await startRig({ ...SOURCE, encoding: "LATIN1" }, { ...TARGET, encoding: "UTF8" });
  await expectExactJourney(rig, VALUE_CASES);
});

test.skipIf(!(await hasPostgres(15)) || !(await hasPostgres(18)))(
  "awkward values and tables stay exact as text, from PostgreSQL 15 to 18 and another collation",
  async () => {
    await using old = await startPostgres({ major: 15, settings: QUIET });
    await using recent = await startPostgres({ major: 18, settings: QUIET });
    await using rig = await startRig(
      { ...SOURCE, server: old, encoding: "UTF8" },
      { ...TARGET, server: recent, encoding: "UTF8", locale: "C.UTF-8" },
    );
    await expectExactJourney(rig, [...VALUE_CASES, ...TEXT_ONLY_CASES, ...TABLE_CASES]);
  },
);

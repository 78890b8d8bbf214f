import {
  hasPostgres,
  leftovers,
  QUIET,
  sharedNodes,
  startFleet,
  startPostgres,
  withSession,
} from "@reshard/testkit";
import { describe, expect, test } from "vitest";
import { definitionOf, outcomeOf, rowsOf } from "./support/judge.ts";
import { CHINOOK, loadSample, PAGILA, SAMPLES_FOLDER, startWriters } from "./support/samples.ts";
import { register, startMove, uniqueName } from "./support/shard.ts";

const SEQUENCES =
  "select sequencename, last_value::integer from pg_sequences where schemaname = 'public' order by 1";

/** Takes the sample on pg1 through a cancel, a switch and a rollback, and a switch for good, while clients write. */
async function moveSample(fleet, sample) {
  const [source, target] = fleet.nodes;
  const { major } = target;
  const untouched = async (node) =>
    Object.entries(await rowsOf(node, "public")).filter(([table]) => !sample.changed.includes(table));
  const definition = await definitionOf(source, "public", { major });
  const original = Object.fromEntries(await untouched(source));
  const [{ n: counter }] = await source.query(sample.counter);
  const sequences = await source.query(SEQUENCES);
  const keyspace = await register(fleet, "public");
  await using writers = await startWriters(fleet, keyspace, sample);
  const reach = async (move, verb, state) => {
    await writers.advance();
    const reached = await (verb ? move.ask(verb, state) : move.reach(state));
    expect(reached).toMatchObject({ error: null, verification: { ok: true, mismatches: [] } });
    expect(await move.events("schema-changed", "slot-lost")).toEqual([]);
  };

  const cancelled = await startMove(fleet, keyspace, { cutover: "manual" });
  await reach(cancelled, null, "ready");
  await reach(cancelled, "cancel", "cancelled");
  expect(await definitionOf(source, "public", { major })).toBe(definition);
  expect(await rowsOf(target, "public")).toEqual({});

  const undone = await startMove(fleet, keyspace);
  await reach(undone, null, "switched");
  await reach(undone, "rollback", "rolled-back");
  expect(await definitionOf(source, "public", { major })).toBe(definition);

  const move = await startMove(fleet, keyspace);
  await reach(move, null, "switched");
  await reach(move, "cleanup", "done");
  await writers.advance();
  await writers.stop();

  expect(writers.errors).toEqual([]);
  const written = await target.query(sample.written);
  expect(written.map(({ token }) => token).sort()).toEqual(writers.acknowledged.toSorted());
  expect(new Set(written.map(({ id }) => id)).size).toBe(written.length);
  expect(await target.query(sample.counter)).toEqual([{ n: counter + written.length }]);
  expect(Object.fromEntries(await untouched(target))).toEqual(original);
  // From 18 on NOT NULL constraints have names, and pg_dump prints those that a partition inherits.
  const unnamed = (dump) => (source.major < 18 ? dump.replace(/ CONSTRAINT \w+_not_null\b/g, "") : dump);
  expect(unnamed(await definitionOf(target, "public"))).toBe(definition);
  for (const { sequencename, last_value } of sequences) {
    const [{ next }] = await target.query("select nextval($1)::integer as next", [sequencename]);
    expect(next, sequencename).toBeGreaterThan(last_value ?? 0);
  }
  for (const table of [...Object.keys(original), ...sample.changed]) {
    for (const sql of [
      `select * from ${table}`,
      `insert into ${table} default values`,
      `delete from ${table}`,
    ])
      expect(await outcomeOf(source, sql), sql).toBe("RS001");
  }
  for (const node of fleet.nodes) expect(await leftovers(node)).toEqual([]);
}

describe.skipIf(!SAMPLES_FOLDER)(
  "a sample database in public moves exactly while clients write",
  async () => {
    test("Pagila, with the queue on PostgreSQL and a role that has only the documented grants", async () => {
      const [owner, role] = [uniqueName("owner"), { name: uniqueName("mover"), password: "it's a secret" }];
      const servers = sharedNodes().slice(0, 2);
      await using roles = new AsyncDisposableStack();
      for (const url of servers) {
        await withSession(url, (client) => client.query(`create role ${owner}`));
        roles.defer(() => withSession(url, (client) => client.query(`drop role ${owner}`)));
      }
      await using fleet = await startFleet({ nodes: 0 });
      for (const server of servers) {
        const prepare = (node) =>
          node.query(`alter database ${node.database} owner to ${owner}; grant ${owner} to ${role.name}`);
        await fleet.addNode({ server, role, prepare });
      }
      await loadSample(fleet.node("pg1"), PAGILA, owner);
      await moveSample(fleet, PAGILA);
    });

    test("Chinook, with the queue on Redis", async () => {
      await using fleet = await startFleet({ queue: "redis" });
      await loadSample(fleet.node("pg1"), CHINOOK);
      await moveSample(fleet, CHINOOK);
    });

    test.skipIf(!SAMPLES_FOLDER || !(await hasPostgres(15)) || !(await hasPostgres(18)))(
      "Pagila, from PostgreSQL 15 to 18",
      async () => {
        await using old = await startPostgres({ major: 15, settings: QUIET });
        await using recent = await startPostgres({ major: 18, settings: QUIET });
        await using fleet = await startFleet({ nodes: [old, recent] });
        await loadSample(fleet.node("pg1"), PAGILA);
        await moveSample(fleet, PAGILA);
      },
    );
  },
);

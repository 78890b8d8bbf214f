import { type Fleet, type FleetNode, hasPostgres, QUIET, startFleet, startPostgres } from "@reshard/testkit";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { rowsOf } from "../support/judge.ts";
import { createShard, runIn, startMove } from "../support/shard.ts";
import { createApp, expectSoon, expectUnrepaired, tenantsOf } from "./stage.ts";

const [A, B] = tenantsOf();

/** Before 17, only the partitioned table's catalog row says that `id` is an identity column. */
const partitioned = (name: string) => `
  create table ${name} (k integer primary key, id bigint generated always as identity, v integer) partition by range (k);
  create table ${name}_rest partition of ${name} default; insert into ${name} (k, v) values (${A}, 1), (${B}, 1);`;

describe.skipIf(!(await hasPostgres(15)) || !(await hasPostgres(18)))("from PostgreSQL 15 to 18", () => {
  const stack = new AsyncDisposableStack();
  let fleet: Fleet;
  let source: FleetNode;
  let target: FleetNode;
  beforeAll(async () => {
    const servers = await Promise.all(
      [15, 18].map(async (major) => stack.use(await startPostgres({ major, settings: QUIET }))),
    );
    fleet = stack.use(await startFleet({ nodes: servers }));
    [source, target] = fleet.nodes;
  });
  afterAll(() => stack.disposeAsync());

  const expectApplied = (move, look, want) =>
    move
      .reach(async ({ error }) => error || JSON.stringify(await look()) === JSON.stringify(want))
      .then(() => expectUnrepaired(move));

  test("a schema's partitioned table keeps its always-identity values through updates, there and back", async () => {
    const { schema, keyspace } = await createShard(fleet, source, partitioned("t"));
    const move = await startMove(fleet, keyspace, { cutover: "manual" });
    await move.reach("ready");
    await runIn(source, schema, "update t set v = 2", `update t set id = default where k = ${A}`);
    await expectApplied(move, () => rowsOf(target, schema), await rowsOf(source, schema));
    await move.ask("cutover", "switched");
    await runIn(target, schema, "update t set v = 3");
    const want = await rowsOf(target, schema);
    await move.ask("rollback", "rolled-back");
    expect(await rowsOf(source, schema)).toEqual(want);
    await expectUnrepaired(move);
  });

  test("so do sharded and reference tables, also where only the target's column is an identity", async () => {
    const ddl = `${partitioned("t")} ${partitioned("r")} create table u (k integer primary key, id bigint not null, v integer);
      insert into u values (${A}, 1, 1), (${B}, 2, 1)`;
    await using app = await createApp(fleet, ddl, { tables: { t: "k", u: "k" }, reference: ["r"] });
    const founding = await app.start([0]);
    await founding.reach("ready");
    await app.run(source, "update t set v = 2; update r set v = 2");
    await founding.ask("cutover", "switched");
    await founding.ask("cleanup", "done");
    await expectUnrepaired(founding);

    await app.run(source, "update r set v = 3", `update r set id = default where k = ${A}`);
    await expectSoon(async () => (await app.rows(target)).r_rest, (await app.rows(source)).r_rest);

    await app.run(target, "alter table u alter id add generated always as identity (start 5000000)");
    const move = await app.start([1]);
    await move.reach("ready");
    await app.run(source, "update t set v = 4; update u set v = 4");
    const moving = `select t.id, t.v, u.id as u_id, u.v as u_v from t join u using (k) where k = ${B}`;
    await expectApplied(move, () => app.query(target, moving), await app.query(source, moving));

    await app.run(target, "alter table u add check (v < 5)");
    await app.run(source, "update u set v = 5");
    const { error } = await move.reach(({ error }) => error);
    expect(error.message).toContain(`${app.name}.u`);
    await move.ask("cancel", "cancelled");
  });
});

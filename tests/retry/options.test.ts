import { startFleet, until } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";
import { createShard, startMove } from "../support/shard.ts";

const fleet = await startFleet();
afterAll(() => fleet[Symbol.asyncDispose]());
const [source, target] = fleet.nodes;

const set = (move, options) => fleet.must("PATCH", `/moves/${move.id}`, options);

async function moveNotes(options) {
  const shard = await createShard(fleet, source, "create table notes (id integer primary key)");
  return { ...shard, move: await startMove(fleet, shard.keyspace, options) };
}

test("a running move takes each option, and keeps those that are not named", async () => {
  const { move, schema } = await moveNotes({ cutover: "manual", connections: 3 });
  const { options } = await move.reach("ready");
  const unknown = await fleet.api("PATCH", `/moves/${move.id}`, { publications: ["feed"] });
  expect(unknown.body.code).toBe("unknown-publication");

  await target.query("create publication feed");
  const changes = { maxPauseMs: 900, acknowledge: ["large-objects"], publications: ["feed"] };
  expect((await set(move, { ...changes, maxSnapshotAge: "1h", retain: "1d" })).options).toEqual({
    ...options,
    ...changes,
    maxSnapshotAgeMs: 3_600_000,
    retainMs: 86_400_000,
  });

  const { output } = await fleet.cli("move", "set", move.id, "--cutover", "auto", "--retain", "off");
  expect(output).toMatch(/cutover +auto/);
  expect((await move.reach("switched")).options.retainMs).toBeNull();
  expect(await target.query("select schemaname from pg_publication_tables where pubname = 'feed'")).toEqual([
    { schemaname: schema },
  ]);
  const late = await fleet.api("PATCH", `/moves/${move.id}`, { publications: [] });
  expect(late.body.code).toBe("wrong-state");

  await move.reach(({ progress }) => progress.lagBytes !== null);
  await set(move, { retain: 0 });
  await move.reach("done");
});

test("a cutover that is made manual while it waits goes back to ready", async () => {
  const { move, schema } = await moveNotes({ cutover: "manual" });
  await move.reach("ready");
  const { id: hold } = await fleet.must("POST", "/holds", { reason: "a test" });
  await set(move, { cutover: "auto" });
  await move.waitsFor("the end of hold");
  await set(move, { cutover: "manual" });
  await move.reach("ready");
  await fleet.must("DELETE", `/holds/${hold}`);
  await source.query(`insert into ${schema}.notes values (1)`);
  await until(async () => (await target.query(`select from ${schema}.notes`)).length === 1);
  expect((await move.read()).state).toBe("ready");
  await move.ask("cancel", "cancelled");
});

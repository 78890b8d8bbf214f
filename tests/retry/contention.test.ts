import { leftovers, QUIET, startFleet, startPostgres, until } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";
import { createApp, remains } from "../rows/stage.ts";
import { createShard, startMove } from "../support/shard.ts";

// The writers' transactions outlast half of deadlock_timeout, which is as long as an unwatched try may wait.
const server = await startPostgres({ settings: { ...QUIET, deadlock_timeout: "500ms" } });
const fleet = await startFleet({ nodes: 0 });
const source = await fleet.addNode({ server });
const target = await fleet.addNode();
afterAll(async () => {
  await fleet[Symbol.asyncDispose]();
  await server[Symbol.asyncDispose]();
});

/** Writers whose transactions overlap: each begins its next at once, and they differ in length. */
async function startWriters(insert: string, last = "") {
  const outcome = { committed: 0, errors: [] };
  let running = true;
  const clients = await Promise.all(
    [0.23, 0.31, 0.37, 0.4].map(async (seconds) => ({ seconds, client: await source.connect() })),
  );
  const loops = clients.map(async ({ seconds, client }) => {
    try {
      while (running) {
        await client.query(`${insert}; select pg_sleep(${seconds}); ${last}`);
        outcome.committed++;
      }
    } catch (error) {
      if (error.code !== "RS001") outcome.errors.push(error.message);
    }
    await client.end();
  });
  await until(() => outcome.committed >= 4);
  const stop = async () => {
    running = false;
    await Promise.all(loops);
    return outcome;
  };
  return { stop, [Symbol.asyncDispose]: async () => void (await stop()) };
}

const identityOf = async (node, table) =>
  (await node.query("select relreplident from pg_class where oid = $1::regclass", [table]))[0].relreplident;

test("under overlapping writers a move names the maxPauseMs that would do, and switches with it", async () => {
  const { schema, keyspace } = await createShard(fleet, source, "create table notes (id serial primary key)");
  await using writers = await startWriters(`insert into ${schema}.notes default values`);
  const move = await startMove(fleet, keyspace, { maxPauseMs: 20, retain: 0 });
  const { progress } = await move.waitsFor("--max-pause-ms");
  const maxPauseMs = Number(progress.waitingFor.match(/--max-pause-ms (\d+)/)[1]);
  await fleet.must("PATCH", `/moves/${move.id}`, { maxPauseMs });

  expect((await move.reach("done")).pauseMs).toBeLessThanOrEqual(maxPauseMs);
  const { committed, errors } = await writers.stop();
  expect(errors).toEqual([]);
  expect(await target.query(`select from ${schema}.notes`)).toHaveLength(committed);
});

test("a cutover that waits for longer than deadlock_timeout gives way to a writer that needs its locks", async () => {
  const { schema, keyspace } = await createShard(fleet, source, "create table notes (id serial primary key)");
  const move = await startMove(fleet, keyspace, { cutover: "manual", maxPauseMs: 4000, retain: 0 });
  await move.reach("ready");
  // ANALYZE needs the lock that the cutover holds while it waits for this writer.
  await using writers = await startWriters(
    `insert into ${schema}.notes default values; select pg_sleep(0.8)`,
    `do $$ declare waited interval; begin
       loop
         select clock_timestamp() - waitstart into waited from pg_locks where locktype = 'advisory' and mode = 'ExclusiveLock' and not granted;
         exit when not found;
         if waited > '520 ms' then analyze ${schema}.notes; exit; end if;
         perform pg_sleep(0.01);
       end loop;
     end $$`,
  );
  await move.ask("cutover");
  await until(() => /making way/.test(fleet.logs()));
  expect((await writers.stop()).errors).toEqual([]);
  await move.reach("done");
});

test("cancel ends under overlapping writers, and what it has to leave is inert and goes later", async () => {
  const { schema, keyspace } = await createShard(
    fleet,
    source,
    "create table log (id integer); create table idle ()",
  );
  await using app = await createApp(fleet, "create table log (tenant integer not null, id serial)", {
    tables: { log: "tenant" },
  });
  const options = { cutover: "manual", maxPauseMs: 20 };
  const moves = [await startMove(fleet, keyspace, options), await app.start([0], "pg2", options)];
  for (const move of moves) await move.reach("ready");
  await using writers = await startWriters(
    `insert into ${schema}.log values (1); insert into ${app.name}.log values (1)`,
  );
  await Promise.all(moves.map((move) => move.ask("cancel", "cancelled")));
  expect((await writers.stop()).errors).toEqual([]);

  expect(await remains(source)).toEqual([expect.stringMatching(/^trigger .*log/)]);
  expect(await leftovers(target)).toEqual([]);
  const ledgers = await Promise.all(moves.map(({ id }) => fleet.must("GET", `/moves/${id}/ledger`)));
  expect(ledgers).toMatchObject([[{ node: "pg1", kind: "fence" }], [{ node: "pg1", kind: "identity" }]]);
  expect((await fleet.cli("doctor")).output).toContain("orphan-fence");
  const session = await source.connect();
  await session.query(`begin; delete from reshard.ownership; insert into ${schema}.log values (2); rollback`);
  await session.end();

  const again = await startMove(fleet, keyspace, { cutover: "manual" });
  await again.reach("ready");
  await source.query(`update ${schema}.log set id = 3`);
  await again.ask("cancel", "cancelled");
  expect(await remains(source)).toEqual([]);
  expect(await identityOf(source, `${schema}.log`)).toBe("d");
  expect(await source.query("select from reshard.disarmed")).toEqual([]);
});

test("cancel ends while a transaction keeps the target's copy locked, and the doctor removes the copy later", async () => {
  const { schema, keyspace } = await createShard(fleet, source, "create table notes (id serial primary key)");
  const move = await startMove(fleet, keyspace, { cutover: "manual" });
  await move.reach("ready");
  const reader = await target.connect();
  await reader.query(`begin; table ${schema}.notes`);
  await move.ask("cancel");
  await move.waitsFor(`pid ${reader.processID}`);
  await move.reach("cancelled");
  expect(await move.events("left-behind")).toEqual([expect.stringContaining("keeps its copy")]);

  await reader.end();
  await fleet.must("POST", "/doctor/fix");
  await expect.poll(() => leftovers(target)).toEqual([]);
});

import { QUIET, sharedNodes, startFleet, startPostgres, startProxy, until } from "@reshard/testkit";
import { afterAll, afterEach, expect, test } from "vitest";
import { aimAt, stepNamed } from "../faults/steps.ts";
import { createApp } from "../rows/stage.ts";
import { outcomeOf } from "../support/judge.ts";
import { createShard, startMove } from "../support/shard.ts";
import { countOf, slotsOf, untilCount, writeWal } from "../support/stage.ts";

const stack = new AsyncDisposableStack();
afterAll(() => stack.disposeAsync());
const server = stack.use(await startPostgres({ settings: QUIET }));
const [toControl, toPg1] = [await startProxy(sharedNodes()[0]), await startProxy(server)].map((proxy) =>
  stack.use(proxy),
);
const fleet = stack.use(await startFleet({ nodes: 0, worker: false, control: sharedNodes()[0] }));
const pg1 = await fleet.addNode({ server, rewriteUrl: toPg1.rewriteUrl });
const pg2 = await fleet.addNode({ server });
await pg1.query("create role teller");

// The services reach the control database through a proxy, and the tests reach it directly.
const env = { RESHARD_DATABASE_URL: toControl.rewriteUrl(fleet.control.url) };
await fleet.orchestrator.stop();
let [worker] = await Promise.all([fleet.startWorker({ env }), fleet.startOrchestrator({ env })]);

const startOutage = () => toControl.cut({ refuse: true });
async function endOutage() {
  toControl.heal();
  if (!fleet.orchestrator.running) await fleet.startOrchestrator({ env });
  if (!worker.running) worker = await fleet.startWorker({ env });
  await until(async () => (await fleet.api("GET", "/health")).status === 200);
}
afterEach(endOutage);

const NOTES = "create table notes (id serial primary key, tenant integer); insert into notes default values";
const soon = (condition) => until(condition, { timeoutMs: 45_000 });
const mayCreate = async (node, schema) =>
  (await node.query("select has_schema_privilege('teller', $1, 'create') as may", [schema]))[0].may;

async function shardWithGrant() {
  const shard = await createShard(fleet, pg1, NOTES);
  await pg1.query(`grant create on schema ${shard.schema} to teller`);
  return shard;
}

test("a lone worker repairs a table that lost its key, and bounds forward, reverse and reference slots", async () => {
  const [first, second] = [await createShard(fleet, pg1, NOTES), await createShard(fleet, pg1, NOTES)];
  const layout = { tables: { notes: "tenant" }, reference: ["plans"] };
  const app = await createApp(fleet, `${NOTES}; create table plans (id integer primary key)`, layout);
  await app.move([0]);
  // A feed's bound is no setting. A service that knows the moves below has read this too.
  await fleet.control.query(`update reshard_control.moves
    set options = jsonb_set(options::jsonb, '{maxRetainedWal}', '"50000000"')::json where kind = 'reference'`);
  const options = { maxRetainedWal: "48MB" };
  const [ready, switched] = await Promise.all([
    startMove(fleet, first.keyspace, { ...options, cutover: "manual" }),
    startMove(fleet, second.keyspace, options),
  ]);
  await Promise.all([ready.reach("ready"), switched.reach("switched")]);
  await until(async () => (await slotsOf(pg1)).filter(({ active }) => active).length === 3);
  await fleet.orchestrator.stop("SIGKILL");
  startOutage();
  await untilCount(pg1, "pg_replication_slots where active", 0);

  await pg1.query(`alter table ${first.schema}.notes drop constraint notes_pkey`);
  await soon(async () => (await outcomeOf(pg1, `update ${first.schema}.notes set tenant = 1`)) === "ok");
  await writeWal(pg1, 50);
  await expect.poll(() => slotsOf(pg1)).toEqual([]);

  await endOutage();
  await until(async () => (await ready.events("slot-dropped", "schema-changed")).length >= 2);
  await Promise.all([ready.ask("cancel", "cancelled"), switched.ask("cleanup", "done")]);
  await fleet.must("DELETE", `/keyspaces/${app.name}`);
});

test("CREATE comes back once, and the frozen worker that revoked it loses its sessions and cannot commit", async () => {
  const { keyspace, schema } = await shardWithGrant();
  const frozen = aimAt(toPg1, stepNamed("CREATE withheld"), () => {
    worker.signal("SIGSTOP");
    startOutage();
  });
  const move = await startMove(fleet, keyspace, { cutover: "manual" });
  await move.reach("ready");
  await move.ask("cutover").catch(() => {});
  await frozen;
  const [{ attempt }] = await pg1.query("select attempt from reshard.attempts where move = $1", [move.id]);
  try {
    expect(await mayCreate(pg1, schema)).toBe(false);
    await soon(() => mayCreate(pg1, schema));
    const sessions = `pg_stat_activity where starts_with(application_name, '${move.names.prefix}')`;
    await soon(async () => (await countOf(pg1, sessions)) === 0);
    expect(await outcomeOf(pg1, `select reshard.check_attempt('${move.id}', ${attempt})`)).toBe("RS002");
  } finally {
    worker.signal("SIGCONT");
  }

  await pg1.query(`revoke create on schema ${schema} from teller`);
  await endOutage();
  await move.reach("switched");
  expect(await mayCreate(pg2, schema)).toBe(false);
  await move.ask("cleanup", "done");
});

test("CREATE comes back from a ledger that alone has it, as earlier releases leave it, and from a node that alone has it", async () => {
  const { keyspace, schema } = await shardWithGrant();
  const move = await startMove(fleet, keyspace, { cutover: "manual" });
  const grants = [{ shard: 0, grants: [{ grantee: "teller", privilege: "CREATE", grantable: false }] }];
  const records = [
    () =>
      fleet.control.query(
        "insert into reshard_control.ledger (move, node, kind, name, detail) values ($1, 'pg1', 'access', 'CREATE', $2)",
        [move.id, JSON.stringify(grants)],
      ),
    () =>
      pg1.query(
        "insert into reshard.withheld values ($1, 1, 0, 'teller', false), ($1, 1, 0, 'dropped', false)",
        [move.id],
      ),
  ];
  await move.reach("ready");
  for (const record of records) {
    await move.ask("pause", "paused");
    await pg1.query(`revoke create on schema ${schema} from teller`);
    await record();
    await move.ask("resume", "ready");
    expect(await mayCreate(pg1, schema)).toBe(true);
  }
  await move.ask("cancel", "cancelled");
});

test("shards that were given up just before the outage are opened, in a cutover and in a rollback", async () => {
  const { keyspace, schema } = await shardWithGrant();
  const dieAtCommit = () =>
    aimAt(toPg1, stepNamed("committed"), () => {
      startOutage();
      return worker.stop("SIGKILL");
    });
  const insert = (node) => outcomeOf(node, `insert into ${schema}.notes default values`);
  await fleet.must("PATCH", "/nodes/pg2", { url: toPg1.rewriteUrl(pg2.url) });

  const committed = dieAtCommit();
  const move = await startMove(fleet, keyspace);
  await committed;
  await soon(async () => (await insert(pg2)) === "ok");
  expect(await insert(pg1)).toBe("RS001");
  await endOutage();
  await move.reach("switched");

  await Promise.all([dieAtCommit(), move.ask("rollback")]);
  await soon(async () => (await insert(pg1)) === "ok");
  await soon(() => mayCreate(pg1, schema));
  expect(await insert(pg2)).toBe("RS001");
  await endOutage();
  await move.reach("rolled-back");
  expect(await countOf(pg1, `${schema}.notes`)).toBe(3);
});

test("they are opened too while the control database answers but takes no writes", async () => {
  const { keyspace, schema } = await createShard(fleet, pg1, NOTES);
  const committed = aimAt(toPg1, stepNamed("committed"), async () => {
    await fleet.control.query(`
      create function public.disk_full() returns trigger language plpgsql as 'begin raise disk_full; end';
      create trigger disk_full before update on reshard_control.moves execute function public.disk_full()`);
    await worker.stop("SIGKILL");
  });
  const move = await startMove(fleet, keyspace, { retain: 0 });
  await committed;
  try {
    await soon(async () => (await outcomeOf(pg2, `insert into ${schema}.notes default values`)) === "ok");
  } finally {
    await fleet.control.query("drop function public.disk_full cascade");
  }
  await endOutage();
  await move.reach("done");
});

test("a service that alone is cut off from the control database leaves a working move alone", async () => {
  await worker.stop();
  worker = await fleet.startWorker();
  const [working, paused] = await Promise.all(
    ["16GB", "48MB"].map(async (maxRetainedWal) => {
      const { keyspace } = await createShard(fleet, pg1, NOTES);
      const move = await startMove(fleet, keyspace, { cutover: "manual", maxRetainedWal });
      await move.reach("ready");
      return move;
    }),
  );
  await paused.ask("pause", "paused");
  const attempt = () =>
    fleet.control.query("select attempt from reshard_control.moves where id = $1", [working.id]);
  const before = await attempt();
  startOutage();
  await writeWal(pg1, 50);
  await soon(async () => (await slotsOf(pg1)).length === 1);

  await endOutage();
  expect(await attempt()).toEqual(before);
  await Promise.all([working, paused].map((move) => move.ask("cancel", "cancelled")));
  await worker.stop();
});

test("a new home is opened though the outage begins at its commit point", async () => {
  const layout = { tables: { notes: "tenant" }, reference: ["plans"] };
  const app = await createApp(fleet, `${NOTES}; create table plans (id integer primary key)`, layout);
  await app.move([0]);
  const committed = toPg1.on(/homeEpoch[^\0]*; commit\0/, { replied: startOutage });
  const ask = () => fleet.api("POST", `/keyspaces/${app.name}/home`, { node: "pg2", maxPauseMs: 10_000 });
  await until(async () => (await ask()).body.code !== "home-not-ready");
  await committed;

  const insert = (node) => outcomeOf(node, `insert into ${app.name}.plans values (1)`);
  await soon(async () => (await insert(pg2)) === "ok");
  expect(await insert(pg1)).toBe("RS001");
  await endOutage();
  await until(async () => (await fleet.must("GET", `/keyspaces/${app.name}`)).layout.home === "pg2");
});

import {
  createDatabase,
  type FaultyProxy,
  type Fleet,
  type FleetNode,
  hasPostgres,
  type PostgresServer,
  QUIET,
  startFleet,
  startPostgres,
  startProxy,
  until,
} from "@reshard/testkit";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { OPEN_SHARDS } from "../faults/steps.ts";
import { createApp, tenantsOf } from "../rows/stage.ts";
import { createShard, startMove, uniqueName } from "../support/shard.ts";

const acknowledge = ["foreign-publication"];
const NOTES = "create table notes (id integer primary key, tenant integer not null, body text)";

describe.skipIf(!(await hasPostgres(16)))("on PostgreSQL 16", () => {
  const stack = new AsyncDisposableStack();
  let server: PostgresServer, proxy: FaultyProxy, fleet: Fleet, pg1: FleetNode, pg2: FleetNode;
  beforeAll(async () => {
    const settings = {
      ...QUIET,
      wal_retrieve_retry_interval: "50ms",
      max_logical_replication_workers: 8,
      max_worker_processes: 16,
    };
    server = stack.use(await startPostgres({ major: 16, settings }));
    proxy = stack.use(await startProxy(server));
    fleet = stack.use(await startFleet({ nodes: [server] }));
    [pg1, pg2] = [fleet.node("pg1"), await fleet.addNode({ server, rewriteUrl: proxy.rewriteUrl })];
  });
  afterAll(() => stack.disposeAsync());

  /** A real subscriber with an empty table, which logs each change that reaches it. It goes with the server. */
  async function subscribe(node, publication, schema, { later = false } = {}) {
    const [subscriber, name] = [await createDatabase(server), uniqueName("feed")];
    // CREATE SUBSCRIPTION would wait for itself to make a slot on its own server.
    await node.query(`select pg_create_logical_replication_slot('${name}', 'pgoutput')`);
    await subscriber.query(`create schema ${schema}; set local search_path = ${schema}; ${NOTES};
      create table public.seen (place serial, change text);
      create function log() returns trigger language plpgsql as $$ begin
        insert into public.seen (change) values (tg_op || ' ' || coalesce(new.id, old.id)); return null; end $$;
      create trigger log after insert or update or delete on notes for each row execute function log();
      alter table notes enable always trigger log`);
    const start = () =>
      subscriber.query(`create subscription ${name} connection '${node.url}' publication ${publication}
        with (create_slot = false, copy_data = false, origin = none)`);
    if (!later) await start();
    const seen = async () =>
      (await subscriber.query("select change from seen order by place")).map(({ change }) => change);
    return {
      subscriber,
      start,
      async upTo(change) {
        await until(async () => (await seen()).includes(change), { what: change });
        return seen();
      },
    };
  }

  const published = async (node, name) =>
    (
      await node.query("select tablename, rowfilter from pg_publication_tables where pubname = $1", [name])
    ).map(Object.values);
  const origins = () => pg1.query("select roname from pg_replication_origin where roname ~ '^reshard_'");

  test("in shared tables, subscribers get the application's writes, and neither the copy nor the cleanup", async () => {
    const [moving, staying, first] = tenantsOf();
    await using app = await createApp(
      fleet,
      `${NOTES}; insert into notes select n, ${moving} from generate_series(1, 50) n`,
      { tables: { notes: "tenant" } },
    );
    for (const node of [pg1, pg2]) await node.query(`create publication shared`);
    await app.run(pg1, "alter publication shared add table notes");
    await app.move([2], "pg2", { acknowledge });
    const [onSource, onTarget] = [
      await subscribe(pg1, "shared", app.name),
      await subscribe(pg2, "shared", app.name),
    ];
    // Without the rows, a subscriber would pass over their deletion in silence.
    await app.run(
      onSource.subscriber,
      `insert into notes select n, ${moving} from generate_series(1, 50) n; truncate public.seen`,
    );
    expect((await app.refusal([0])).map(({ message }) => message)).toEqual([
      expect.stringMatching(/pg1.*origin = none.*cleanup as deletes/),
      expect.stringMatching(/pg2.*origin = none.*copy as inserts/),
    ]);

    await pg2.query(
      "select pg_replication_origin_create('taken_' || n) from generate_series(1, current_setting('max_replication_slots')::int) n",
    );
    const move = await app.start([0], "pg2", { acknowledge });
    await move.waitsFor("a free replication origin on pg2");
    await pg2.query(
      "select pg_replication_origin_drop(roname) from pg_replication_origin where roname ~ '^taken_'",
    );
    await move.reach("ready");
    await app.run(pg1, `insert into notes values (100, ${moving})`);
    await move.ask("pause", "paused");
    await move.ask("resume", "ready");
    const [{ lsn: lastOld }] = await pg1.query("select pg_current_wal_lsn() as lsn");
    await move.ask("cutover", "switched");
    await app.run(pg2, `insert into notes values (101, ${moving})`);
    await until(async () => (await app.query(pg1, "select from notes where id = 101")).length);
    const { handover } = await move.ask("cleanup", "done");
    await app.run(pg1, `insert into notes values (102, ${staying})`);
    await app.run(pg2, `insert into notes values (103, ${first})`);

    expect(await onSource.upTo("INSERT 102")).toEqual(["INSERT 100", "INSERT 102"]);
    expect(await onTarget.upTo("INSERT 103")).toEqual(["INSERT 101", "INSERT 103"]);
    // The nodes share a server, and so a log.
    const order =
      "select $1::pg_lsn < $2::pg_lsn and $2::pg_lsn < $3::pg_lsn and $3::pg_lsn < pg_current_wal_lsn() as holds";
    expect(await pg1.query(order, [lastOld, handover.from.lsn, handover.to.lsn])).toEqual([{ holds: true }]);
    expect(await origins()).toEqual([]);
  });

  test("a schema's tables change publications with their owner, also after a crash past the commit point", async () => {
    await pg2.query("create publication namesake; create publication asked");
    const { schema, keyspace } = await createShard(
      fleet,
      pg1,
      `${NOTES}; insert into notes values (1, 1); create publication namesake for table notes where (id > 0)`,
    );
    const unknown = await fleet.api("POST", "/moves", {
      keyspace,
      shards: [0],
      to: "pg2",
      acknowledge,
      publications: ["absent"],
    });
    expect(unknown.body.code).toBe("unknown-publication");
    const [onSource, onTarget] = [
      await subscribe(pg1, "namesake", schema),
      await subscribe(pg2, "asked", schema, { later: true }),
    ];

    const crashed = proxy.on(OPEN_SHARDS, {
      before: () => fleet.orchestrator.stop("SIGKILL").then(() => proxy.cut()),
    });
    const move = await startMove(fleet, keyspace, { acknowledge, publications: ["asked"] });
    await crashed;
    await fleet.startOrchestrator();
    expect((await move.reach("switched")).handover).toMatchObject({
      from: { node: "pg1" },
      to: { node: "pg2" },
    });
    const filtered = [["notes", "(id > 0)"]];
    expect([await published(pg1, "namesake"), await published(pg2, "namesake")]).toEqual([[], filtered]);
    await pg2.query(`insert into ${schema}.notes values (2, 1)`);
    await onTarget.start();
    expect(await onTarget.upTo("INSERT 2")).toEqual(["INSERT 2"]);

    expect((await move.ask("rollback", "rolled-back")).rollbackHandover.to.node).toBe("pg1");
    expect([await published(pg1, "namesake"), await published(pg2, "namesake")]).toEqual([filtered, []]);
    await pg1.query(`insert into ${schema}.notes values (3, 1)`);
    expect(await onSource.upTo("INSERT 3")).toEqual(["INSERT 3"]);
    expect(await origins()).toEqual([]);
  });
});

test("check says what a subscriber would see where it cannot filter by origin, or the role may set none", async () => {
  await using fleet = await startFleet({ nodes: 1, worker: false });
  const role = { name: uniqueName("mover"), password: "secret" };
  const target = await fleet.addNode({ role });
  await target.query("create publication everything for all tables");
  const { keyspace } = await createShard(
    fleet,
    fleet.node("pg1"),
    `${NOTES}; create publication theirs for table notes`,
  );
  const { findings } = await fleet.must("POST", "/moves", { keyspace, shards: [0], to: "pg2", dryRun: true });
  expect(findings.filter(({ code }) => code === "foreign-publication").map(({ message }) => message)).toEqual(
    [
      expect.stringContaining(target.major < 16 ? "cannot filter by origin" : "origin = none"),
      expect.stringMatching(/may not set a replication origin.*copy as inserts.*schema reshard/),
    ],
  );
});

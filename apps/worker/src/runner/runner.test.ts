import { once } from "node:events";
import { join } from "node:path";
import { makeScratch, startChild, startPostgres, startRedis, until } from "@reshard/testkit";
import { Redis } from "ioredis";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { log, openFixture } from "../test/fixture.ts";

const [server, redis] = await Promise.all([startPostgres({ settings: { fsync: "off" } }), startRedis()]);
afterAll(() => Promise.all([server, redis].map((one) => one[Symbol.asyncDispose]())));

async function startHolder(fixture) {
  const scratch = makeScratch("holder");
  const child = await startChild(process.execPath, [join(import.meta.dirname, "../test/holder.ts")], {
    env: { ...process.env, SETTINGS: JSON.stringify(fixture.settings) },
    logFile: join(scratch.path, "log"),
  });
  onTestFinished(async () => {
    await child.stop("SIGKILL");
    await using _ = scratch;
  });
  await child.waitForLog(/working/);
  return child;
}

/** A worker in this process. Without `reconcile` only a wake-up brings it a move. */
function startTarget({ control }, { reconcile }) {
  const leases = new Map();
  const stop = new AbortController();
  const reconciler = reconcile ? control.reconcile(log) : undefined;
  const consumer = control.consume(async (id) => {
    const lease = await control.takeMove(id);
    if (!lease) return;
    leases.set(id, lease);
    if (!stop.signal.aborted) await once(AbortSignal.any([stop.signal, lease.lost]), "abort");
    await lease.release();
  });
  return {
    took: (id) => until(() => leases.get(id), { intervalMs: 2 }),
    async [Symbol.asyncDispose]() {
      stop.abort();
      await Promise.all([consumer.close(), reconciler?.close()]);
    },
  };
}

describe.each(["postgres", "redis"])("the queue on %s", (backend) => {
  const open = () => openFixture({ server, redisUrl: backend === "redis" ? redis.url : undefined });

  test("starts a new move without waiting for the reconciler", async () => {
    await using fixture = await open();
    await using target = startTarget(fixture, { reconcile: false });
    const id = await fixture.newMove();
    expect((await target.took(id)).move).toMatchObject({ id, attempt: 1 });
  });

  test("gives a killed worker's move to another without waiting for its lease to lapse", async () => {
    await using fixture = await open();
    const holder = await startHolder(fixture);
    const id = await fixture.newMove();
    await holder.waitForLog(/attempt 1/);
    // Each renewal would shorten the lease again.
    await fixture.database.query(`
      create function prolong() returns trigger language plpgsql as
        'begin new.lease_until := new.lease_until + interval ''1 hour''; return new; end';
      create trigger prolong before update of lease_until on reshard_control.moves for each row execute function prolong();
      update reshard_control.moves set lease_until = lease_until`);
    await using target = startTarget(fixture, { reconcile: true });
    holder.signal("SIGKILL");
    expect((await target.took(id)).move.attempt).toBe(2);
  });

  test("deposes a frozen worker, which can write nothing when it wakes", async () => {
    await using fixture = await open();
    const holder = await startHolder(fixture);
    const id = await fixture.newMove();
    await holder.waitForLog(/attempt 1/);
    holder.signal("SIGSTOP");
    await using target = startTarget(fixture, { reconcile: true });
    await target.took(id);
    holder.signal("SIGCONT");
    await holder.waitForLog(/refused as deposed/);
    expect(await fixture.row(id)).toMatchObject({ attempt: 2, phase: "check" });
    expect(holder.running).toBe(true);
  });

  test("does not hide a move behind a job that is never delivered", async () => {
    await using fixture = await open();
    // This process takes the job and then hangs, while it goes on renewing the job's lock.
    const [fetched, released] = [Promise.withResolvers(), Promise.withResolvers()];
    const hung = fixture.control.consume(() => {
      fetched.resolve();
      return released.promise;
    });
    try {
      const id = await fixture.newMove();
      await fetched.promise;
      const holder = await startHolder(fixture);
      await holder.waitForLog(new RegExp(`took ${id}`));
      expect(holder.logs()).toContain("the queue has not delivered a move");
    } finally {
      released.resolve();
      await hung.close();
    }
  });

  test("loses no move and no process when the queue is wiped or a server restarts", async () => {
    await using fixture = await open();
    const holder = await startHolder(fixture);
    const truncate = async () => {
      const [{ names }] = await fixture.database.query(
        "select string_agg('reshard_queue.' || tablename, ',') as names from pg_tables where schemaname = 'reshard_queue'",
      );
      await despiteDeadlock(`truncate ${names}`);
    };
    // The queue's own statements lock its tables in another order.
    const despiteDeadlock = (sql) =>
      until(() =>
        fixture.database
          .query(sql)
          .catch((error) => (error.code === "40P01" ? false : Promise.reject(error))),
      );
    const flush = async () => {
      const client = new Redis(redis.url);
      await client.flushall();
      client.disconnect();
    };
    // A process that finds the queue truncated drops the schema itself.
    const faults =
      backend === "redis"
        ? [flush, () => redis.stop()]
        : [truncate, () => despiteDeadlock("drop schema if exists reshard_queue cascade"), truncate];

    const first = await fixture.newMove();
    await holder.waitForLog(new RegExp(`took ${first}`));
    for (const fault of faults) {
      await fault();
      const id = await fixture.newMove();
      if (backend === "redis" && fault !== flush) await redis.start();
      await holder.waitForLog(new RegExp(`took ${id}`));
    }
    expect((await fixture.row(first)).attempt).toBe(1);

    await server.stop({ immediate: true });
    await holder.waitForLog(/refused as deposed/);
    await server.start();
    await holder.waitForLog(new RegExp(`took ${first} attempt 2`));
    expect(holder.running).toBe(true);
  });
});

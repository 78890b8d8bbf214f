import { once } from "node:events";
import { join } from "node:path";
import { makeScratch, startChild, startPostgres, startRedis, until } from "@reshard/testkit";
import { Redis } from "ioredis";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { log, openFixture } from "../../packages/control/test/fixture.ts";
import { startRunner } from "./support.ts";

const [server, redis] = await Promise.all([startPostgres({ settings: { fsync: "off" } }), startRedis()]);
afterAll(() => Promise.all([server, redis].map((one) => one[Symbol.asyncDispose]())));

async function startHolder(fixture) {
  const scratch = makeScratch("holder");
  const child = await startChild(process.execPath, [join(import.meta.dirname, "holder.ts")], {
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

/** A worker in this process. */
async function startTarget({ control }) {
  const leases = new Map();
  const runner = await startRunner(control, log, {
    async onMove(lease, stopping) {
      leases.set(lease.move.id, lease);
      if (!stopping.aborted) await once(AbortSignal.any([stopping, lease.lost]), "abort");
    },
  });
  return { ...runner, took: (id) => until(() => leases.get(id), promptly) };
}

/** Well under the sweep, which would find the same work without any notification or job. */
const promptly = { timeoutMs: 15_000, intervalMs: 5 };

describe.each(["postgres", "redis"])("the queue on %s", (backend) => {
  const open = () => openFixture({ server, redisUrl: backend === "redis" ? redis.url : undefined });

  test("starts a new move without waiting for the sweep", async () => {
    await using fixture = await open();
    await using target = await startTarget(fixture);
    const id = await fixture.newMove();
    expect((await target.took(id)).move).toMatchObject({ id, attempt: 1 });
  });

  test("delivers a job when its delay has passed", async () => {
    await using fixture = await open();
    const delivered = [];
    const deliver = (kind, subject) => delivered.push({ kind, subject, at: Date.now() });
    const queue = await fixture.control.openQueue({ names: ["operations"], schedules: [], deliver }, log);
    try {
      const askedAt = Date.now();
      queue.wake("operations", "webhook", "later", 500);
      queue.wake("operations", "webhook", "now", 0);
      await until(() => delivered.length === 2, promptly);
      expect(delivered.map(({ subject }) => subject).sort()).toEqual(["later", "now"]);
      expect(delivered.find(({ subject }) => subject === "later").at - askedAt).toBeGreaterThanOrEqual(500);
    } finally {
      await queue.close();
    }
  });

  test("runs periodic work again and again, and never in two runners at once", async () => {
    await using fixture = await open();
    let [runs, inside, most] = [0, 0, 0];
    async function run() {
      most = Math.max(most, ++inside);
      await fixture.control.ping();
      [runs, inside] = [runs + 1, inside - 1];
    }
    const background = { tick: { everyMs: 100, run } };
    await using _first = await startRunner(fixture.control, log, { background });
    await using _second = await startRunner(fixture.control, log, { background });
    await until(() => runs > 6, promptly);
    expect(most).toBe(1);
  });

  test("tries a failed operation again after its backoff", async () => {
    await using fixture = await open();
    const tries = [];
    async function run() {
      if (tries.push(performance.now()) < 3) throw new Error("not yet");
    }
    const pending = async () => (tries.length < 3 ? ["it"] : []);
    await using _ = await startRunner(fixture.control, log, {
      background: { flaky: { wakeOn: [], pending, run, retryMs: 700 } },
    });
    await until(() => tries.length === 3, promptly);
    expect(Math.min(tries[1] - tries[0], tries[2] - tries[1])).toBeGreaterThan(700);
  });

  test("takes over a killed process's background work, and tells the caller of its request", async () => {
    await using fixture = await open();
    const holder = await startHolder(fixture);
    const answer = fixture.control.operations.request("keep", "the request").catch((error) => error);
    await holder.waitForLog(/took the request/);
    await holder.waitForLog(/took the chore/);
    const taken = [];
    const take = async (name) => void taken.push(name);
    await using _ = await startRunner(fixture.control, log, {
      requests: { keep: take },
      background: {
        chore: { wakeOn: [], pending: async () => (taken.length ? [] : ["the chore"]), run: take },
      },
    });
    await fixture.control.ping();
    expect(taken).toEqual([]);
    holder.signal("SIGKILL");
    expect(await answer).toMatchObject({ code: "interrupted" });
    await until(() => taken.length, promptly);
    expect(taken).toEqual(["the chore"]);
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
    await using target = await startTarget(fixture);
    holder.signal("SIGKILL");
    expect((await target.took(id)).move.attempt).toBe(2);
  });

  test("deposes a frozen worker, which can write nothing when it wakes", async () => {
    await using fixture = await open();
    const holder = await startHolder(fixture);
    const id = await fixture.newMove();
    await holder.waitForLog(/attempt 1/);
    holder.signal("SIGSTOP");
    await using target = await startTarget(fixture);
    await target.took(id);
    holder.signal("SIGCONT");
    await holder.waitForLog(/refused as deposed/);
    expect(await fixture.row(id)).toMatchObject({ attempt: 2, phase: "check" });
    expect(holder.running).toBe(true);
  });

  test("does not hide a move behind a job that is never delivered", async () => {
    await using fixture = await open();
    // This process takes jobs and does nothing about them.
    const swallowed = [];
    const deliver = (_kind, subject) => swallowed.push(subject);
    const thief = await fixture.control.openQueue({ names: ["moves"], schedules: [], deliver }, log);
    try {
      const holder = await startHolder(fixture);
      await until(async () => {
        const id = await fixture.newMove();
        await holder.waitForLog(new RegExp(`took ${id}`));
        return swallowed.includes(id) && /"kind":"move".*the queue has not delivered/.test(holder.logs());
      });
    } finally {
      await thief.close();
    }
  });

  test("loses no move and no process when the queue is wiped or a server restarts", async () => {
    await using fixture = await open();
    const holder = await startHolder(fixture);
    const truncate = async () => {
      const tables =
        "select string_agg('reshard_queue.' || tablename, ',') as names from pg_tables where schemaname = 'reshard_queue'";
      // A schema that was dropped is made again.
      const names = await until(async () => (await fixture.database.query(tables))[0].names);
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

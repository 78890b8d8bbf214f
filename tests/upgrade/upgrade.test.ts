import {
  audit,
  type Bank,
  createBank,
  leftovers,
  QUIET,
  startFleet,
  startPostgres,
  startProxy,
  startWorkload,
  until,
} from "@reshard/testkit";
import { expect, test } from "vitest";
import { latestFormat, readNodeMigrations } from "../../packages/node/src/schema/format.ts";
import { attempt, filesOf, migrate } from "../migrate/support.ts";
import { createSchemas, follow, owners } from "../plans/support.ts";
import { installRelease } from "./release.ts";

const RELEASED = "0c6a324f9243fca1d0a8de5f07ff6c8f21aceec1";

/** Each shard is named for the state in which the release leaves its move. */
const SHARDS = { switched: 0, switchedToRollBack: 1, ready: 2, planned: 3, copying: 4, inDoubt: 5 };
type Moves = Record<keyof typeof SHARDS, string>;

/** The release runs the last two files whole, and records them. */
const MIGRATIONS = {
  "1_memo.sql": "alter table accounts add memo text; alter table accounts alter memo set storage plain",
  "2_sections.sql": "-- Up Migration\nselect 1;\n-- Down Migration\nselect 2;",
  "3_unclear.sql": "select 1;\n-- rollback\nselect 3;",
};

test("today's services finish and roll back what the last release left, under its router's load", async () => {
  const release = await installRelease(RELEASED);
  await using server = await startPostgres({
    settings: { ...QUIET, max_connections: 400, max_replication_slots: 50, max_wal_senders: 50 },
  });
  await using proxy = await startProxy(server);
  await using fleet = await startFleet({ nodes: 0, cli: release.cli });
  const source = await fleet.addNode({ server, rewriteUrl: proxy.rewriteUrl });
  const target = await fleet.addNode({ server });
  await fleet.addNode({ server });
  await createSchemas(fleet, "unmoved", ["pg3"]);
  const formats = () =>
    Promise.all(fleet.nodes.map(async (node) => (await node.query("table reshard.format"))[0].version));

  const banks: Bank[] = [];
  for (const layout of ["schemas", "rows"] as const) {
    const bank = await createBank(fleet, { keyspace: `by_${layout}`, layout, shards: 6 });
    await migrate(fleet, bank.keyspace, MIGRATIONS);
    // A page for each account, which takes two minutes to copy at the lowest rate.
    const { settings, accountsAfter } = bank.shards[SHARDS.copying];
    await source.query(`${settings}; update accounts set memo = repeat('x', 5000)
      where id between ${accountsAfter + 1} and ${accountsAfter + bank.accounts}`);
    banks.push(bank);
  }
  const eachBank = <T>(work: (bank: Bank, index: number) => Promise<T>) => Promise.all(banks.map(work));

  // The shard in doubt has clients of its own, as they wait for as long as no service runs.
  await using load = new AsyncDisposableStack();
  const options = { createRouter: release.createRouter, direct: 0, paceMs: 25, deadlineMs: 120_000 };
  const others = Object.values(SHARDS).filter((shard) => shard !== SHARDS.inDoubt);
  const steady = await eachBank(async (bank) =>
    load.use(await startWorkload(bank, { ...options, shards: others })),
  );
  const waiting = await eachBank(async (bank) =>
    load.use(await startWorkload(bank, { ...options, routed: 1, paceMs: 100, shards: [SHARDS.inDoubt] })),
  );
  const advance = (workloads = [...steady, ...waiting]) =>
    Promise.all(workloads.map((one) => one.advance(3)));

  const rateOnTarget = async () => (await target.query("select rate from by_rows.currencies"))[0].rate;
  const ask = (id: string, verb: string) => fleet.must("POST", `/moves/${id}/${verb}`);
  async function startMove({ keyspace }: Bank, shard: number, wanted, options = {}): Promise<string> {
    const request = { keyspace, shards: [shard], to: target.name, maxPauseMs: 5000, ...options };
    const { id } = await fleet.must("POST", "/moves", request);
    await fleet.waitForMove(id, wanted);
    return id;
  }

  // The release's work.
  const left = await eachBank(async (bank): Promise<Moves> => {
    const switched = await startMove(bank, SHARDS.switched, "switched");
    const { id: planned } = await fleet.must("POST", "/plans", {
      keyspace: bank.keyspace,
      moves: [{ shards: [SHARDS.planned], to: target.name }],
      cutover: "manual",
      maxPauseMs: 5000,
      movesPerNode: 16,
    });
    const [switchedToRollBack, ready, inDoubt] = await Promise.all([
      startMove(bank, SHARDS.switchedToRollBack, "switched"),
      startMove(bank, SHARDS.ready, "ready", { cutover: "manual" }),
      startMove(bank, SHARDS.inDoubt, "ready", { cutover: "manual", maxPauseMs: 60_000 }),
      follow(fleet, planned).ask("start", ({ moves }) => moves[0].state === "ready"),
    ]);
    const hasBegun = ({ phase, progress }) => phase === "copy" && Number(progress?.bytes) > 0;
    const copying = await startMove(bank, SHARDS.copying, hasBegun, { maxBytesPerSecond: "64kB" });
    return { switched, switchedToRollBack, ready, planned, copying, inDoubt };
  });
  await source.query("update by_rows.currencies set rate = 2");
  await expect.poll(rateOnTarget).toBe("2");
  await advance();
  for (const { copying } of left) expect((await fleet.must("GET", `/moves/${copying}`)).phase).toBe("copy");

  // It dies when the source has committed a cutover of each layout, and before it hears of that.
  const old = fleet.orchestrator;
  await eachBank(async ({ keyspace }, index) => {
    const committed = Promise.withResolvers<void>();
    const replied = () => {
      committed.resolve();
      return old.exited;
    };
    void proxy.on(new RegExp(`change_owner\\('${keyspace}'[^;]*false\\)`), { replied, dropReply: true });
    await ask(left[index].inDoubt, "cutover");
    await committed.promise;
  });
  await old.stop("SIGKILL");
  const ownedInDoubt = `select from reshard.ownership where shard = ${SHARDS.inDoubt} and owned`;
  expect([...(await source.query(ownedInDoubt)), ...(await target.query(ownedInDoubt))]).toEqual([]);
  expect(await formats()).toEqual([1, 1, 1]);
  await source.query("update by_rows.currencies set rate = 3");
  await advance(steady);

  // Today's, at the address that the routers know.
  await fleet.startOrchestrator({ port: old.port });
  const latest = latestFormat(await readNodeMigrations());
  await expect.poll(formats).toEqual([latest, latest, latest]);
  await advance();
  await expect.poll(rateOnTarget).toBe("3");

  async function finish(id: string, verb: "cleanup" | "rollback") {
    await fleet.waitForMove(id, "switched");
    await advance();
    await ask(id, verb);
    await fleet.waitForMove(id, verb === "cleanup" ? "done" : "rolled-back");
  }
  async function cutOver(id: string) {
    await fleet.waitForMove(id, async () => (await fleet.api("POST", `/moves/${id}/cutover`)).status < 300);
    return id;
  }
  async function finishPlan(id: string) {
    const plan = follow(fleet, id);
    await cutOver((await plan.view()).moves[0].id);
    await plan.reach("switched");
    await plan.ask("cleanup", "done");
  }
  await Promise.all(
    left.flatMap((moves) => [
      finish(moves.switched, "cleanup"),
      finish(moves.switchedToRollBack, "rollback"),
      cutOver(moves.ready).then((id) => finish(id, "rollback")),
      finishPlan(moves.planned),
      fleet
        .must("PATCH", `/moves/${moves.copying}`, { maxBytesPerSecond: null })
        .then(() => finish(moves.copying, "cleanup")),
      finish(moves.inDoubt, "cleanup"),
    ]),
  );

  for (const { keyspace } of banks) {
    const route = `/keyspaces/${keyspace}/migrations`;
    expect(await fleet.must("POST", route, { files: filesOf(MIGRATIONS), dryRun: true })).toEqual({
      pending: [],
    });
    const run = await attempt(fleet, keyspace, {
      ...MIGRATIONS,
      "4_later.sql": "alter table appends add later int",
    });
    expect(run).toMatchObject({ state: "done", error: null });
  }
  await advance();
  await load.disposeAsync();

  for (const bank of banks) {
    expect(await owners(fleet, bank.keyspace)).toEqual(["pg2", "pg1", "pg1", "pg2", "pg2", "pg2"]);
    expect((await audit(bank)).problems).toEqual([]);
    // A serializable transaction may fail at any time, and the application tries it again.
    const errors = bank.journal.writes.flatMap(({ error }) => (error && error.code !== "40001" ? error : []));
    expect(errors).toEqual([]);
  }
  const moveIds = left.flatMap(({ planned, ...moves }) => Object.values(moves));
  const things = [...(await leftovers(source)), ...(await leftovers(target))];
  expect(things.filter((thing) => moveIds.some((id) => thing.includes(id.slice(-12))))).toEqual([]);
  await until(async () => (await fleet.must("GET", "/doctor")).findings.length === 0, {
    what: "a clean doctor",
  });
});

import {
  audit,
  type BankOptions,
  createBank,
  type PostgresOptions,
  QUIET,
  startFleet,
  startProxy,
  startSeveral,
  startWorkload,
  until,
} from "@reshard/testkit";
import { expect } from "vitest";
import { findResidue, readGrants } from "../faults/residue.ts";
import { startMove } from "./shard.ts";

/** One worker, and two nodes on servers of their own, which reshard reaches through proxies. For one test at a time. */
export async function startStage(settings: PostgresOptions["settings"] = {}, env = {}) {
  await using stack = new AsyncDisposableStack();
  const fleet = stack.use(await startFleet({ nodes: 0, worker: false, env }));
  const [servers, firstWorker] = await Promise.all([
    startSeveral(stack, 2, { settings: { ...QUIET, ...settings } }),
    fleet.startWorker(),
  ]);
  const nodes = [];
  for (const server of servers) {
    const proxy = stack.use(await startProxy(server));
    const node = await fleet.addNode({ server, rewriteUrl: proxy.rewriteUrl });
    await node.query("create role teller");
    nodes.push(Object.assign(node, { server, proxy }));
  }
  const [source, target] = nodes;
  let banks = 0;

  /** A bank of two shards on the source. Disposing of it ends the faults and the moves that a failed test left. */
  async function openBank(options: BankOptions = {}) {
    const bank = await createBank(fleet, { keyspace: `bank${++banks}`, ...options });
    const [schema, otherSchema] = bank.shards.map((shard) => shard.schema);
    await source.query(`grant usage, create on schema ${schema} to teller`);
    const grants = await readGrants(bank);
    const resources = new AsyncDisposableStack();
    const moves = [];
    resources.defer(async () => {
      if (!stage.worker.running) await stage.replaceWorker();
      for (const { id } of moves) {
        await fleet.api("POST", `/moves/${id}/cancel`);
        await fleet.api("POST", `/moves/${id}/cleanup`);
        await fleet.waitForMove(id, ["done", "cancelled", "rolled-back", "failed"]);
      }
    });
    const workloads = [];
    return {
      bank,
      schema,
      otherSchema,
      async load(own = {}) {
        workloads.push(resources.use(await startWorkload(bank, { paceMs: 20, ...own })));
        return workloads.at(-1);
      },
      /** A session that is in a transaction, which ends with the test at the latest. */
      async begin(node, sql = "") {
        const session = resources.adopt(await node.connect(), (client) => client.end());
        await session.query(`begin; ${sql}`);
        return Object.assign(session, { pid: session.processID });
      },
      async move(request = {}) {
        moves.push(await startMove(fleet, bank.keyspace, request));
        return moves.at(-1);
      },
      owners: async () => (await bank.map()).shards.map(({ node }) => node),
      expectGrantsIntact: async () => expect(await readGrants(bank)).toEqual(grants),
      /** Ends the move. Every write is then there once, nothing was repaired, and nothing is left. */
      async expectCleanEnd({ failedWrites = false } = {}) {
        for (const workload of workloads) await workload.advance(3).then(workload.stop);
        await moves.at(-1).ask("cleanup", ["done", "cancelled", "rolled-back"]);
        for (const move of moves) expect((await move.read()).verification?.mismatches ?? []).toEqual([]);
        expect((await audit(bank)).problems).toEqual([]);
        if (!failedWrites) expect(bank.journal.errors()).toEqual({});
        await expect.poll(() => findResidue(bank, grants)).toEqual([]);
      },
      async [Symbol.asyncDispose]() {
        for (const { proxy, server } of nodes) {
          proxy.disarm();
          proxy.heal();
          await server.start();
        }
        await resources.disposeAsync();
      },
    };
  }

  const owned = stack.move();
  const stage = {
    fleet,
    source,
    target,
    openBank,
    worker: firstWorker,
    async replaceWorker() {
      await stage.worker.stop("SIGKILL");
      stage.worker = await fleet.startWorker();
    },
    [Symbol.asyncDispose]: () => owned.disposeAsync(),
  };
  return stage;
}

export const slotsOf = (node) => node.query("select * from pg_replication_slots where not temporary");

export const countOf = async (node, from: string): Promise<number> =>
  (await node.query(`select count(*)::integer as n from ${from}`))[0].n;

export const untilCount = (node, from: string, count: number) =>
  until(async () => (await countOf(node, from)) === count, { what: `${count} of ${from}` });

/** Adds to the server's log without touching a table. */
export const writeWal = (node, megabytes: number) =>
  node.query(`select pg_logical_emit_message(true, 'filler', repeat('x', ${megabytes} * 1024 * 1024))`);

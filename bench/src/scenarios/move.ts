import { run } from "@reshard/testkit";
import { SHAPES, shop } from "../data.ts";
import { type Moved, reportProfile, timeMove } from "../move.ts";
import { peers } from "../peers.ts";
import { race, report } from "../report.ts";
import { discard, loadSource, type Rig, registerSchemas, startLoneWorker } from "../rig.ts";

const SUBSCRIPTION = "subscription, indexes in place";

/** Debian's pgcopydb calls the pg_dump of its own day, which refuses a newer server. */
async function hasPgcopydb({ source }: Rig): Promise<boolean> {
  return source.major === 15 && (await run("pgcopydb", ["--version"]).then(Boolean, () => false));
}

export async function moveTime(rig: Rig): Promise<void> {
  const dataset = shop(1);
  const source = await loadSource(rig, dataset);
  const others = peers(rig, source, dataset);
  // pgcopydb copies the whole database, so it runs before reshard has put anything there.
  const early = (await hasPgcopydb(rig)) ? await race(rig.runs, { pgcopydb: others.pgcopydb }) : {};
  await registerSchemas(rig, source);
  const moves: Moved[] = [];
  const series = await race(rig.runs, {
    reshard: () => timeMove(rig, source, moves),
    [SUBSCRIPTION]: others.subscription,
    "subscription, secondary indexes afterwards": others.deferredSubscription,
    "pg_dump | psql": others.dump,
    "COPY | COPY, then all indexes": others.floor,
  });
  report(
    "A schema of 3.5 million rows, from POST to switched, verified",
    "s",
    { ...series, ...early },
    "reshard",
  );
  reportProfile(moves);
  await discard(rig, source);
}

export async function rowsMoveTime(rig: Rig): Promise<void> {
  const dataset = shop(1);
  const source = await loadSource(rig, dataset);
  const names = ["shard.accounts", "shard.orders", "shard.events"];
  await rig.fleet.must("POST", "/keyspaces", {
    name: source.name,
    nodes: [source.name],
    layout: { kind: "rows", tables: Object.fromEntries(names.map((name) => [name, "tenant_id"])) },
    routing: { kind: "hash", shards: 1024 },
  });
  const half = Array.from({ length: 512 }, (_, shard) => shard);
  const others = peers(
    rig,
    source,
    dataset,
    `table ${names.map((name) => `${name} where (tenant_id % 2 = 0)`)}`,
  );
  const moves: Moved[] = [];
  const series = await race(rig.runs, {
    reshard: () => timeMove(rig, source, moves, half),
    "row-filtered subscription, indexes in place": others.subscription,
    "the same, secondary indexes afterwards": others.deferredSubscription,
  });
  report("Half of the same rows, in the rows layout, to an empty node", "s", series, "reshard");
  reportProfile(moves);
  await discard(rig, source);
}

export async function shapes(rig: Rig): Promise<void> {
  for (const [name, dataset] of Object.entries(SHAPES)) {
    const source = await loadSource(rig, dataset);
    await registerSchemas(rig, source);
    const others = peers(rig, source, dataset);
    const moves: Moved[] = [];
    const series = await race(1, {
      reshard: () => timeMove(rig, source, moves),
      [SUBSCRIPTION]: others.subscription,
      "pg_dump | psql": others.dump,
    });
    report(`Moving ${name}`, "s", series, "reshard");
    reportProfile(moves);
    await discard(rig, source);
  }
}

export async function scale(rig: Rig): Promise<void> {
  const [times, memory]: [Record<string, number[]>, Record<string, number[]>] = [{}, {}];
  for (const factor of [1, 10]) {
    const source = await loadSource(rig, shop(factor));
    await using worker = await startLoneWorker(rig);
    await registerSchemas(rig, source);
    times[`${3.5 * factor} million rows`] = [await timeMove(rig, source)];
    memory[`${3.5 * factor} million rows`] = [worker.peakMegabytes()];
    await discard(rig, source);
  }
  report("Move time by size", "s", times);
  report("Peak memory of the worker", "MB", memory);
}

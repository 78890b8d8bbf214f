import { setTimeout as sleep } from "node:timers/promises";
import { type FleetNode, type NodeOptions, startProxy } from "@reshard/testkit";
import { counters } from "../data.ts";
import { startLoad, type Window } from "../load.ts";
import { type Moved, move, reportProfile } from "../move.ts";
import { report } from "../report.ts";
import { discard, loadSource, type Rig, registerSchemas, settle, withTarget } from "../rig.ts";

const RATE = 750;
const WARM_UP_MS = 500;
/** The first writes on the new owner belong to the move. */
const AFTERMATH_MS = 300;

interface Trial {
  title: string;
  source: FleetNode;
  rows: number | number[];
  shards: number;
  rate: number;
  target?: NodeOptions;
  /** Both nodes are analyzed before the cutover, as autovacuum would in time. */
  analyzed?: boolean;
}

/** Moves under load, and then runs the same load for as long with no move. */
async function measure(
  rig: Rig,
  { title, source, rows, shards, rate, target: options, analyzed }: Trial,
): Promise<void> {
  const runs: { moved: Moved; moving: Window; quiet: Window }[] = [];
  const all = Array.from({ length: shards }, (_, shard) => shard);
  for (let run = 0; run < 2 * rig.runs - 1; run++) {
    const once = async (target: FleetNode) => {
      await settle(source, target);
      await using load = await startLoad(rig, source, rows, rate);
      await sleep(WARM_UP_MS);
      let moved!: Moved;
      const moving = await load.during(async () => {
        const analyze = () => Promise.all([source, target].map((node) => node.query("analyze")));
        moved = await move(rig, source, target, all, analyzed ? analyze : undefined);
        await sleep(AFTERMATH_MS);
      });
      await moved.undo();
      await sleep(WARM_UP_MS);
      runs.push({
        moved,
        moving,
        quiet: await load.during(() => sleep(moved.seconds * 1000 + AFTERMATH_MS)),
      });
    };
    await withTarget(rig, once, options);
  }
  const both = (field: keyof Window) => ({
    "during the move": runs.map(({ moving }) => moving[field]),
    "with no move": runs.map(({ quiet }) => quiet[field]),
  });
  report(`${title}: from POST to switched`, "s", { reshard: runs.map(({ moved }) => moved.seconds) });
  report("  longest gap in writes", "ms", {
    ...both("longestGapMs"),
    "the cutover's own pause": runs.map(({ moved }) => moved.pauseMs),
  });
  report("  writes", "/s", both("writesPerSecond"));
  report("  p99 of a write", "ms", both("p99Ms"));
  reportProfile(runs.map(({ moved }) => moved));
}

export async function pause(rig: Rig): Promise<void> {
  const rows = 100_000;
  const source = await loadSource(rig, counters(rows));
  await registerSchemas(rig, source);
  await measure(rig, { title: `100,000 rows under ${RATE} writes/s`, source, rows, shards: 1, rate: RATE });
  let peak: number;
  {
    await using load = await startLoad(rig, source, rows);
    peak = (await load.during(() => sleep(3000))).writesPerSecond;
  }
  await measure(rig, {
    title: `The same at half of the peak of ${Math.round(peak)} writes/s`,
    source,
    rows,
    shards: 1,
    rate: peak / 2,
  });
  await discard(rig, source);
}

export async function manySchemas(rig: Rig): Promise<void> {
  const [rows, names] = [1000, Array.from({ length: 120 }, (_, shard) => `shard_${shard}`)];
  const source = await loadSource(rig, counters(rows), names);
  await registerSchemas(rig, source, names);
  await measure(rig, {
    title: `120 schemas in one move under ${RATE} writes/s`,
    source,
    rows,
    shards: names.length,
    rate: RATE,
  });
  await discard(rig, source);
}

/** The moves with the most work in their pause. Every write goes to a moving shard. */
export async function wideMoves(rig: Rig): Promise<void> {
  const few = counters(100);
  const names = Array.from({ length: 500 }, (_, shard) => `shard_${shard}`);
  const tables = few.tables.replace("id integer", "id serial");
  const schemas = await loadSource(
    rig,
    { ...few, tables, indexes: "select setval('items_id_seq', 100)" },
    names,
  );
  await registerSchemas(rig, schemas, names);
  const trial = { rate: RATE, analyzed: true };
  await measure(rig, {
    ...trial,
    title: "500 schemas with sequences",
    source: schemas,
    rows: 100,
    shards: 500,
  });
  await discard(rig, schemas);

  const shared = await loadSource(rig, counters(100_000), ["public"]);
  await rig.fleet.must("POST", "/keyspaces", {
    name: shared.name,
    nodes: [shared.name],
    layout: { kind: "rows", tables: { "public.items": "id" } },
    routing: { kind: "hash", shards: 16_384 },
  });
  const moving = await shared.query("select id from items where reshard.shard_of($1, id::text) < 1024", [
    shared.name,
  ]);
  const rows = moving.map(({ id }) => id);
  await measure(rig, { ...trial, title: "1,024 of 16,384 shards", source: shared, rows, shards: 1024 });
  await discard(rig, shared);
}

/** The writers find a row by a plain index. The table has no key by which the stream could. */
export async function keyless(rig: Rig): Promise<void> {
  const rows = 1_000_000;
  const source = await loadSource(rig, { ...counters(rows), keys: "create index on items (id)" });
  await registerSchemas(rig, source);
  await measure(
    { ...rig, runs: 1 },
    {
      title: `A keyless table of a million rows under ${RATE} updates/s`,
      source,
      rows,
      shards: 1,
      rate: RATE,
    },
  );
  await discard(rig, source);
}

/** Only reshard's own connections are delayed, to both nodes. */
export async function latency(rig: Rig): Promise<void> {
  const rows = 100_000;
  await using toSource = await startProxy(rig.source);
  await using toTarget = await startProxy(rig.target);
  const source = await loadSource(rig, counters(rows), undefined, { rewriteUrl: toSource.rewriteUrl });
  await registerSchemas(rig, source);
  for (const roundTripMs of [2, 30]) {
    for (const proxy of [toSource, toTarget]) proxy.delay(roundTripMs / 2);
    const title = `100,000 rows under ${RATE} writes/s, ${roundTripMs} ms from both nodes`;
    await measure(
      { ...rig, runs: 1 },
      { title, source, rows, shards: 1, rate: RATE, target: { rewriteUrl: toTarget.rewriteUrl } },
    );
  }
  await discard(rig, source);
}

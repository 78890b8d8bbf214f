import { setTimeout as sleep } from "node:timers/promises";
import { MEASURES, type Measure, solve } from "@reshard/shardmap";
import {
  audit,
  type Bank,
  createBank,
  type Fleet,
  type FleetNode,
  startWorkload,
  until,
} from "@reshard/testkit";
import { race, report } from "../report.ts";
import { type Rig, seconds } from "../rig.ts";

/** The planner alone: 16,384 uneven shards, from 200 nodes of three weights to 256. */
export async function planning(rig: Rig): Promise<void> {
  const nodes = Array.from({ length: 256 }, (_, i) => ({ name: `pg${i}`, weight: 1 + (i % 3) }));
  const shards = Array.from({ length: 16_384 }, (_, id) => ({
    id,
    node: `pg${id % 200}`,
    bytes: 2 ** 20 * (1 + ((id * 7919) % 1000)),
    load: 1000 / (1 + ((id * 104_729) % 997)),
  }));
  const moves: Record<string, number[]> = {};
  const timed = (by: Measure) => () =>
    seconds(async () => {
      moves[`by ${by}`] = [solve({ nodes, shards, by, tolerance: by === "count" ? 0 : 0.1 }).moves.length];
    });
  const series = await race(rig.runs, Object.fromEntries(MEASURES.map((by) => [`by ${by}`, timed(by)])));
  report("Planning 16,384 shards on 256 nodes", "s", series);
  report("The moves in those plans", "", moves);
}

/** Runs `use` on a bank that starts on the first `owners` of `count` new nodes, and audits it afterward. */
async function withBank(
  { fleet, source, target }: Rig,
  { count, owners, shards }: Record<"count" | "owners" | "shards", number>,
  use: (bank: Bank<Fleet>, nodes: FleetNode[]) => Promise<void>,
): Promise<void> {
  const nodes: FleetNode[] = [];
  while (nodes.length < count)
    nodes.push(await fleet.addNode({ server: nodes.length % 2 ? target : source }));
  const bank = await createBank(fleet, { shards, accounts: 100, nodes: nodes.slice(0, owners) });
  await use(bank, nodes);
  const faults = [...(await audit(bank)).problems, ...Object.keys(bank.journal.errors())];
  if (faults.length > 0) throw new Error(`The clients saw faults: ${faults.slice(0, 10).join("; ")}`);
  await fleet.must("DELETE", `/keyspaces/${bank.keyspace}?force=true`);
  for (const node of nodes) await fleet.removeNode(node);
}

async function rebalance({ fleet, keyspace }: Bank<Fleet>, nodes: FleetNode[], by: Measure) {
  const request = { keyspace, goal: "rebalance", by, nodes: nodes.map(({ name }) => name), retain: 0 };
  const asked = Date.now();
  const { id } = await fleet.must("POST", "/plans", request);
  const proposing = (Date.now() - asked) / 1000;
  await fleet.must("POST", `/plans/${id}/start`);
  const ended = async () => {
    const view = await fleet.must("GET", `/plans/${id}`);
    return view.state !== "running" && view;
  };
  const plan = await until(ended, { timeoutMs: 3_600_000, intervalMs: 500 });
  if (plan.state !== "done") throw new Error(JSON.stringify(plan));
  const moves: { shards: number[]; pauseMs: number }[] = plan.moves;
  return { proposing, running: (Date.parse(plan.finishedAt) - Date.parse(plan.startedAt)) / 1000, moves };
}

/** One plan takes schemas of three tables each from 2 nodes to 6, under load. */
export function growth(rig: Rig, shards = 480): Promise<void> {
  return withBank(rig, { count: 6, owners: 2, shards }, async (bank, nodes) => {
    await using _ = await startWorkload(bank, { paceMs: 20 });
    const { proposing, running, moves } = await rebalance(bank, nodes, "count");
    const moved = moves.flatMap((move) => move.shards).length;
    report(`${shards} schemas from 2 nodes to 6: ${moved} of them in ${moves.length} moves`, "s", {
      "measure, plan and check": [proposing],
      "from the start to the end of cleanup": [running],
    });
    report("The pause of each move", "ms", { pause: moves.map(({ pauseMs }) => pauseMs) });
  });
}

const WATCH_MS = 5000;

/** Most writes go to the shards of one node in four. The shares are those that the clients saw, not reshard's figures. */
export function cooling(rig: Rig): Promise<void> {
  return withBank(rig, { count: 4, owners: 4, shards: 16 }, async (bank, nodes) => {
    await using _everywhere = await startWorkload(bank, { routed: 1, direct: 0 });
    await using _skewed = await startWorkload(bank, { routed: 4, direct: 0, shards: [0, 4, 8, 12] });
    async function busiestShare(): Promise<number> {
      const first = bank.journal.writes.length;
      await sleep(WATCH_MS);
      const writes = bank.journal.writes.slice(first);
      const counts = nodes.map(({ name }) => writes.filter(({ node }) => node === name).length);
      return (100 * Math.max(...counts)) / writes.length;
    }
    const before = await busiestShare();
    const { proposing, running, moves } = await rebalance(bank, nodes, "load");
    const after = await busiestShare();
    const moved = moves.flatMap((move) => move.shards).length;
    report("The busiest of 4 nodes' share of the writes", "%", {
      before: [before],
      "after a rebalance by load": [after],
    });
    report(`That rebalance, which moved ${moved} of 16 shards`, "s", {
      "plan and run": [proposing + running],
    });
  });
}

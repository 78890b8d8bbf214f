import { join } from "node:path";
import { type FleetNode, run } from "@reshard/testkit";
import { access } from "../peers.ts";
import { race, report } from "../report.ts";
import { discard, type Rig, registerSchemas, settle } from "../rig.ts";

const TABLES = ["accounts", "tellers", "branches", "history"].map((name) => `public.pgbench_${name}`);

async function pgbench(rig: Rig, node: FleetNode, ...args: string[]): Promise<string> {
  await using login = access(node);
  return await run(join(rig.source.bin, "pgbench"), [...args, ...login.urls], { env: login.env });
}

/** What a registered keyspace costs the application while nothing moves, by pgbench's own TPC-B with its defaults. */
export async function fence(rig: Rig): Promise<void> {
  const load = async () => {
    const node = await rig.fleet.addNode({ server: rig.source });
    await pgbench(rig, node, "--initialize", "--scale=10");
    return node;
  };
  const [plain, schemas, rows] = [await load(), await load(), await load()];
  await registerSchemas(rig, schemas, ["public"]);
  await rig.fleet.must("POST", "/keyspaces", {
    name: rows.name,
    nodes: [rows.name],
    layout: { kind: "rows", tables: Object.fromEntries(TABLES.map((table) => [table, "bid"])) },
    routing: { kind: "hash", shards: 1024 },
  });
  const throughput = (node: FleetNode) => async () => {
    await settle(node);
    return Number(
      /^tps = ([\d.]+)/m.exec(await pgbench(rig, node, "--client=4", "--jobs=2", "--time=4"))?.[1],
    );
  };
  const series = await race(2 * rig.runs - 1, {
    unregistered: throughput(plain),
    schemas: throughput(schemas),
    rows: throughput(rows),
  });
  const { unregistered = [] } = series;
  for (const layout of ["schemas", "rows"]) {
    report(
      `TPC-B with no move, ${layout} layout`,
      "/s",
      { [layout]: series[layout] ?? [], unregistered },
      layout,
    );
  }
  for (const node of [plain, schemas, rows]) await discard(rig, node);
}

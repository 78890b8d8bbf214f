import { randomInt } from "node:crypto";
import { createRouter } from "@reshard/router";
import type { FleetNode } from "@reshard/testkit";
import pg from "pg";
import { median, race, report } from "../report.ts";
import { create, discard, type Rig, registerSchemas, seconds } from "../rig.ts";

const [ROWS, CLIENTS, SCHEMAS] = [20_000, 8, 16];
/** Many short turns, so that all contenders see the same machine. */
const [TURN_MS, TURNS_PER_RUN] = [150, 4];
const WARM_UP_READS = 6000;
const TABLE = `create table items as select id, md5(id::text) as name, now() as made_at from generate_series(1, ${ROWS}) id;
  alter table items add primary key (id); analyze items`;
const sqlOn = (table: string) => `select * from ${table} where id = $1`;

type Read = (id: number) => Promise<pg.QueryResult>;

/** A read by primary key, the cheapest query there is and so the one on which the router's cost shows most. */
export async function router(rig: Rig): Promise<void> {
  for (const layout of ["schemas", "rows"]) {
    const node = await rig.fleet.addNode({ server: rig.source });
    const schemas =
      layout === "rows" ? ["public"] : Array.from({ length: SCHEMAS }, (_, id) => `shard_${id}`);
    for (const schema of schemas) await create(node, schema, [TABLE]);
    if (layout === "schemas") await registerSchemas(rig, node, schemas);
    else
      await rig.fleet.must("POST", "/keyspaces", {
        name: node.name,
        nodes: [node.name],
        layout: { kind: "rows", tables: { "public.items": "id" } },
        routing: { kind: "hash", shards: 1024 },
      });
    await compare(rig, node, layout, schemas);
    await discard(rig, node);
  }
}

async function compare(
  { fleet, runs }: Rig,
  node: FleetNode,
  layout: string,
  schemas: string[],
): Promise<void> {
  let trips = 0;
  const { username, password } = new URL(node.url);
  const settings = {
    max: CLIENTS,
    onConnect: (client: pg.ClientBase) =>
      void (client as pg.Client).connection.on("readyForQuery", () => trips++),
  };
  const connection = { ...settings, user: username, password: decodeURIComponent(password) };
  const options = { url: fleet.url, token: fleet.readToken, keyspace: node.name, connection };
  await using routed = await createRouter(options);
  await using unprepared = await createRouter({ ...options, prepare: false });
  const pool = new pg.Pool({ ...settings, connectionString: node.url });
  const [own, qualified] = [sqlOn("items"), schemas.map((schema) => sqlOn(`${schema}.items`))];
  const reads: Record<string, Read> = {
    router: (id) => routed.query(id, own, [id]),
    pg: (id) => pool.query(qualified[id % qualified.length] as string, [id]),
    "router, with prepare: false": (id) => unprepared.query(id, own, [id]),
    "pg, with named statements": (id) => {
      const place = id % qualified.length;
      return pool.query({ name: `read_${place}`, text: qualified[place] as string, values: [id] });
    },
  };
  const each = (measure: (read: Read) => Promise<number>) =>
    Object.fromEntries(Object.entries(reads).map(([name, read]) => [name, () => measure(read)]));
  const perSecond = (clients: number) => each(async (read) => (await turn(read, clients)).perSecond);

  // By count, as V8 optimizes a function and PostgreSQL settles on a plan only after so many calls.
  for (const read of Object.values(reads)) {
    for (let made = 0; made < WARM_UP_READS; ) made += (await turn(read, CLIENTS)).count;
  }
  report(
    `Keyed reads, ${CLIENTS} clients, ${layout} layout`,
    "/s",
    await race(runs * TURNS_PER_RUN, perSecond(CLIENTS)),
    "router",
  );
  const alone = await race(runs, perSecond(1));
  report("The same, one client", "/s", alone, "router");

  const tripsPerRead = async (read: Read) => {
    trips = 0;
    const { count } = await turn(read, CLIENTS);
    return trips / count;
  };
  report("Round trips for each read", "", await race(1, each(tripsPerRead)));

  const routeAll = async () => {
    for (let id = 1; id <= ROWS; id++) routed.route(id);
  };
  const { micros = [] } = await race(runs * TURNS_PER_RUN, {
    micros: async () => ((await seconds(routeAll)) * 1e6) / ROWS,
  });
  const queryMicros = 1e6 / median(alone.pg ?? []);
  report("Routing one key", "µs", { routing: micros });
  report("As a share of one read by pg", "%", { routing: micros.map((took) => (100 * took) / queryMicros) });
  await pool.end();
}

async function turn(read: Read, clients: number): Promise<{ count: number; perSecond: number }> {
  let count = 0;
  const end = performance.now() + TURN_MS;
  const client = async () => {
    for (; performance.now() < end; count++) {
      if ((await read(randomInt(ROWS) + 1)).rowCount !== 1) throw new Error("A read did not find its row");
    }
  };
  const took = await seconds(() => Promise.all(Array.from({ length: clients }, client)));
  return { count, perSecond: count / took };
}

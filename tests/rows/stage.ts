import { isDeepStrictEqual } from "node:util";
import { shardOf } from "@reshard/shardmap";
import {
  type Database,
  type Fleet,
  leftovers,
  sharedNodes,
  startFleet,
  startProxy,
  until,
} from "@reshard/testkit";
import { expect } from "vitest";
import { type Contents, rowsOf } from "../support/judge.ts";
import { runIn, startMove, type TestMove, uniqueName } from "../support/shard.ts";

export const SHARDS = 4;

/** The least positive integer key of each shard. */
export function tenantsOf(hash = "hashtext"): number[] {
  const keys = Array.from({ length: 200 }, (_, i) => i + 1);
  const routing = { kind: "hash", hash, shards: SHARDS };
  return Array.from({ length: SHARDS }, (_, shard) => keys.find((key) => shardOf(routing, key) === shard));
}

/** Three nodes, the second behind a proxy. Each test brings a schema of its own. */
export async function startStage() {
  await using stack = new AsyncDisposableStack();
  const proxy = stack.use(await startProxy(sharedNodes()[1]));
  const fleet = stack.use(await startFleet({ nodes: 1 }));
  await fleet.addNode({ server: sharedNodes()[1], rewriteUrl: proxy.rewriteUrl });
  await fleet.addNode();
  const owned = stack.move();
  return { fleet, proxy, [Symbol.asyncDispose]: () => owned.disposeAsync() };
}

export type Stage = Awaited<ReturnType<typeof startStage>>;

/** Gives a layout's table names their schema. */
export function qualify(schema: string, { tables, reference = [], local = [], ...rest }) {
  const full = (name) => `${schema}.${name}`;
  const rules = Object.entries(tables).map(([name, rule]) => [
    full(name),
    rule.via ? { ...rule, via: full(rule.via) } : rule,
  ]);
  return {
    kind: "rows",
    tables: Object.fromEntries(rules),
    reference: reference.map(full),
    local: local.map(full),
    ...rest,
  };
}

/** Makes tables on a node in a new schema, and registers them as a keyspace of that name. */
export async function createApp(fleet: Fleet, ddl: string, layout, { hash = "hashtext", on = "pg1" } = {}) {
  const name = uniqueName("app");
  const home = fleet.node(on);
  await runIn(home, name, `create schema ${name}; ${ddl.replaceAll(":schema", name)}`);
  const classes = typeof layout === "function" ? await layout(name) : layout;
  const routing = { kind: "hash", hash, shards: SHARDS };
  await fleet.must("POST", "/keyspaces", { name, nodes: [on], layout: qualify(name, classes), routing });

  const app = {
    name,
    run: (node: Database, ...scripts: string[]) => runIn(node, name, ...scripts),
    query: (node: Database, sql: string) => node.query(`set local search_path = ${name}; ${sql}`),
    rows: (node: Database) => rowsOf(node, name),
    relayout: (next) => fleet.must("PATCH", `/keyspaces/${name}`, { layout: qualify(name, next) }),
    start: (shards: number[], to = "pg2", options = {}) =>
      startMove(fleet, name, { shards, to, cutover: "manual", ...options }),
    /** Moves shards for good. */
    async move(shards: number[], to = "pg2", options = {}) {
      const move = await app.start(shards, to, { cutover: "auto", retain: 0, ...options });
      await move.reach("done");
      await expectUnrepaired(move);
      return move;
    },
    /** The findings with which a move is refused. */
    async refusal(shards: number[], to = "pg2") {
      const { status, body } = await fleet.api("POST", "/moves", { keyspace: name, shards, to });
      expect(status, JSON.stringify(body)).toBeGreaterThanOrEqual(400);
      return body.findings;
    },
    /** Removes the keyspace, and with it the streams of its reference tables. */
    [Symbol.asyncDispose]: async () => void (await fleet.api("DELETE", `/keyspaces/${name}`)),
  };
  return app;
}

export type App = Awaited<ReturnType<typeof createApp>>;

export async function expectUnrepaired(move: TestMove, stage?: string): Promise<void> {
  const { error, verification } = await move.read();
  expect({ error, mismatches: verification?.mismatches }, stage).toEqual({ error: null, mismatches: [] });
}

/** Waits for a stream to bring `look` to `want`, and shows the difference if it does not. */
export async function expectSoon(look: () => Promise<unknown>, want: unknown, stage?: string): Promise<void> {
  const equal = async () => isDeepStrictEqual(await look().catch(() => {}), want);
  await until(equal).catch(async () => expect(await look(), stage).toEqual(want));
}

/** The rows of all the parts, table by table. */
export function union(...parts: Contents[]): Contents {
  const tables = new Set(parts.flatMap(Object.keys));
  return Object.fromEntries(
    [...tables].map((table) => [table, parts.flatMap((part) => part[table] ?? []).sort()]),
  );
}

/** What moves have left on a node. The fence is not theirs, and stays. */
export async function remains(node: Database): Promise<string[]> {
  return (await leftovers(node)).filter(
    (thing) => !/^trigger reshard_(insert|update|delete|truncate|reference) /.test(thing),
  );
}

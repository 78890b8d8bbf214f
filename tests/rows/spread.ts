import { setTimeout as sleep } from "node:timers/promises";
import { shardOf } from "@reshard/shardmap";
import { createDatabase, type Database, type Fleet, until } from "@reshard/testkit";
import { expect } from "vitest";
import { open } from "../router/open.ts";
import { rowsOf } from "../support/judge.ts";
import { startMove } from "../support/shard.ts";
import { expectUnrepaired, union } from "./stage.ts";

export interface Application {
  key: string;
  load(node: Database): Promise<unknown>;
  /** The write of that number: a tenant, and statements that give the same rows wherever and in whatever order they run. */
  write(n: number): { tenant: string | number; sql: string };
}

/** Foreign keys are not checked for a move's own writes, so each is added again here, which checks every row. */
const CHECK_FOREIGN_KEYS = `do $$ declare k record; begin
  for k in select conrelid::regclass as child, pg_get_constraintdef(oid) as rule from pg_constraint
           where contype = 'f' and conparentid = 0 and connamespace = 'public'::regnamespace
  loop execute format('alter table %s add %s', k.child, k.rule); end loop; end $$`;
const COUNT_FOREIGN_KEYS =
  "select count(*)::integer from pg_constraint where contype = 'f' and convalidated and connamespace = 'public'::regnamespace";

/**
 * Spreads the application from the fleet's first node over all, by inspect's draft and under load. Together
 * the nodes must then hold what a twin does that got the acknowledged writes. Returns the draft's layout.
 */
export async function expectExactSpread(fleet: Fleet, { key, load, write }: Application) {
  const [first, ...others] = fleet.nodes;
  await using twin = await createDatabase();
  await Promise.all([load(first), load(twin)]);
  const { draft, findings } = await fleet.must("POST", "/nodes/pg1/inspect", { key });
  expect(findings).toEqual([]);
  await fleet.must("POST", "/keyspaces", draft);

  await using router = await open(fleet, draft.name);
  const [acknowledged, errors, served] = [[], [], new Set()];
  let [running, written] = [true, 0];
  const clients = [0, 1].map(async () => {
    for (; running; await sleep(100)) {
      const { tenant, sql } = write(++written);
      await router
        .transaction(tenant, (client) => client.query(sql))
        .then(
          () => acknowledged.push(sql) && served.add(router.route(tenant).node),
          (error) => errors.push(`${error.message}, in: ${sql}`),
        );
    }
  });
  const stop = async () => {
    running = false;
    await Promise.all(clients);
  };
  await using _writers = { [Symbol.asyncDispose]: stop };

  const all = Array.from({ length: draft.routing.shards }, (_, id) => id);
  for (const [i, { name }] of others.entries()) {
    const shards = all.filter((id) => id % fleet.nodes.length === i + 1);
    const move = await startMove(fleet, draft.name, { shards, to: name, retain: 0, maxPauseMs: 2000 });
    await fleet.waitForMove(move.id, "done", { timeoutMs: 240_000 });
    await expectUnrepaired(move);
  }
  await until(() => served.size === fleet.nodes.length, { what: "writes to every node" });
  await stop();
  expect(errors).toEqual([]);

  await twin.query(acknowledged.join(";"));
  const [want, ...parts] = await Promise.all([twin, ...fleet.nodes].map((node) => rowsOf(node, "public")));
  const only = (contents, names = []) =>
    Object.fromEntries(names.map((name) => [name, contents[name.replace("public.", "")]]));
  const { tables, reference } = draft.layout;
  expect(only(union(...parts), Object.keys(tables))).toEqual(only(want, Object.keys(tables)));
  const keyed = Object.keys(tables).filter((table) => tables[table] === key);
  for (const [i, node] of fleet.nodes.entries()) {
    expect(only(parts[i], reference)).toEqual(only(want, reference));
    const tenants = await node.query(
      keyed.map((table) => `select ${key} as tenant from ${table}`).join(" union "),
    );
    expect(new Set(tenants.map(({ tenant }) => shardOf(draft.routing, tenant) % fleet.nodes.length))).toEqual(
      new Set([i]),
    );
    expect(await node.query(COUNT_FOREIGN_KEYS)).toEqual(await twin.query(COUNT_FOREIGN_KEYS));
    await node.query(`begin; ${CHECK_FOREIGN_KEYS}; rollback`);
  }
  return draft.layout;
}

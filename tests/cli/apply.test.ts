import { createDatabase, sharedNodes, startFleet } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";
import { failure, ok, run } from "./support.ts";

const fleet = await startFleet({ worker: false, nodes: 0 });
const [one, two] = [await createDatabase(sharedNodes()[0]), await createDatabase(sharedNodes()[0])];
afterAll(async () => {
  for (const made of [fleet, one, two]) await made[Symbol.asyncDispose]();
});
await one.query(`create schema s0; create schema s1; create table s0.t (id int primary key);
  create table orders (tenant int, id int, primary key (tenant, id))`);

const { password } = new URL(one.url);
const bare = Object.assign(new URL(one.url), { password: "" }).href;
const env = { PASSWORD: password, TWO: two.url };

const nodes = `nodes:
  - { name: one, url: "${bare}", passwordEnv: PASSWORD, capacity: 1024GB }
  - { name: two, urlEnv: TWO, clientUrl: "postgres://app@127.0.0.1/two" }
`;
const app =
  "  - { name: app, layout: { kind: schemas, pattern: s%d }, routing: { kind: hash, shards: 2 } }\n";
const shop = `  - name: shop
    nodes: [one]
    layout: { kind: rows, tables: { public.orders: tenant } }
    routing: { kind: hash, shards: 4 }
`;
const cluster = `${nodes}keyspaces:\n${app}${shop}`;

async function apply(input, flags, more = {}) {
  const result = await run(fleet, `apply -f - ${flags}`.trim(), { input, env: { ...env, ...more } });
  expect(result.stdout + result.stderr).not.toContain(password);
  return result;
}
const names = async (kind) => (await fleet.must("GET", `/${kind}`)).map(({ name }) => name);

test("nothing changes in a dry run, without a yes, or while a password is missing", async () => {
  expect(await apply(cluster, "--dry-run", { PASSWORD: "" })).toEqual(
    ok(/^\+ node one\n.*\+ keyspace shop\n.*table public.orders: by tenant\n.*4 to add, 0 to change/s),
  );
  expect(await apply(cluster, "")).toMatchObject({ code: 2, stderr: expect.stringContaining("Add --yes") });
  expect(await apply(cluster.replace("TWO,", "TWO, passwordEnv: UNSET,"), "--yes")).toEqual(
    failure(2, /passwordEnv names for node two is not set/),
  );
  expect(await apply(cluster.replace(bare, one.url), "--yes")).toEqual(
    failure(2, /nodes\[0\].url: a password/),
  );
  expect(await names("nodes")).toEqual([]);
});

test("a file is applied once, however it is saved, and after that only what changes", async () => {
  expect(await apply(cluster, "--yes")).toEqual(ok(/added node one\n.*added keyspace shop\n$/s));
  expect(await one.query("select reshard.owns('shop', 1)")).toEqual([{ owns: true }]);
  expect(await apply(`\uFEFF${cluster.replaceAll("\n", "\r\n")}`, "")).toEqual(ok(/^Nothing to change.\n$/));

  await one.query("create table plans (id int primary key)");
  const edited = cluster
    .replace("capacity: 1024GB", "weight: 2")
    .replace("tenant }", "tenant }, local: [public.plans]");
  expect(JSON.parse((await apply(edited, "--yes --json")).stdout)).toMatchObject({
    applied: true,
    changes: [
      { action: "change", name: "one", fields: [{ field: "weight", from: 1, to: 2 }] },
      { action: "change", name: "shop", fields: [{ field: "table public.plans", from: null, to: "local" }] },
    ],
  });
  expect(await fleet.must("GET", "/nodes/one")).toMatchObject({ weight: 2, capacity: String(2 ** 40) });
  expect((await fleet.must("GET", "/keyspaces/shop")).layout.local).toEqual(["public.plans"]);
});

test("a file that cannot be applied whole is refused before its first change", async () => {
  const other = `${nodes.replace("capacity", "region: north, capacity")}keyspaces:\n${app.replace("shards: 2", "shards: 4")}`;
  expect(await apply(other, "--yes")).toEqual(failure(1, /routing-fixed/));
  expect((await fleet.must("GET", "/nodes/one")).region).toBe(null);
  expect(
    await apply(`keyspaces:\n${shop.replace("shop", "again").replace("orders", "missing")}`, "--dry-run"),
  ).toMatchObject({
    code: 6,
    stdout: expect.stringContaining("public.missing"),
  });
});

test("--passwords sends a password that the diff cannot see", async () => {
  expect(await apply(nodes, "--passwords --yes", { PASSWORD: "wrong" })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Cannot change node one (0 of 2 changes were made"),
  });
});

test("only --prune removes, and only from the lists that the file has", async () => {
  const onlyOne = nodes.replace(/ +- \{ name: two.*\n/, "");
  expect(await apply(`${onlyOne}keyspaces: []`, "--yes")).toEqual(
    ok(/node two is not in the file, and stays/),
  );
  expect(await names("nodes")).toEqual(["one", "two"]);
  expect(await apply(onlyOne, "--prune --yes")).toEqual(ok(/^- node two\n.*1 to remove/));
  expect([await names("nodes"), await names("keyspaces")]).toEqual([["one"], ["app", "shop"]]);
});

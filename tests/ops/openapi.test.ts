import { randomUUID } from "node:crypto";
import { createBank, startFleet, until } from "@reshard/testkit";
import { Ajv2020 } from "ajv/dist/2020.js";
import { afterAll, expect, test } from "vitest";
import { bearer, registeredRoutes } from "./support.ts";

const fleet = await startFleet();
afterAll(() => fleet[Symbol.asyncDispose]());
const document = await fleet.must("GET", "/openapi.json");
const operations = Object.entries(document.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, operation]) => ({
    ...operation,
    name: `${method.toUpperCase()} ${path}`,
  })),
);
const schemaOf = (response) => response?.content?.["application/json"]?.schema;
const successes = ({ responses }) => Object.entries(responses).filter(([status]) => status.startsWith("2"));

test("every route of the API is in the reference, with a description and its answers", async () => {
  const isPage = ({ config, url }) => config?.public && !url.startsWith("/health");
  const routes = (await registeredRoutes(fleet)).filter((route) => route.method !== "HEAD" && !isPage(route));
  expect(operations.map(({ name }) => name).sort()).toEqual(
    routes.map(({ method, url }) => `${method} ${url.replace(/:(\w+)/g, "{$1}")}`).sort(),
  );
  const lacking = operations.filter(
    (one) => !one.description || !successes(one).some(([, { content }]) => content),
  );
  expect(lacking.map(({ name }) => name)).toEqual([]);
});

test("every list takes limit and offset", () => {
  const lists = operations.filter(
    ({ name, responses }) => /^GET (?!.*samples)/.test(name) && schemaOf(responses[200])?.type === "array",
  );
  expect(lists.length).toBeGreaterThan(10);
  for (const { name, parameters = [] } of lists)
    expect(
      parameters.map((parameter) => parameter.name),
      name,
    ).toEqual(expect.arrayContaining(["limit", "offset"]));
});

test("a full page links to the next", async () => {
  const pages = [];
  for (let url = new URL("/nodes?limit=1", fleet.url); url; ) {
    const response = await fetch(url, { headers: bearer(fleet.readToken) });
    pages.push((await response.json()).map(({ name }) => name));
    const next = /^<(.*)>; rel="next"$/.exec(response.headers.get("link"))?.[1];
    url = next && new URL(next, url);
  }
  expect(pages).toEqual([["pg1"], ["pg2"], []]);
});

test("the reference page has all its files from the orchestrator, and may load nothing else", async () => {
  const page = await fetch(`${fleet.url}/docs`);
  expect(page.headers.get("content-security-policy")).toMatch(/^default-src 'self';/);
  const links = [...(await page.text()).matchAll(/(?:src|href)="(?!data:)([^"]+)"/g)].map(
    ([, link]) => new URL(link, page.url),
  );
  expect(links.map(({ origin }) => origin)).toEqual(Array(3).fill(fleet.url));
  for (const link of links) {
    const file = await fetch(link);
    expect([file.status, (await file.text()).length > 100]).toEqual([200, true]);
  }
});

test("real answers fit the reference, with no field missing from it, for every shape that it has", async () => {
  const ajv = new Ajv2020({ strict: false, validateFormats: false });
  const checked = new Set();
  async function call(method, path, body?) {
    const { status, body: answer } = await fleet.api(method, path, body);
    const asked = `${method} ${path.split("?")[0]}`;
    const { responses } =
      operations.find(({ name }) => name === asked) ??
      operations.find(({ name }) => new RegExp(`^${name.replace(/\{\w+\}/g, "[^/]+")}$`).test(asked));
    const schema = schemaOf(responses[status]);
    expect(schema, `${asked}: ${status} ${JSON.stringify(answer)}`).toBeDefined();
    expect(ajv.validate(schema, answer) || ajv.errors, `${asked}: ${JSON.stringify(answer)}`).toBe(true);
    if (answer.length !== 0) checked.add(JSON.stringify(schema));
    return answer;
  }
  async function read(...paths) {
    for (const path of paths) await call("GET", path);
  }

  await createBank(fleet, { shards: 4, accounts: 10 });
  await createBank(fleet, { keyspace: "saas", layout: "rows", accounts: 10, nodes: fleet.nodes });
  const { draft } = await call("POST", "/nodes/pg1/inspect", { key: "tenant", schemas: ["saas"], shards: 2 });
  await call("POST", "/keyspaces", { ...draft, name: "again", dryRun: true });
  await call("POST", "/keyspaces/saas/home", { node: "pg1" });
  await call("POST", "/keyspaces/saas/routing?dryRun=true", { kind: "double" });
  await read("/health", "/whoami", "/openapi.json", "/nodes", "/nodes/pg1", "/keyspaces", "/keyspaces/saas");
  await read(
    ...["map", "history", "route?key=k", "references", "stats", "stats/shards"].map(
      (part) => `/keyspaces/saas/${part}`,
    ),
  );

  const files = [{ name: "1.sql", sql: "create table t (id int primary key)" }];
  const layout = { kind: "schemas", pattern: "made_%d" };
  await call("POST", "/keyspaces/create", {
    name: "made",
    layout,
    routing: { kind: "hash", shards: 2 },
    files,
  });
  files.push({ name: "2.sql", sql: "alter table t add v int" });
  await call("POST", "/keyspaces/made/migrations", { files, dryRun: true });
  const run = await call("POST", "/keyspaces/made/migrations", { files });
  await until(async () => (await call("GET", `/migrations/${run.id}`)).finishedAt);
  await fleet.nodes[0].query("create index on made_0.t (v)");
  await read("/migrations", "/keyspaces/made/drift");

  // The receiver is the orchestrator itself, which refuses the messages.
  await call("POST", "/webhooks", {
    name: "hook",
    url: `${fleet.url}/hook`,
    secret: `whsec_${"A".repeat(32)}`,
  });
  await call("POST", "/webhooks/hook/test");
  const hold = await call("POST", "/holds", { keyspace: "made", reason: "a backup", ttlMs: 600_000 });
  const report = { name: "bouncer", keyspace: "made", version: 1, paused: [], problem: null, graceMs: 3000 };
  await call("PUT", `/sidecars/${randomUUID()}`, report);
  await call("PUT", "/keyspaces/made/balancer", {});
  await read("/webhooks", "/webhooks/hook/deliveries", "/holds", "/sidecars", "/balancers");
  await call("DELETE", `/holds/${hold.id}`);

  await call("POST", "/moves", { keyspace: "bank", shards: [0], to: "pg2", dryRun: true });
  const plan = await call("POST", "/plans", { keyspace: "bank", goal: "drain", node: "pg1" });
  await call("POST", `/plans/${plan.id}/start`);
  const { id } = await until(async () => (await call("GET", "/moves?keyspace=bank"))[0]);
  await fleet.waitForMove(id, "switched");
  await read(
    "/moves",
    `/moves/${id}`,
    `/moves/${id}/events`,
    `/moves/${id}/ledger`,
    "/plans",
    `/plans/${plan.id}`,
    "/reservations",
  );
  await read("/dashboard/keyspaces/bank/moves", `/dashboard/moves/${id}/samples`);

  await fleet.nodes[0].query(
    "update reshard.ownership set owned = false where keyspace = 'made' and shard = 0",
  );
  await read("/doctor", "/audit");
  await call("POST", "/nodes/pg1/claim", { keyspace: "made", shards: [0] });

  const unchecked = operations.filter((operation) =>
    successes(operation).some(
      ([, response]) => schemaOf(response) && !checked.has(JSON.stringify(schemaOf(response))),
    ),
  );
  expect(unchecked.map(({ name }) => name)).toEqual([]);
});

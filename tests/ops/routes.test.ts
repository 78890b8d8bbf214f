import { randomUUID } from "node:crypto";
import { startFleet, until } from "@reshard/testkit";
import { afterAll, describe, expect, test } from "vitest";
import { bearer, registeredRoutes } from "./support.ts";

const fleet = await startFleet({ worker: false, nodes: 0 });
afterAll(() => fleet[Symbol.asyncDispose]());

const PUBLIC = [
  "/",
  "/dashboard",
  "/dashboard/",
  "/dashboard/icon.svg",
  "/dashboard/main.js",
  "/dashboard/style.css",
  "/docs",
  "/docs/page.js",
  "/docs/swagger-ui.css",
  "/docs/swagger-ui.js",
  "/health",
  "/health/live",
  "/health/ready",
];

async function send(url, init) {
  const response = await fetch(url, init);
  const text = await response.text();
  return { status: response.status, headers: response.headers, text };
}

describe("every route", async () => {
  const routes = await registeredRoutes(fleet);
  const reads = ({ method }) => method === "GET" || method === "HEAD";
  const name = ({ method, url }) => `${method} ${url}`;
  async function walk(headers) {
    const answers = [];
    for (const { method, url } of routes) {
      const path = url.replace(":id", randomUUID()).replace(/:\w+|\*/g, "x");
      answers.push({
        method,
        url,
        ...(await send(fleet.url + path, { method, headers, redirect: "manual" })),
      });
    }
    return answers;
  }

  test.each([
    ["no token", {}],
    ["a wrong token", bearer(`${fleet.token}x`)],
  ])("but the public ones refuses %s", async (_, headers) => {
    expect(routes.map(name)).toContain("POST /moves/:id/cutover");
    const open = (await walk(headers)).filter(({ status }) => status !== 401);
    expect(open.map(name).sort()).toEqual(
      ["GET", "HEAD"].flatMap((method) => PUBLIC.map((url) => `${method} ${url}`)).sort(),
    );
  });

  test("lets the read token read, and nothing else", async () => {
    const answers = await walk(bearer(fleet.readToken));
    for (const answer of answers.filter(({ url }) => !PUBLIC.includes(url))) {
      const allowed = reads(answer) ? [200, 400, 404] : [403];
      expect(allowed, name(answer)).toContain(answer.status);
    }
  });

  test("says what a token allows", async () => {
    expect(await fleet.must("GET", "/whoami")).toEqual({ access: "write" });
    expect((await fleet.api("GET", "/whoami", undefined, bearer(fleet.readToken))).body).toEqual({
      access: "read",
    });
  });
});

describe("limits", () => {
  async function post(body) {
    const headers = { ...bearer(fleet.token), "content-type": "application/json" };
    const { status, text } = await send(`${fleet.url}/moves`, { method: "POST", headers, body });
    return { status, ...JSON.parse(text) };
  }
  const nested = (depth) => `${'{"a":'.repeat(depth)}1${"}".repeat(depth)}`;
  const list = (length) => JSON.stringify({ keyspace: "app", to: "pg2", shards: Array(length).fill(0) });

  test("a body is refused past 32 levels, and brackets in text do not count", async () => {
    expect(await post(nested(33))).toMatchObject({ status: 400, code: "body-too-deep" });
    expect(await post("[".repeat(2 ** 20))).toMatchObject({ status: 400, code: "body-too-deep" });
    expect(await post(nested(32))).toMatchObject({ code: "invalid-request" });
    expect(await post(JSON.stringify({ a: `\\"${"[".repeat(50)}` }))).toMatchObject({
      code: "invalid-request",
    });
  });

  test("a list is refused past its own limit, and a body past 300,000 values", async () => {
    expect(await post(list(16_385))).toMatchObject({
      status: 400,
      message: expect.stringMatching(/shards.*16384/),
    });
    expect(await post(list(300_000))).toMatchObject({
      status: 413,
      message: expect.stringContaining("300000"),
    });
  });

  test("a flood is turned away, and costs nobody else their turn", async () => {
    const { url } = await fleet.startOrchestrator({ env: { RESHARD_RATE_LIMIT: "1" } });
    const ask = (path, token, method = "GET") => send(url + path, { method, headers: bearer(token) });
    const flood = (token) =>
      until(async () =>
        (await Promise.all(Array.from({ length: 20 }, () => ask("/whoami", token)))).find(
          ({ status }) => status === 429,
        ),
      );

    const refusal = await flood("wrong");
    expect(JSON.parse(refusal.text).code).toBe("rate-limited");
    expect(Number(refusal.headers.get("retry-after"))).toBeGreaterThan(0);
    expect((await ask("/whoami", fleet.token)).status).toBe(200);

    await flood(fleet.token);
    expect((await ask("/whoami", fleet.readToken)).status).toBe(200);
    expect((await ask("/doctor/fix", fleet.token, "POST")).status).toBe(200);
    for (let probe = 0; probe < 15; probe++) expect((await ask("/health/ready", "")).status).toBe(200);
  });
});

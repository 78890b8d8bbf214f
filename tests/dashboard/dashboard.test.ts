import { type Fleet, startFleet, until } from "@reshard/testkit";
import type { Browser } from "playwright-core";
import { afterAll, beforeAll, expect, test } from "vitest";
import { createSchemas, owners } from "../plans/support.ts";
import { openTab, startBrowser } from "./browser.ts";
import { swell } from "./large.ts";

const MARKUP = "<img src=x onerror=alert(1)>";

let fleet: Fleet;
let browser: Browser;
beforeAll(async () => {
  fleet = await startFleet({ nodes: 2 });
  browser = await startBrowser();
});
afterAll(async () => {
  await browser?.close();
  await fleet?.[Symbol.asyncDispose]();
});

const COPIES = "select from pg_tables where schemaname like $1 and tablename = 'items'";
const copiesOn = async (node, keyspace) => (await fleet.node(node).query(COPIES, [`${keyspace}%`])).length;

async function readyMove(keyspace, sql = "") {
  await createSchemas(fleet, keyspace, ["pg1", "pg1"]);
  if (sql) await fleet.node("pg1").query(sql);
  const { id } = await fleet.must("POST", "/moves", { keyspace, shards: [0], to: "pg2", cutover: "manual" });
  await fleet.waitForMove(id, "ready");
  return id;
}

test("the page is public and allows no other origin, and only a right token gets further", async () => {
  const answer = await fetch(fleet.url);
  expect(answer.url).toBe(`${fleet.url}/dashboard/`);
  const policy = answer.headers.get("content-security-policy");
  expect(policy).toContain("default-src 'none'");
  const sources = policy.split("; ").flatMap((rule) => rule.split(" ").slice(1));
  expect(new Set(sources)).toEqual(new Set(["'self'", "'none'"]));
  expect((await fetch(`${fleet.url}/dashboard/keyspaces/app/moves`)).status).toBe(401);

  await using tab = await openTab(browser, fleet);
  const { page } = tab;
  await tab.signIn("wrong ☃");
  await page.getByText("That token is wrong").waitFor();
  await page.getByLabel("Token").fill(` ${fleet.token} `);
  await tab.button("Sign in").click();
  await page.getByRole("link", { name: "Plans" }).click();
  await page.getByText("No plans.").waitFor();
  await page.goto(`${fleet.url}/dashboard/#/moves/nothing`);
  await page.reload();
  await page.getByText("There is no move nothing").waitFor();
  await tab.button("Sign out").click();
  await page.getByLabel("Token").waitFor();
  expect(await page.evaluate("sessionStorage.length + localStorage.length + document.cookie.length")).toBe(0);

  await page.evaluate("sessionStorage.setItem('reshard.token', 'withdrawn')");
  await page.reload();
  await page.getByText("no longer accepts the token").waitFor();
});

test("a move is found on the map, and paused, cut over and rolled back by its buttons", async () => {
  const id = await readyMove("app", `create table app_0."${MARKUP}" (id int primary key)`);
  await using tab = await openTab(browser, fleet);
  const { page } = tab;
  await tab.signIn(fleet.token, "#/keyspaces/app");
  await tab.card("pg2").locator(".arriving").waitFor();
  await tab.card("pg1").getByRole("slider").focus();
  await page.getByText(/^Shard 0 · .* kB · .* moving to pg2$/).waitFor();
  await page.keyboard.press("ArrowRight");
  await page.getByText(/^Shard 1 · /).waitFor();
  await page.keyboard.press("ArrowLeft");
  await page.getByText(/^Shard 0 · /).waitFor();
  await page.keyboard.press("Enter");

  await tab.shows("ready", ["Cut over", "Pause", "Cancel"]);
  await tab.card("Tables").getByText(MARKUP).waitFor();
  expect(await page.locator("main img").count()).toBe(0);
  expect(await tab.figure("Verification").textContent()).toMatch(/Equal100 rows/);
  await tab.card("Lag").locator("canvas").waitFor();

  await tab.button("Cancel").click();
  await page.getByRole("dialog").getByText("pg1 stays the owner of shard 0 of app").waitFor();
  await page.keyboard.press("Enter");
  await tab.button("Pause").click();
  await tab.shows("paused", ["Resume", "Cancel"]);
  await tab.button("Resume").click();
  await tab.shows("ready", ["Cut over", "Pause", "Cancel"]);
  await tab.confirm("Cut over");
  await tab.shows("switched", ["Roll back", "Clean up"]);
  expect(await owners(fleet, "app")).toEqual(["pg2", "pg1"]);
  const { pauseMs } = await fleet.must("GET", `/moves/${id}`);
  expect(await tab.figure("Write pause").textContent()).toContain(`${pauseMs.toFixed(1)} ms`);
  expect(await page.locator("[aria-current=step]").textContent()).toMatch(/^retain/);
  await tab.card("Events").getByText("pg2 owns the shards").waitFor();

  await tab.confirm("Roll back");
  await tab.shows("rolled-back", []);
  expect(await owners(fleet, "app")).toEqual(["pg1", "pg1"]);
  const asked = (await fleet.must("GET", `/moves/${id}/events`)).filter(({ kind }) => kind === "operator");
  expect(asked.map(({ message }) => message.split(" ")[0])).toEqual([
    "pause",
    "resume",
    "cutover",
    "rollback",
  ]);
});

test("a plan shows its before and after and runs by its buttons, and a stale one is refused with a hint", async () => {
  await createSchemas(fleet, "shop", ["pg1", "pg1"]);
  const propose = () =>
    fleet.must("POST", "/plans", { keyspace: "shop", goal: "rebalance", cutover: "manual" });
  const [plan, stale] = [await propose(), await propose()];
  await using tab = await openTab(browser, fleet);
  await tab.signIn(fleet.token, "#/plans");
  await tab.page.locator(`a[href$="${plan.id}"]`).click();
  await tab.shows("proposed", ["Start", "Cancel"]);
  const cells = await tab.card("Before and after").locator("td").allTextContents();
  expect(cells).toEqual(["pg1", "2", "1", "−1", "pg2", "0", "1", "+1"]);

  await tab.confirm("Start");
  await tab.shows("ready", ["Cut over", "Pause", "Cancel"]);
  await tab.figure("Verification").getByText("Equal").waitFor();
  await tab.card("Throughput").locator("canvas").waitFor();
  await tab.confirm("Cut over");
  await tab.shows("switched", ["Roll back", "Clean up"]);
  await tab.confirm("Clean up");
  await tab.shows("done", []);
  expect([await copiesOn("pg1", "shop"), await copiesOn("pg2", "shop")]).toEqual([1, 1]);

  await tab.page.goto(`${fleet.url}/dashboard/#/plans/${stale.id}`);
  await tab.confirm("Start");
  const { code, message, hint } = (await fleet.api("POST", `/plans/${stale.id}/start`)).body;
  expect(code).toBe("map-changed");
  await tab.eventually(() => tab.page.getByRole("alert").textContent()).toBe(`${message} ${code}${hint}`);
});

test("the read token sees a move and gets no button, and an outage is shown until it ends", async () => {
  const id = await readyMove("blog");
  await using reader = await openTab(browser, fleet);
  await reader.signIn(fleet.readToken, "#/moves");
  await reader.button("Ready").click();
  await reader.eventually(() => reader.page.locator("td a").allTextContents()).toEqual(["blog, shard 0"]);
  await reader.page.locator(`a[href$="${id}"]`).click();
  await reader.page.getByText("Read only").waitFor();
  await reader.card("Tables").getByText("items").waitFor();
  await reader.shows("ready", []);

  await using tab = await openTab(browser, fleet);
  await tab.signIn(fleet.token, `#/moves/${id}`);
  await tab.button("Cancel").click();
  await tab.page.getByRole("dialog").waitFor();
  const { port } = fleet.orchestrator;
  await fleet.orchestrator.stop("SIGKILL");
  await tab.page.getByText("The orchestrator does not answer. This is how things stood").waitFor();
  expect(await tab.page.getByRole("dialog").count()).toBe(0);
  expect(await tab.button("Cancel").isDisabled()).toBe(true);

  await fleet.startOrchestrator({ port });
  await tab.confirm("Cancel");
  await reader.shows("cancelled", []);
  await reader.page.locator(".outage").waitFor({ state: "detached" });
  expect(await copiesOn("pg2", "blog")).toBe(0);
});

test("a page opened late has earlier rates, and stays small with 16,384 shards or 2,000 tables", async () => {
  const id = await readyMove("big");
  await using tab = await openTab(browser, fleet);
  const { page } = tab;
  await swell(page);
  await tab.signIn(fleet.token, "#/keyspaces/big");
  await page
    .locator("[aria-label=n255]")
    .getByText(/^64 shards · .* GB/)
    .waitFor({ state: "attached" });
  expect(await page.locator("*").count()).toBeLessThan(4000);

  // A look adds a sample of its own, so only one from between the looks counts.
  const looks = [];
  async function unasked() {
    const from = Date.now() / 1000;
    const samples = await fleet.must("GET", `/dashboard/moves/${id}/samples`);
    looks.push({ from, to: Date.now() / 1000 });
    const real = samples.filter(({ bytesPerSecond }) => bytesPerSecond !== null);
    return real.some(({ at }) => looks.every(({ from, to }) => at < from || at > to));
  }
  await until(unasked, { intervalMs: 3200 });

  await page.goto(`${fleet.url}/dashboard/#/moves/${id}`);
  await page.getByText("2,000 of 2,000 copied").waitFor();
  expect(await page.locator("*").count()).toBeLessThan(1000);
  await page.getByLabel("Find a table").fill("_1999");
  await tab
    .eventually(() => tab.card("Tables").locator("td:first-child").allTextContents())
    .toEqual(["table_1999"]);
  await page.unrouteAll({ behavior: "ignoreErrors" });
});

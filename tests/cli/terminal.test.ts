import { startFleet, until } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";
import { onTerminal, run } from "./support.ts";

const fleet = await startFleet();
afterAll(() => fleet[Symbol.asyncDispose]());
await fleet.node("pg1").query("create schema s0; create table s0.t as select generate_series(1, 100) as id");
await fleet.must("POST", "/keyspaces", {
  name: "app",
  layout: { kind: "schemas", names: ["s0"] },
  routing: { kind: "hash", shards: 1 },
});

const shows = (terminal, pattern) => until(() => pattern.test(terminal.output()), { what: String(pattern) });

test("Ctrl-C leaves a move running, a no changes nothing, and a cancel fails whoever watches", async () => {
  await fleet.must("POST", "/holds", { reason: "the test", ttlMs: 600_000 });
  const starting = onTerminal(fleet, "move start app --shards 0 --to pg2 --watch");
  await shows(starting, /copy +█+ 100%/);
  starting.type("\x03");
  expect(await starting.status).toBe(130);
  const [{ id }] = await fleet.must("GET", "/moves");
  expect(starting.output()).toContain(`The move goes on: reshard move watch ${id}`);

  async function cancel(reply) {
    const terminal = onTerminal(fleet, `move cancel ${id}`);
    await shows(terminal, /app shards 0: pg1 -> pg2.*copied to pg2.*\[y\/N\]/s);
    terminal.type(reply);
    return [await terminal.status, (await fleet.must("GET", `/moves/${id}`)).goal];
  }
  const watching = onTerminal(fleet, `move watch ${id}`);
  await shows(watching, /cutover/);
  expect(await cancel("\n")).toEqual([1, "move"]);
  expect(await cancel("y\n")).toEqual([0, "cancel"]);
  expect(await watching.status).toBe(5);
});

test("a name from a database cannot steer the terminal, in a table or in JSON", async () => {
  const name = "a\x1b[2Jb\x9b31m\u202e";
  await fleet.node("pg1").query(`create schema "${name}"`);
  await fleet.must("POST", "/keyspaces", {
    name: "odd",
    layout: { kind: "schemas", names: [name] },
    routing: { kind: "hash", shards: 1 },
  });
  const [table, json] = await Promise.all(
    ["", " --json"].map((flag) => run(fleet, `keyspace show odd${flag}`)),
  );
  expect(table.stdout + json.stdout).toMatch(/^[ -~\n]+$/);
  expect(table.stdout).toContain(String.raw`a\u001b[2Jb\u009b31m\u202e`);
  expect(JSON.parse(json.stdout).layout.names).toEqual([name]);
});

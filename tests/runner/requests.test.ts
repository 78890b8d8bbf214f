import { once } from "node:events";
import { isUnavailable } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import { until } from "@reshard/testkit";
import { expect, test } from "vitest";
import { log, openFixture } from "../../packages/control/test/fixture.ts";
import { startRunner } from "./support.ts";

const ROWS = "select from reshard_control.operations";

async function start(requests) {
  await using stack = new AsyncDisposableStack();
  const { control, database } = stack.use(await openFixture());
  stack.use(await startRunner(control, log, { requests }));
  return Object.assign(stack.move(), { operations: control.operations, database });
}

test("a request gives its handler's result, and its input is never stored in the clear", async () => {
  await using rig = await start({
    async echo(input) {
      const [row] = await rig.database.query("select input from reshard_control.operations");
      return { input, stored: row.input };
    },
  });
  const input = { url: "postgres://u:hunter2@127.0.0.1/a", at: new Date(), sizes: new Map([["a", 1n]]) };
  const result = await rig.operations.request("echo", input);
  expect(result.input).toEqual(input);
  const once = Buffer.from(result.stored, "base64").toString("latin1");
  for (const text of [result.stored, once, Buffer.from(once, "base64").toString("latin1")])
    expect(text).not.toContain("hunter2");
  expect(await rig.database.query(ROWS)).toEqual([]);
});

test("a refusal comes back whole, and an outage is still known for one", async () => {
  const findings = [{ code: "no-key", object: "t", message: "No key.", hint: "Add one." }];
  await using rig = await start({
    refuse: () => Promise.reject(new ReshardError("no-key", "No key", "Add one.", { findings })),
    outage: () => Promise.reject(new Error("Connection terminated unexpectedly")),
  });
  const refusal = await rig.operations.request("refuse", null).catch((error) => error);
  expect(refusal).toBeInstanceOf(ReshardError);
  expect(refusal).toMatchObject({ code: "no-key", message: "No key", hint: "Add one.", findings });
  expect(isUnavailable(await rig.operations.request("outage", null).catch((error) => error))).toBe(true);
});

test("a caller that gives up stops its handler", async () => {
  const [begun, stopped] = [Promise.withResolvers(), Promise.withResolvers()];
  await using rig = await start({
    async wait(_, { signal }) {
      begun.resolve();
      stopped.resolve(await once(signal, "abort"));
    },
  });
  const caller = new AbortController();
  const answer = rig.operations.request("wait", null, caller.signal).catch((error) => error);
  await begun.promise;
  caller.abort("gone");
  expect(await answer).toBe("gone");
  await stopped.promise;
});

test("a request whose caller has died is never run, and is pruned", async () => {
  await using fixture = await openFixture();
  const { control, database } = fixture;
  await database.query(`insert into reshard_control.operations (id, kind, caller, input)
    values (gen_random_uuid(), 'remove-node', 1, '')`);
  const answer = control.operations.request("echo", null).catch((error) => error);
  await until(async () => (await database.query(ROWS)).length === 2);
  expect(await control.operations.pending()).toHaveLength(1);
  await control.prune();
  expect(await database.query("select kind from reshard_control.operations")).toEqual([{ kind: "echo" }]);
  // No runner is alive.
  expect(await answer).toMatchObject({ code: "interrupted" });
});

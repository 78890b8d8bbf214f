import { join } from "node:path";
import { CLI, makeScratch, sharedNodes, startChild, startFleet, until } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";

const stack = new AsyncDisposableStack();
afterAll(() => stack.disposeAsync());
const fleet = stack.use(await startFleet({ nodes: [sharedNodes()[0], sharedNodes()[1]] }));
const scratch = stack.use(makeScratch("holds"));
for (const name of ["app", "other"]) {
  await fleet.node("pg1").query(`create schema ${name}_0; create table ${name}_0.t (id int primary key)`);
  await fleet.must("POST", "/keyspaces", {
    name,
    layout: { kind: "schemas", pattern: `${name}_%d` },
    routing: { kind: "hash", hash: "fnv1a", shards: 1 },
  });
}

let started = 0;
async function reshard(...args) {
  const child = await startChild(process.execPath, [CLI, ...args], {
    env: { PATH: process.env.PATH, RESHARD_URL: fleet.url, RESHARD_TOKEN: fleet.token },
    logFile: join(scratch.path, String(started++)),
  });
  stack.defer(() => child.stop("SIGKILL"));
  return child;
}

/** `reshard hold` around a shell that runs until it is signalled, or its parent has gone. */
async function holding(options, traps = "") {
  const script = `${traps}\necho begun; while kill -0 $PPID; do sleep 0.1; done`;
  const child = await reshard("hold", ...options, "--", "sh", "-c", script);
  await child.waitForLog(/begun/);
  return child;
}

const listed = () => fleet.must("GET", "/holds");
const ownerOf = async (name) => (await fleet.must("GET", `/keyspaces/${name}/map`)).shards[0].node;
const heldBy = (reason) => (move) => move.progress?.waitingFor?.includes(reason);
const move = (keyspace) => fleet.must("POST", "/moves", { keyspace, shards: [0], to: "pg2" });

test("a cutover waits for the command, and a rollback for a holder that then dies", async () => {
  const migration = await holding(["--keyspace", "app", "--reason", "migration 7"], "trap 'exit 3' TERM");
  const [{ id }, free] = [await move("app"), await move("other")];
  await fleet.waitForMove(id, heldBy("migration 7"));
  await fleet.waitForMove(free.id, "switched");
  await fleet.node("pg1").query("alter table app_0.t add note text; insert into app_0.t values (1, 'new')");
  expect(await ownerOf("app")).toBe("pg1");

  migration.signal("SIGTERM");
  expect(await migration.exited).toEqual({ code: 3, signal: null });
  expect(await listed()).toEqual([]);
  await fleet.waitForMove(id, "switched");
  expect(await fleet.node("pg2").query("table app_0.t")).toEqual([{ id: 1, note: "new" }]);

  const doomed = await holding([]);
  await fleet.must("POST", `/moves/${id}/rollback`);
  await fleet.waitForMove(id, heldBy("running sh"));
  expect(await ownerOf("app")).toBe("pg2");
  doomed.signal("SIGKILL");
  await doomed.exited;
  // Spares the test the default of 30 s, also if a last renewal is still on its way.
  await fleet.control.query("update reshard_control.holds set ttl_ms = 100, expires_at = now() + '100 ms'");
  await fleet.waitForMove(id, "rolled-back");
});

test("a hold that comes between a try's first look and its doubt still stops the try", async () => {
  // The trigger takes the hold at the last moment at which its holder would not see the doubt.
  await fleet.control.query(`
    create function public.slip_in() returns trigger language plpgsql as $$ begin
      insert into reshard_control.holds values ('late', 'app', 'just in time', 600000, now(), now() + '10 min');
      return null;
    end $$;
    create trigger slip_in after update on reshard_control.moves for each row
      when (new.in_doubt and not old.in_doubt) execute function public.slip_in()`);
  const { id } = await move("app");
  const seen = await fleet.waitForMove(id, (now) => heldBy("just in time")(now) || now.switchedAt);
  expect(seen.switchedAt).toBeNull();
  await fleet.control.query(
    "create or replace function public.slip_in() returns trigger language plpgsql as 'begin return null; end'",
  );
  expect(await fleet.cli("hold", "release", "late")).toMatchObject({ code: 0 });
  await fleet.waitForMove(id, "switched");
});

test("a command that loses its hold is told, and the status says so even if it ends well", async () => {
  const child = await holding(["--ttl", "10"], "trap 'echo told; exit 0' TERM");
  await fleet.must("DELETE", `/holds/${(await listed())[0].id}`);
  expect((await child.exited).code).toBe(75);
  expect(child.logs()).toMatch(/\[hold-lost\].*told/s);
});

test("a command that dies of a signal, or cannot start, leaves no hold", async () => {
  const child = await holding([]);
  child.signal("SIGINT");
  expect((await child.exited).signal).toBe("SIGINT");
  expect(await fleet.cli("hold", "--", "/no/such/program")).toEqual({
    code: 127,
    output: expect.stringContaining("[cannot-run]"),
  });
  expect(await listed()).toEqual([]);
  expect((await fleet.cli("hold", "--", "take")).output).toContain("reshard hold run -- take");
});

test("a hold that has lapsed cannot be renewed, and bad requests take none", async () => {
  const { id } = JSON.parse((await fleet.cli("hold", "take", "--json")).output);
  await fleet.control.query("update reshard_control.holds set ttl_ms = 1");
  await fleet.must("PUT", `/holds/${id}`);
  await until(async () => (await listed()).length === 0);
  expect(await fleet.api("PUT", `/holds/${id}`)).toMatchObject({
    status: 404,
    body: { code: "unknown-hold" },
  });
  expect((await fleet.api("POST", "/holds", { reason: "x", keyspace: "nope" })).status).toBe(404);
  expect((await fleet.api("POST", "/holds", { reason: "two\nlines" })).status).toBe(400);
  expect((await fleet.api("POST", "/holds", { reason: "x", ttlMs: 0 })).status).toBe(400);
  expect(await listed()).toEqual([]);
});

import { createBank, startFleet, until, withSession } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";
import { bearer, controlOf, logLines } from "./support.ts";

const fleet = await startFleet({ worker: false });
const control = await controlOf(fleet);
afterAll(async () => {
  await control.close();
  await fleet[Symbol.asyncDispose]();
});
await createBank(fleet, { accounts: 10 });
const startMove = (shard) => fleet.must("POST", "/moves", { keyspace: "bank", shards: [shard], to: "pg2" });
const idle = await startMove(0);

const parse = (block) => Object.fromEntries(block.split("\n").map((line) => line.split(/: (.*)/s)));

async function listen(id, { last, token = fleet.readToken } = {}) {
  const stop = new AbortController();
  const headers = { ...bearer(token), ...(last && { "last-event-id": last }) };
  const response = await fetch(`${fleet.url}/moves/${id}/stream`, { headers, signal: stop.signal });
  let text = "";
  const read = async () => {
    for await (const chunk of response.body?.pipeThrough(new TextDecoderStream()) ?? []) text += chunk;
  };
  const messages = () =>
    text
      .split("\n\n")
      .slice(0, -1)
      .map(parse)
      .filter(({ event }) => event);
  return {
    status: response.status,
    ended: read().then(
      () => true,
      () => false,
    ),
    messages,
    data: (kind) =>
      messages()
        .filter(({ event }) => event === kind)
        .map(({ data }) => JSON.parse(data)),
    close: () => stop.abort(),
  };
}

const stored = async (id) =>
  (
    await fleet.control.query("select message from reshard_control.events where move = $1 order by id", [id])
  ).map(({ message }) => message);
const heard = (stream) => stream.data("event").map(({ message }) => message);

test("an event that is slow to commit is not passed over", async () => {
  await fleet.control.query(`
    create function public.stall() returns trigger language plpgsql as 'begin perform pg_advisory_xact_lock(7); return null; end';
    create trigger stall after insert on reshard_control.events for each row when (new.kind = 'slow') execute function public.stall()`);
  const waiting = async () =>
    (
      await fleet.control.query(
        "select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock' and query ~ 'insert into.*events'",
      )
    ).length;
  const stream = await listen(idle.id);
  await withSession(fleet.control.url, async (client) => {
    await client.query("select pg_advisory_lock(7)");
    const slow = control.moves.addEvent(idle.id, "slow", "first\n\nevent: end");
    await until(waiting);
    const quick = control.moves.addEvent(idle.id, "quick", "second");
    await until(async () => (await waiting()) === 2 || heard(stream).includes("second"));
    await client.query("select pg_advisory_unlock(7)");
    await Promise.all([slow, quick]);
  });
  await until(() => heard(stream).length === 3);
  expect(heard(stream)).toEqual(await stored(idle.id));
  stream.close();
});

test("a client's streams are bounded in number, and one that it closes makes room", async () => {
  const open = () => listen(idle.id, { token: fleet.token });
  const streams = await Promise.all(Array.from({ length: 65 }, open));
  expect(streams.map(({ status }) => status).sort()).toEqual([...Array(64).fill(200), 429]);
  const other = await listen(idle.id);
  expect(other.status).toBe(200);
  for (const stream of [other, ...streams]) stream.close();
  (await until(() => open().then((stream) => stream.status === 200 && stream))).close();
});

test("an unknown move and a foreign id are refused", async () => {
  expect((await listen("17")).status).toBe(404);
  expect((await listen(idle.id, { last: "x" })).status).toBe(400);
});

test("a stream goes on at another orchestrator, misses nothing, and ends with the move", async () => {
  const { id } = await startMove(1);
  const [first, before] = [fleet.orchestrator, await listen(id)];
  await fleet.control.query(
    "insert into reshard_control.events (move, kind, message) select $1, 'filler', n from generate_series(1, 1200) n",
    [id],
  );
  await until(() => heard(before).length === 1201);
  const second = await fleet.startOrchestrator({ worker: true });
  expect(await first.stop()).toEqual({ code: 0, signal: null });
  await before.ended;
  expect(before.data("end")).toEqual([]);

  const after = await listen(id, { last: before.messages().findLast(({ id }) => id).id });
  await until(() => after.data("move").at(-1)?.state === "switched");
  await fleet.must("POST", `/moves/${id}/cleanup`);
  expect(await after.ended).toBe(true);
  const all = await stored(id);
  expect([...heard(before), ...heard(after)]).toEqual(all);
  expect(after.data("move").at(-1)).toEqual(await fleet.must("GET", `/moves/${id}`));
  expect(after.messages().at(-1)).toMatchObject({ event: "end", data: '{"state":"done"}' });
  expect((await listen(id, { last: after.messages().at(-1).id })).status).toBe(204);

  const logged = () =>
    [first, second]
      .flatMap(logLines)
      .filter((line) => line.move === id && line.event)
      .map(({ msg }) => msg);
  await until(() => logged().includes("done"));
  expect(logged().sort()).toEqual(all.filter((message) => !/^\d+$/.test(message)).sort());
});

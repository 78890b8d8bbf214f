import { createBank, startFleet, until, withSession } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";
import { bearer, controlOf } from "./support.ts";

const fleet = await startFleet({ worker: false, env: { RESHARD_USER: "Zoë <ops>" } });
afterAll(() => fleet[Symbol.asyncDispose]());
const { api, must } = fleet;
await createBank(fleet, { accounts: 1 });
const trail = (query = "") => must("GET", `/audit?${query}`);
const as = (user) => ({ "reshard-user": user });

test("a change is recorded with who asked, what they sent and what it made, and a read is not", async () => {
  const request = { keyspace: "bank", shards: [1], to: "pg2" };
  const { id } = (await api("POST", "/moves", request, as("ana"))).body;
  await api("GET", `/moves/${id}`, undefined, as("ana"));
  await fleet.cli("move", "pause", id);

  expect(await trail(`path=/moves/${id}`)).toMatchObject([
    { user: "Zoë <ops>", method: "POST", path: `/moves/${id}/pause`, status: 200 },
    {
      user: "ana",
      access: "write",
      address: "127.0.0.1",
      input: request,
      status: 202,
      location: `/moves/${id}`,
    },
  ]);
  const { output } = await fleet.cli("audit", "--user", "ana");
  expect(output.trim().split("\n").slice(1)).toEqual([
    expect.stringMatching(`ana +write +127.0.0.1 +POST /moves +202 /moves/${id}`),
  ]);
});

test("refusals are recorded too, whatever the token", async () => {
  for (const token of ["wrong", fleet.readToken, fleet.token])
    await api("DELETE", "/nodes/pg1", undefined, { ...bearer(token), ...as("bo") });
  await api("POST", "/moves", { shards: "all" }, as("bo"));
  await until(async () => (await trail("user=bo")).length === 4);
  expect((await trail("user=bo&refused=true")).map(({ access, code }) => `${access} ${code}`).sort()).toEqual(
    ["none unauthorized", "read read-only-token", "write invalid-request", "write node-in-use"],
  );
});

test("no password, secret or token is kept, wherever it was put", async () => {
  const secret = "whsec_aHVudGVyMmh1bnRlcjJodW50ZXIyaHVudGVyMg==";
  const url = Object.assign(new URL(fleet.nodes[0].url), { password: "hunter2" }).href;
  const files = [{ name: "1.sql", sql: "create role r password 'hunter2'" }];
  await api("POST", "/nodes", { name: fleet.readToken, url });
  await api("POST", "/nodes", { name: "n", password: "hunter2" });
  await api("DELETE", `/nodes/${encodeURIComponent(url)}`);
  await api("DELETE", `/nodes/${fleet.token}`, undefined, as(fleet.token));
  await api("POST", "/keyspaces/none/migrations", { files });
  await api("POST", "/webhooks", { name: "w", url: `${fleet.url}/hunter2`, secret, keyspace: "none" });

  expect((await trail("limit=6")).map(({ status }) => status)).toEqual([404, 404, 404, 400, 400, 422]);
  const kept =
    JSON.stringify(await fleet.control.query("select * from reshard_control.audit")) + fleet.logs();
  for (const text of ["hunter2", secret.slice(0, 20), fleet.token, fleet.readToken])
    expect(kept).not.toContain(text);
});

test("a change is on record before it is made", async () => {
  await withSession(fleet.control.url, async (client) => {
    await client.query("select pg_advisory_lock(hashtextextended('reshard fleet', 0))");
    const change = api("PATCH", "/nodes/pg2", { weight: 2 }, as("cy"));
    expect(await until(async () => (await trail("user=cy"))[0])).toMatchObject({
      input: { weight: 2 },
      status: null,
    });
    await client.query("select pg_advisory_unlock_all()");
    await change;
  });
  expect(await trail("user=cy")).toMatchObject([{ status: 200 }]);
});

test("the trail is bounded, and strangers cannot push an operator's entries out", async () => {
  const counts = () =>
    fleet.control.query(
      "select access, count(*)::int, max(id) from reshard_control.audit group by 1 order by 1",
    );
  const [, ...others] = await counts();
  const [{ newest }] = await fleet.control.query(`with added as (
    insert into reshard_control.audit (access, address, method, path)
    select 'none', '::1', 'POST', '/moves' from generate_series(1, 10050) returning id) select max(id) as newest from added`);
  await using control = await controlOf(fleet);
  await control.audit.prune();
  expect(await counts()).toEqual([{ access: "none", count: 10_000, max: newest }, ...others]);
});

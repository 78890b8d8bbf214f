import { startFleet } from "@reshard/testkit";
import { afterAll, expect, test } from "vitest";
import { createApp, tenantsOf } from "../rows/stage.ts";
import { outcomeOf } from "../support/judge.ts";
import { createShard, startMove } from "../support/shard.ts";

const fleet = await startFleet();
afterAll(() => fleet[Symbol.asyncDispose]());
const [pg1, pg2] = fleet.nodes;

const KEYLESS = `create table log (tenant integer not null, n integer) partition by range (n);
  create table log_all partition of log default; insert into log values (${tenantsOf()[0]}, 1)`;

test("a keyless partition can still be updated after its parent has joined a publication", async () => {
  await pg2.query("create publication asked");
  const options = { publications: ["asked"], retain: 0 };
  const { schema, keyspace } = await createShard(fleet, pg1, KEYLESS);
  const app = await createApp(fleet, KEYLESS, { tables: { log: "tenant" } });
  await (await startMove(fleet, keyspace, options)).reach("done");
  await app.move([0], "pg2", options);
  for (const name of [schema, app.name]) {
    expect(await pg2.query("select from pg_publication_tables where schemaname = $1", [name])).toHaveLength(
      1,
    );
    expect(await outcomeOf(pg2, `update ${name}.log set n = 2`)).toBe("ok");
  }
});

test("a row filter that is valid only for inserts does not join a publication of updates", async () => {
  const { schema, keyspace } = await createShard(
    fleet,
    pg1,
    `create table notes (id integer primary key, body text); insert into notes values (1, 'a');
     create publication news for table notes where (body <> '') with (publish = 'insert')`,
  );
  const request = { acknowledge: ["foreign-publication"], cutover: "manual" };
  const publish = (actions) => pg2.query(`alter publication news set (publish = '${actions}')`);
  await pg2.query("create publication news");
  const refused = await fleet.api("POST", "/moves", { keyspace, shards: [0], to: "pg2", ...request });
  expect(refused.body.code).toBe("publication-differs");

  await publish("insert");
  const move = await startMove(fleet, keyspace, request);
  await move.reach("ready");
  await publish("insert, delete");
  expect(await move.ask("cutover", "failed")).toMatchObject({
    error: { code: "publication-differs" },
    switchedAt: null,
  });
  await publish("insert");
  await move.ask("resume", "switched");
  expect(await outcomeOf(pg2, `update ${schema}.notes set body = 'b'`)).toBe("ok");
});

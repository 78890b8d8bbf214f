import { existsSync } from "node:fs";
import { connect } from "node:net";
import { startPostgres, withSession } from "@reshard/sandbox";
import { expect, test } from "vitest";
import { createDatabase, leftovers, sharedNodes, startRedis } from "../index.ts";

test("a server wants its password, keeps its commits through a crash and is gone afterward", async () => {
  const server = await startPostgres({ settings: { work_mem: "5MB" } });
  {
    await using _ = server;
    await using database = await createDatabase(server);
    await database.query("create table t as select current_setting('work_mem') as setting");
    const guess = server.url.replace(/:\w+@/, ":guess@");
    await expect(withSession(guess, async () => {})).rejects.toMatchObject({ code: "28P01" });

    await server.stop({ immediate: true });
    await server.start();

    expect(server.logs()).toContain("automatic recovery in progress");
    expect(await database.query("table t")).toEqual([{ setting: "5MB" }]);
  }
  expect(existsSync(server.dataDirectory)).toBe(false);
});

test("a database's leftovers are listed, and its slots are dropped with it", async () => {
  const [server] = sharedNodes();
  const database = await createDatabase(server);
  await database.query("create schema reshard; create schema reshard_old; create publication reshard_p");
  const slot = `reshard_${database.database}`;
  await database.query("select pg_create_logical_replication_slot($1, 'pgoutput')", [slot]);
  expect(await leftovers(database)).toEqual(["publication reshard_p", "schema reshard_old", `slot ${slot}`]);

  await database[Symbol.asyncDispose]();

  const slots = await withSession(server, (client) =>
    client.query("select slot_name from pg_replication_slots"),
  );
  expect(slots.rows).not.toContainEqual({ slot_name: slot });
});

test("Redis wants its password", async () => {
  await using redis = await startRedis();
  const { port, password } = new URL(redis.url);
  const socket = connect(Number(port), "127.0.0.1").end(`PING\r\nAUTH ${password}\r\nPING\r\n`);
  expect((await socket.toArray()).join("")).toMatch(/^-NOAUTH.*\r\n\+OK\r\n\+PONG/);
});

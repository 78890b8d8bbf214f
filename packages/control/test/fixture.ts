import { randomUUID } from "node:crypto";
import { createDatabase } from "@reshard/testkit";
import { pino } from "pino";
import { openControl } from "../src/index.ts";

export const log = pino({ level: "silent" });
export const secretKey = "ab".repeat(32);
export const problem = { code: "trouble", message: "It went wrong", hint: "Repair it." };

/** A control database with nodes a and b, which are never dialled, and a keyspace whose shards are all on a. */
export async function openFixture({ server = undefined, redisUrl = undefined } = {}) {
  const database = await createDatabase(server);
  const settings = { databaseUrl: database.url, secretKey, redisUrl };
  const control = await openControl(settings);
  for (const name of ["a", "b"])
    await control.nodes.save({ name, url: `postgres://127.0.0.1/${name}`, identity: name, weight: 1 });
  await control.keyspaces.create(
    {
      name: "app",
      layout: { kind: "schemas", pattern: "s%d" },
      routing: { kind: "hash", hash: "fnv1a", shards: 32 },
    },
    Array.from({ length: 32 }, (_, id) => ({ id, node: "a", epoch: 1 })),
  );
  let nextShard = 0;
  return {
    database,
    settings,
    control,
    async newMove(shard = nextShard++) {
      const shards = [{ id: shard, schema: `s${shard}`, epoch: 1 }];
      return (
        await control.moves.create({
          id: randomUUID(),
          keyspace: "app",
          from: "a",
          to: "b",
          shards,
          options: {},
        })
      ).id;
    },
    row: async (id) => (await database.query("select * from reshard_control.moves where id = $1", [id]))[0],
    async [Symbol.asyncDispose]() {
      await control.close();
      await database[Symbol.asyncDispose]();
    },
  };
}

import { checkMove } from "@reshard/layouts";
import { adoptShards } from "@reshard/node";
import { createDatabase, until, withSession } from "@reshard/testkit";
import { expect, test } from "vitest";

const WAITING = `select virtualtransaction from pg_locks where not granted and relation = 'pg_namespace'::regclass
  and database = (select oid from pg_database where datname = current_database())`;

test("a check that meets a lock on the target tries again, and does not blame the shard's definition", async () => {
  await using source = await createDatabase();
  await using target = await createDatabase();
  const shards = [{ id: 0, epoch: 1, schema: "shard_0" }];
  await withSession(source.url, (client) => adoptShards(client, "app", "a", shards));

  await withSession(target.url, async (blocker) => {
    // It stops CREATE SCHEMA and writes nothing, so it holds up no slot of the shared server.
    await blocker.query("begin; lock pg_namespace in share mode");
    let ended = false;
    const verdict = checkMove({
      source: { name: "a", url: source.url },
      target: { name: "b", url: target.url },
      keyspace: "app",
      layout: { kind: "schemas", names: ["shard_0"] },
      routing: { kind: "external", shards: 1 },
      shards,
      acknowledge: [],
    }).finally(() => {
      ended = true;
    });
    const tries = new Set();
    await until(
      async () => {
        for (const row of (await blocker.query(WAITING)).rows) tries.add(row.virtualtransaction);
        return ended || tries.size > 1;
      },
      { timeoutMs: 90_000 },
    );
    await blocker.query("rollback");
    expect([(await verdict).findings, tries.size > 1]).toEqual([[], true]);
  });
});

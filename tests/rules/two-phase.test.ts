import { installNode } from "@reshard/node";
import { createDatabase, QUIET, startPostgres, until } from "@reshard/testkit";
import { expect, test } from "vitest";
import { endOverlap } from "../../packages/layouts/src/rows/rules/transition.ts";

test("a change of rule waits for a prepared transaction, which may yet commit a removed key", async () => {
  await using server = await startPostgres({ settings: { ...QUIET, max_prepared_transactions: 1 } });
  await using database = await createDatabase(server);
  const client = await database.connect();
  await installNode(client);
  const transition = { keyspace: "app", generation: 2 };
  await client.query("begin; create table t (); prepare transaction 'late'");
  expect(await endOverlap(client, transition)).toBe(false);
  await client.query("commit prepared 'late'");
  await until(() => endOverlap(client, transition));
});

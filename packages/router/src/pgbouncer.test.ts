import { startPgBouncer } from "@reshard/testkit";
import { expect, test } from "vitest";
import { useNodes } from "../test/rig.ts";

const { nodes, start, rows, cutOver } = useNodes();

test("works behind PgBouncer in transaction mode, with one backend that all clients share", async () => {
  await using bouncer = await startPgBouncer({ target: nodes.a.url, settings: { default_pool_size: 1 } });
  const { router } = await start({ via: bouncer.url });
  const sql = "insert into items values ($1)";
  const ids = [...Array(40).keys()];
  await Promise.all(
    ids.map(async (id) => {
      await expect(router.query(1, "select 1 / $1", [0])).rejects.toMatchObject({ code: "22012" });
      await (id % 2
        ? router.query(1, sql, [id])
        : router.transaction(1, (client) => client.query(sql, [id])));
    }),
  );
  expect((await router.query(1, "select from pg_prepared_statements")).rows).toEqual([]);
  await cutOver();
  await router.query(1, sql, [40]);
  expect(await rows()).toEqual({ a: ids, b: [40] });
});

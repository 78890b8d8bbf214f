import { randomUUID } from "node:crypto";
import { installNode } from "@reshard/node";
import { createDatabase, withSession } from "@reshard/testkit";
import { describe, expect, test } from "vitest";

/** The rows that a plan's nodes gave or threw away. Unlike time, that is the same on every machine. */
function rowsHandled(node) {
  const own = ["Actual Rows", "Rows Removed by Filter", "Rows Removed by Join Filter"].reduce(
    (sum, field) => sum + (node[field] ?? 0),
    0,
  );
  return own * node["Actual Loops"] + (node.Plans ?? []).reduce((sum, plan) => sum + rowsHandled(plan), 0);
}

/** Counts the rows of every statement that `sql` runs, under the generic plans that a cutover uses. */
async function workOf(client, sql) {
  let rows = 0;
  client.on("notice", ({ message }) => {
    if (message.includes("plan:")) rows += rowsHandled(JSON.parse(message.slice(message.indexOf("{"))).Plan);
  });
  await client.query(`load 'auto_explain'; set plan_cache_mode = force_generic_plan; set jit = off;
    select set_config('auto_explain.log_' || name, value, false) from (values ('min_duration', '0'), ('analyze', 'on'),
      ('timing', 'off'), ('nested_statements', 'on'), ('format', 'json'), ('level', 'notice')) s (name, value)`);
  await client.query(sql);
  return rows;
}

/** A node that is about to be opened for `moving` of its `total` shards. With `schemas`, each has a sequence. */
async function openingWork({ total, moving, schemas, analyzed }) {
  await using node = await createDatabase();
  const move = `'${randomUUID()}'`;
  const name = schemas ? "'s' || n" : "null";
  return await withSession(node.url, async (client) => {
    await installNode(client);
    await client.query(`
      insert into reshard.ownership select 'app', n, ${name}, false, 'a', 1 from generate_series(0, ${total - 1}) n;
      insert into reshard.copies select 'app', n, ${move}, 1, ${name} from generate_series(0, ${moving - 1}) n;
      insert into reshard.attempts values (${move}, 1); insert into reshard.streams values (${move})`);
    for (let n = 0; schemas && n < moving; n++)
      await client.query(
        `create schema s${n}; create sequence s${n}.ids; create type s${n}.mood as enum ('ok')`,
      );
    if (analyzed) await client.query("analyze");
    const work = await workOf(
      client,
      `select reshard.open_shards(${move}, 1, 'app',
         (select jsonb_agg(jsonb_build_object('id', n, 'epoch', 2)) from generate_series(0, ${moving - 1}) n), 'b',
         jsonb_build_object('sequences', reshard.read_sequences(${move}), 'enums', reshard.read_enums(${move})))`,
    );
    expect(await node.query("select count(*)::integer from reshard.ownership where owned")).toEqual([
      { count: moving },
    ]);
    return work;
  });
}

describe.each([true, false])("with the tables analyzed: %s, the work in the pause", (analyzed) => {
  test("is a few passes over the ownership rows when 1,024 of 16,384 shards move", async () => {
    const work = await openingWork({ total: 16_384, moving: 1024, schemas: false, analyzed });
    expect(work).toBeGreaterThan(1024);
    expect(work).toBeLessThan(5 * 16_384);
  });

  test("grows no faster than the number of schemas with sequences and enums", async () => {
    const [few, many] = await Promise.all(
      [100, 500].map((count) => openingWork({ total: count, moving: count, schemas: true, analyzed })),
    );
    expect(many / few).toBeGreaterThan(2);
    expect(many / few).toBeLessThan(5.5);
  });
});

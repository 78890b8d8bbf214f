import { shardOf } from "@reshard/shardmap";
import { afterAll, beforeAll, expect, test } from "vitest";
import { outcomeOf } from "../support/judge.ts";
import { order, SHOP, SHOP_LAYOUT, shopRows } from "./shop.ts";
import {
  createApp,
  expectSoon,
  expectUnrepaired,
  SHARDS,
  type Stage,
  startStage,
  tenantsOf,
} from "./stage.ts";

let stage: Stage;
beforeAll(async () => {
  stage = await startStage();
});
afterAll(() => stage?.[Symbol.asyncDispose]());

/** A shop in which the shard of NULL keys and one more are to move, one stays, and one may be on the target already. */
async function openShop(hash: string, serving: boolean) {
  const [source, target] = stage.fleet.nodes;
  const ofNull = shardOf({ kind: "hash", hash, shards: SHARDS }, "");
  const ids = [0, 1, 2, 3].map((i) => (ofNull + i) % SHARDS);
  const [a, b, stays, settled] = ids.map((id) => tenantsOf(hash)[id]);
  const rows = [a, b, stays, null].flatMap((tenant, i) =>
    [1, 2, 3, 4, 5, 6, 7, 8].map((n) => order(10 * i + n, tenant)),
  );
  const app = await createApp(stage.fleet, SHOP + rows.join(""), SHOP_LAYOUT, { hash });
  if (serving) {
    await app.move([ids[3]]);
    // These have the keys of rows that stay on the source.
    await app.run(target, [21, 22, 23].map((id) => order(id, settled)).join(""));
  }
  const own = serving ? await shopRows(app, target) : [];
  const moving = [a, b, null];
  return {
    app,
    source,
    target,
    a,
    b,
    stays,
    settled,
    own,
    moving,
    shards: ids.slice(0, 2),
    /** The target must come to hold its own rows, the moving ones, and no others. */
    expectFollowed: async (what: string) =>
      expectSoon(
        () => shopRows(app, target),
        [...own, ...(await shopRows(app, source, moving))].sort(),
        what,
      ),
  };
}

/** Rows change shards in every direction, and their large values are left alone. `n` picks the rows. */
const keyChanges = ({ a, b, stays }, n: number) => ({
  "within the shards": `update orders set tenant = ${b} where id = ${n}; update notes set tenant = null where id = ${n}; update visits set tenant = ${b} where day = ${n} and tenant = ${a}`,
  "out of them": `update notes set tenant = ${stays} where id = ${10 + n}; update visits set tenant = ${stays}, day = day - 10 where day = ${10 + n} and tenant = ${b}`,
  "into them": `update notes set tenant = ${a} where id = ${20 + n}; update visits set tenant = null where day = ${n} and tenant = ${stays}`,
  "a parent leaves": `update orders set tenant = ${stays} where id = ${10 + n}`,
  "a parent comes": `update orders set tenant = ${a} where id = ${20 + n}`,
  "children change parents": `update lines set o = ${10 + n} where id = ${n}; update lines set o = null where id = ${10 + n};
    update parcels set o = ${10 + n}, day = 19 - day where id = ${n}; update marks set l = ${n} where l = ${30 + n}`,
  "a parent leaves under a new id": `update orders set id = -id, tenant = ${stays} where id = ${30 + n}`,
  "an id is used again by a tenant that stays": `delete from orders where id = ${n}; insert into orders values (${n}, ${stays}); insert into lines values (${100 + n}, ${n})`,
});

test.each([
  { hash: "hashtext", serving: true },
  { hash: "murmur3", serving: false },
  { hash: "fnv1a", serving: true },
])(
  "rows follow their keys and parents through a refresh, the stream and a rollback: %o",
  async ({ hash, serving }) => {
    const shop = await openShop(hash, serving);
    const { app, source, target, a, b, stays, own, moving, expectFollowed } = shop;
    const held = stage.proxy.on(`copy "${app.name}"."marks"`, {
      before: async () => (await starting).ask("pause", "paused"),
    });
    const starting = app.start(shop.shards);
    const move = await starting;
    await Promise.race([held, move.reach("ready")]);
    expect(await move.read()).toMatchObject({ state: "paused", phase: "copy" });
    await app.run(
      source,
      ...Object.values(keyChanges(shop, 4)),
      "delete from orders where id = 21; delete from notes where id = 21",
    );
    await move.ask("resume", "ready");
    await expectFollowed("refresh");

    const changes = Object.entries({
      ...keyChanges(shop, 5),
      "rows that stay have the keys of the target's own": `update orders set v = 1 where id = 22; update lines set v = 1 where id = 22; update notes set v = 1 where id = 22;
      update marks set mark = '[]' where l = 22; insert into marks values (22, '1'); update parcels set day = 19 where id = 22;
      delete from orders where id = 23; delete from notes where id = 23; ${order(21, stays)} ${order(50, a)}`,
      truncate: `truncate notes, visits_early, marks; insert into notes values (1, ${a}), (22, ${stays}); insert into marks values (1, '2'), (22, '2')`,
    });
    // One at a time, a change that needs a refresh cannot cover for another.
    const steps = hash === "hashtext" ? changes : [["all at once", changes.map(([, sql]) => sql).join(";")]];
    for (const [what, sql] of steps) {
      await app.run(source, sql);
      await expectFollowed(what);
    }
    await move.reach("ready");
    await move.ask("cutover", "switched");
    expect(await outcomeOf(source, `update ${app.name}.marks set mark = '3' where l = 1`)).toBe("RS001");

    const stayed = await shopRows(app, source, [stays]);
    await app.run(
      target,
      `update orders set tenant = ${b} where id = 6; delete from orders where id = 7; update lines set v = 2; update notes set v = 2; ${order(60, null)}`,
      serving ? "delete from orders where id = 22; delete from notes where id = 22" : "",
    );
    const [returning, kept] = [
      await shopRows(app, target, moving),
      await shopRows(app, target, [shop.settled]),
    ];
    await move.ask("rollback", "rolled-back");
    await expectUnrepaired(move);
    expect(await shopRows(app, source)).toEqual([...stayed, ...returning].sort());
    expect(await shopRows(app, target)).toEqual(kept);
    expect(kept.length > 0).toBe(own.length > 0);
  },
);

test("a huge transaction, whose children come before their parents, arrives whole", async () => {
  const { app, source, target, a, stays, shards, expectFollowed } = await openShop("hashtext", true);
  const move = await app.start(shards);
  await move.reach("ready");
  await app.run(
    source,
    `with children as (insert into lines select i, 1000 + i % 2, repeat(md5(i::text), 60) from generate_series(1000, 16000) i returning 1)
     insert into orders select 1000 + i, (array[${a}, ${stays}])[i + 1] from generate_series(0, 1) i where (select count(*) from children) > 0`,
  );
  await expectSoon(
    () => app.query(target, "select count(*)::integer from lines where id >= 1000"),
    [{ count: 7501 }],
  );
  await app.run(source, "delete from orders where id >= 1000");
  await expectFollowed("the cascade");
  await move.reach("ready");
  await move.ask("cutover", "switched");
  await expectUnrepaired(move);
  await move.ask("cleanup", "done");
});

test("a collision stops the move, names the row and overwrites nothing, in the copy and in the stream", async () => {
  const { app, source, target, a, settled, shards, moving } = await openShop("hashtext", true);
  await app.run(target, `insert into notes values (1, ${settled}, 'mine'), (70, ${settled}, 'mine')`);
  const own = await shopRows(app, target);
  const move = await app.start(shards);
  const expectStopped = async (id) => {
    const { error } = await move.reach("failed");
    expect(error).toMatchObject({
      code: "key-collision",
      message: expect.stringMatching(`notes.*\\(id\\)=\\(${id}\\)`),
    });
    expect(await shopRows(app, target, [settled])).toEqual(own);
  };
  await expectStopped(1);
  await app.run(source, "update notes set id = 71 where id = 1");
  await move.ask("resume", "ready");

  await app.run(source, `insert into notes values (70, ${a})`);
  await expectStopped(70);
  // With this much between them, the row and its correction are never in one batch.
  await app.run(
    source,
    "insert into notes select i, tenant, repeat('x', 1900) from notes, generate_series(1000, 9000) i where id = 22",
    "delete from notes where id >= 1000; update notes set id = 72 where id = 70",
  );
  await move.ask("resume", "ready");
  const moved = await shopRows(app, source, moving);
  await move.ask("cutover", "switched");
  await expectUnrepaired(move);
  await move.ask("cleanup", "done");
  expect(await shopRows(app, target)).toEqual([...own, ...moved].sort());
});

test("corrupted rows are found, named and repaired, and the target's own are left alone", async () => {
  const { app, target, a, own, shards, expectFollowed } = await openShop("hashtext", true);
  const move = await app.start(shards);
  await move.reach("ready");
  await app.run(
    target,
    `set session_replication_role = replica; set reshard.mover = on; update lines set v = 9 where id = 2;
     delete from orders where id = 3; insert into orders values (80, ${a}); insert into lines values (80, 80)`,
  );
  const { verification } = await move.ask(
    "cutover",
    (now) => now.state === "ready" && now.verification.repaired,
  );
  const named = (table) =>
    verification.mismatches.find((found) => found.table === `${app.name}.${table}`).keys;
  expect(named("orders").sort()).toEqual(["(id)=(3)", "(id)=(80)"]);
  expect(named("lines")).toEqual(expect.arrayContaining(["(id)=(2)", "(id)=(80)"]));
  await expectFollowed("repair");
  await move.ask("cancel", "cancelled");
  expect(await shopRows(app, target)).toEqual(own);
});

test("followers catch up with a parent that changes shards while DDL has its table copied again", async () => {
  const { app, source, a, stays, shards, expectFollowed } = await openShop("hashtext", false);
  const move = await app.start(shards);
  await move.reach("ready");
  await move.ask("pause", "paused");
  await app.run(
    source,
    `alter table orders add later integer; update orders set tenant = ${stays} where id = 1; update orders set tenant = ${a} where id = 21`,
  );
  await move.ask("resume", "ready");
  await expectUnrepaired(move);
  await expectFollowed("DDL");
  await move.ask("cancel", "cancelled");
});

test("a row that comes to refer to another shard's stops the cutover until it is corrected", async () => {
  const [source, target] = stage.fleet.nodes;
  const [moving, staying] = tenantsOf();
  const ddl = `create table people (id integer primary key, tenant integer, friend integer references people);
    insert into people values (1, ${moving}), (2, ${staying})`;
  const app = await createApp(stage.fleet, ddl, { tables: { people: "tenant" } });
  const move = await app.start([0]);
  await move.reach("ready");
  await app.run(source, "update people set friend = 1");
  const { error } = await move.ask("cutover", "failed");
  expect(error).toMatchObject({ code: "foreign-key-crosses", message: expect.stringContaining("(id)=(2)") });
  await app.run(source, "update people set friend = id");
  await move.ask("resume", "switched");
  await move.ask("cleanup", "done");
  expect([await app.rows(target), await app.rows(source)]).toEqual([
    { people: [`(1,1,${moving})`] },
    { people: [`(2,2,${staying})`] },
  ]);
});

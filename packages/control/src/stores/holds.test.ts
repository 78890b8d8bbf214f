import { until } from "@reshard/testkit";
import { expect, test } from "vitest";
import { openFixture } from "../../test/fixture.ts";

test("a hold is granted only once the cutover that began before it is over", async () => {
  await using fixture = await openFixture();
  const { holds } = fixture.control;
  const id = await fixture.newMove();
  const doubt = (on) =>
    fixture.database.query("update reshard_control.moves set in_doubt = $1 where id = $2", [on, id]);
  await doubt(true);
  await holds.take({ id: "elsewhere", keyspace: "other", reason: "test", ttlMs: 60_000 });

  const hold = { id: "mine", keyspace: "app", reason: "test", ttlMs: 60_000 };
  const taken = holds.take(hold);
  const first = await until(() => holds.on("app"));
  const later = await until(async () => {
    const now = await holds.get("mine");
    return (now.grantedAt || now.expiresAt > first.expiresAt) && now;
  });
  expect(later.grantedAt).toBeNull();
  await doubt(false);
  await taken;

  // A worker sets the flag before it looks, which must not hold up a renewal.
  await doubt(true);
  await holds.take(hold);
  await holds.release("mine");
  expect(await holds.on("app")).toBeUndefined();
});

test("a wait for a hold ends when it is released, and when it lapses", async () => {
  await using fixture = await openFixture();
  const { holds } = fixture.control;
  const signal = AbortSignal.timeout(60_000);
  await holds.take({ id: "long", keyspace: "app", reason: "test", ttlMs: 3_600_000 });
  await holds.take({ id: "short", keyspace: null, reason: "test", ttlMs: 1000 });
  const ended = [];
  const [long, short] = ["long", "short"].map((id) =>
    holds.awaitEnd(id, "app", signal).then(() => ended.push(id)),
  );
  await short;
  expect([ended, (await holds.list()).map(({ id }) => id)]).toEqual([["short"], ["long"]]);
  await holds.release("long");
  await long;
});

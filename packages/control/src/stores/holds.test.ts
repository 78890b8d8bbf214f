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

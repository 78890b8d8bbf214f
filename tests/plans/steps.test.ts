import { randomUUID } from "node:crypto";
import { afterAll, expect, test } from "vitest";
import { reshape } from "../../apps/worker/src/keyspaces/routing.ts";
import { chooseLaunches } from "../../apps/worker/src/plans/launch.ts";
import { advance } from "../../apps/worker/src/plans/run.ts";
import { firstOrders } from "../../packages/contract/src/plans/verbs.ts";
import { withdrawPlan } from "../../packages/control/src/index.ts";
import { openFixture } from "../../packages/control/test/fixture.ts";

const fixture = await openFixture();
const { control, database } = fixture;
afterAll(() => fixture[Symbol.asyncDispose]());

const planWith = (moves) =>
  control.plans.create({
    ...{ id: randomUUID(), keyspace: "app", goal: "moves", origin: "balancer" },
    ...{ blueprint: { moves, movesPerNode: 2 }, options: {}, findings: [], warnings: [] },
  });

test("a proposal that is withdrawn while it starts does not end, and so is run", async () => {
  const plan = await planWith([]);
  const { withdrawn } = await control.exclusively(async () => {
    const withdrawn = withdrawPlan(control, plan.id);
    // As a start does, between its look at the plan and its write.
    for (let reads = 0; reads < 5; reads++) await control.plans.get(plan.id);
    await control.plans.start(plan, firstOrders);
    return { withdrawn };
  });
  await withdrawn;
  expect(await control.plans.pending()).toContain(plan.id);
});

test("a plan whose move refuses a verb says so, and backs off before it asks again", async () => {
  const id = await fixture.newMove();
  await database.query("update reshard_control.moves set in_doubt = true");
  const plan = await control.plans.start(await planWith([{ id }]), { ...firstOrders, aim: "cancel" });
  expect(await advance(control, plan)).toBe("after backoff");
  expect((await control.plans.get(plan.id)).waitingFor).toContain(`move ${id} to accept cancel`);

  await database.query("update reshard_control.moves set in_doubt = false");
  await advance(control, await control.plans.get(plan.id));
  expect((await control.plans.get(plan.id)).waitingFor).toBeNull();
  expect(await fixture.row(id)).toMatchObject({ goal: "cancel" });
});

test("the rule cannot change while the home is passing, as its map would bring the old home back", async () => {
  await control.homes.begin("app", "pg2");
  await expect(reshape(control, "app", { kind: "double" }, 1)).rejects.toMatchObject({
    code: "routing-changing",
  });
  await control.homes.end("app", "pg2");
});

test("no move is launched after one that failed since the plan's moves were read", async () => {
  const [id, next] = [await fixture.newMove(), { id: randomUUID(), from: "a", to: "b", shards: [9] }];
  await database.query("update reshard_control.moves set state = 'failed'");
  // With no failure it would go on to ask the nodes for slots, and name what it lacks.
  expect(await chooseLaunches(control, await planWith([{ id }, next]), [next])).toEqual({
    chosen: [],
    lack: null,
  });
});

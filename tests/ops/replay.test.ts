import { randomUUID } from "node:crypto";
import { startFleet } from "@reshard/testkit";
import { expect, test } from "vitest";

test("a repeat under an Idempotency-Key gets the first answer's Location", async () => {
  await using fleet = await startFleet({ nodes: 0, worker: false });
  const headers = {
    authorization: `Bearer ${fleet.token}`,
    "content-type": "application/json",
    "idempotency-key": randomUUID(),
  };
  const send = () => fetch(`${fleet.url}/holds`, { method: "POST", headers, body: '{"reason": "backup"}' });
  const { id } = await (await send()).json();
  const repeat = await send();
  expect([repeat.headers.get("idempotent-replayed"), repeat.headers.get("location")]).toEqual([
    "true",
    `/holds/${id}`,
  ]);
});

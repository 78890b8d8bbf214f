import { createDatabase } from "@reshard/testkit";
import { expect, test } from "vitest";
import { openFixture, secretKey } from "../test/fixture.ts";
import { openControl } from "./index.ts";

test("many processes can start at once on an empty database", async () => {
  await using database = await createDatabase();
  const controls = await Promise.all(
    Array.from({ length: 4 }, () => openControl({ databaseUrl: database.url, secretKey })),
  );
  await Promise.all(controls.map((control) => control.close()));
  expect(await database.query("select from reshard_control.fleet")).toHaveLength(1);
});

test("passwords are stored encrypted, and a wrong key is named", async () => {
  await using fixture = await openFixture();
  const urls = {
    c: "postgres://u:hunter2%2F@127.0.0.1/c",
    d: "postgres://u@127.0.0.1/d?sslmode=require&password=hunter2&sslpassword=hunter2",
  };
  for (const [name, url] of Object.entries(urls)) {
    await fixture.control.nodes.save({ name, url, clientUrl: url, identity: name, weight: 1 });
    expect((await fixture.control.nodes.address(name)).url).toBe(url);
  }
  expect(await fixture.database.dump()).not.toContain("hunter2");
  expect((await fixture.control.keyspaces.map("app")).nodes.at(-1).address).toBe(
    "postgres://127.0.0.1:5432/d?sslmode=require",
  );
  await expect(openControl({ ...fixture.settings, secretKey: "cd".repeat(32) })).rejects.toMatchObject({
    code: "wrong-secret-key",
  });
});

test("a request that met a fault is taken up again under the same resource id", async () => {
  await using fixture = await openFixture();
  const keys = fixture.control.idempotencyKeys;
  const first = await keys.claim("k", "request");
  await first.finish({ status: 503, response: "", location: null });
  const second = await keys.claim("k", "request");
  expect(second.resource).toBe(first.resource);
  await second.finish({ status: 202, response: "made", location: "/made" });
  expect(await keys.claim("k", "request")).toEqual({ status: 202, response: "made", location: "/made" });
});

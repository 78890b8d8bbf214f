import { stillRunning, withSession } from "@reshard/sandbox";
import { expect, test } from "vitest";
import { sharedNodes, startFleet, startProxy } from "../index.ts";

test("a fleet registers nodes with a role or behind a proxy, and takes it all away again", async () => {
  const [server] = sharedNodes();
  await using proxy = await startProxy(server);
  await using fleet = await startFleet({ nodes: 0, worker: false, queue: "redis" });
  const role = { name: `mover_${fleet.control.database}`, password: "p@ss/word'" };
  const whoAmI = (client) => client.query("select current_user as role, getdatabaseencoding() as encoding");

  const connected = proxy.on(role.name);
  const node = await fleet.addNode({ server, role, encoding: "LATIN1", rewriteUrl: proxy.rewriteUrl });
  await connected;
  await fleet.removeNode(await fleet.addNode());

  expect((await withSession(node.registeredUrl, whoAmI)).rows).toEqual([
    { role: role.name, encoding: "LATIN1" },
  ]);
  expect((await fleet.must("GET", "/nodes")).map(({ name }) => name)).toEqual(["pg1"]);

  await fleet[Symbol.asyncDispose]();

  expect(stillRunning([fleet.orchestrator.pid])).toEqual([]);
  const left = await withSession(server, (client) =>
    client.query(
      "select from pg_database where datname = $1 union all select from pg_roles where rolname = $2",
      [node.database, role.name],
    ),
  );
  expect(left.rowCount).toBe(0);
});

import { adoptShards } from "@reshard/node";
import { createDatabase, sharedNodes, startProxy, withSession } from "@reshard/testkit";
import pg from "pg";
import { afterAll, beforeAll, beforeEach, onTestFinished } from "vitest";
import { createRouter } from "../src/index.ts";
import { mapOf, serveMap } from "./map-server.ts";

export const SCHEMA = `It's "shard", \\ 0`;
export const QUOTED = pg.escapeIdentifier(SCHEMA);
export const INSERT = "insert into items values (1)";

/** Longer than any stall. A test that needs it to pass turns the clock. */
export const DEADLINE_MS = 60_000;

export const addressOf = (url) => Object.assign(new URL(url), { username: "", password: "" }).href;

/** Two nodes, a and b. Each test starts with one empty shard that a owns. */
export function useNodes() {
  const nodes = {};
  const each = (work) => Promise.all(["a", "b"].map(work));

  beforeAll(() =>
    each(async (name, index) => {
      nodes[name] = await createDatabase(sharedNodes()[index]);
      const shards = [{ id: 0, schema: SCHEMA, epoch: 1 }];
      await withSession(nodes[name].url, (client) => adoptShards(client, "app", name, shards));
    }),
  );
  afterAll(() => each((name) => nodes[name]?.[Symbol.asyncDispose]()));
  beforeEach(async () => {
    await each(async (name) => {
      await nodes[name].query(`drop schema ${QUOTED} cascade; create schema ${QUOTED};
        create table ${QUOTED}.items (id int); delete from reshard.copies`);
      await tell(name, "a", 1);
    });
  });

  /** Sets what one node believes. */
  const tell = (name, owner, epoch) =>
    nodes[name].query("update reshard.ownership set owned = $1, owner = $2, epoch = $3", [
      name === owner,
      owner,
      epoch,
    ]);

  const ids = async (name) =>
    (await nodes[name].query(`select id from ${QUOTED}.items order by id`)).map((row) => row.id);

  return {
    nodes,
    tell,
    rows: async () => ({ a: await ids("a"), b: await ids("b") }),
    async cutOver() {
      await tell("a", "b", 2);
      await tell("b", "b", 2);
    },
    /** A router that reaches node a through a faulty proxy. */
    async start({ connection: settings, via = nodes.a.url, ...options } = {}) {
      const stack = new AsyncDisposableStack();
      const proxy = await startProxy(via);
      const urls = { a: proxy.url, b: nodes.b.url };
      const listed = Object.entries(urls).map(([name, url]) => ({ name, address: addressOf(url) }));
      const maps = stack.use(await serveMap(mapOf(listed, [SCHEMA])));
      const connection = ({ name }) => {
        const { username, password } = new URL(urls[name]);
        return { user: username, password: decodeURIComponent(password), ...settings };
      };
      const router = await createRouter({ ...maps.options, connection, deadlineMs: DEADLINE_MS, ...options });
      stack.use(router);
      stack.use(proxy);
      onTestFinished(() => stack.disposeAsync());
      return { router, proxy, maps, connection };
    },
  };
}

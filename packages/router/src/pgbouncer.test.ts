import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { makeScratch, startChild } from "@reshard/testkit";
import { expect, test } from "vitest";
import { serverUser } from "../../testkit/src/processes/user.ts";
import { onPath } from "../../testkit/src/programs/path.ts";
import { onFreePort } from "../../testkit/src/servers/port.ts";
import { useNodes } from "../test/rig.ts";

const { nodes, start, rows, cutOver } = useNodes();
const [program] = onPath("pgbouncer");

/** Transaction mode, with a single server connection that every client has to share. */
async function startPgBouncer(stack, url) {
  const { hostname, port, pathname, username, password } = new URL(url);
  const user = serverUser();
  const { path } = stack.use(makeScratch("pgbouncer", user));
  const listening = await onFreePort(async (candidate) => {
    const settings = [
      "[databases]",
      `${pathname.slice(1)} = host=${hostname} port=${port} user=${username} password=${decodeURIComponent(password)}`,
      "[pgbouncer]",
      "listen_addr = 127.0.0.1",
      `listen_port = ${candidate}`,
      "unix_socket_dir =",
      "auth_type = any",
      "pool_mode = transaction",
      "default_pool_size = 1",
    ];
    await writeFile(join(path, "ini"), settings.join("\n"));
    const child = await startChild(program, [join(path, "ini")], { logFile: join(path, "log"), user });
    stack.defer(() => child.stop("SIGKILL"));
    await child.waitForLog(/process up/);
  });
  return Object.assign(new URL(url), { host: `127.0.0.1:${listening}` }).href;
}

test.skipIf(!program)("works behind PgBouncer in transaction mode", async () => {
  await using stack = new AsyncDisposableStack();
  const { router } = await start({ via: await startPgBouncer(stack, nodes.a.url) });
  const sql = "insert into items values ($1)";
  const ids = [...Array(40).keys()];
  await Promise.all(
    ids.map(async (id) => {
      await expect(router.query(1, "select 1/0")).rejects.toMatchObject({ code: "22012" });
      await (id % 2
        ? router.query(1, sql, [id])
        : router.transaction(1, (client) => client.query(sql, [id])));
    }),
  );
  await cutOver();
  await router.query(1, sql, [40]);
  expect(await rows()).toEqual({ a: ids, b: [40] });
});

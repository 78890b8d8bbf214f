import { join } from "node:path";
import { makeScratch, run, serverUser, startChild, withSession } from "@reshard/testkit";
import { expect, test } from "vitest";
import { countOf, startStage } from "../support/stage.ts";

const user = serverUser();
const PRIVATELY = ["--user", "--map-root-user", "--mount"];
const mayMount = await run("unshare", [...PRIVATELY, "mount", "-t", "tmpfs", "none", "/mnt"], { user }).then(
  () => true,
  () => false,
);

/** A small disk that is mounted for one process alone, and so ends with it. The server reaches it through /proc. */
async function startDisk(stack: AsyncDisposableStack, megabytes: number): Promise<string> {
  const { path } = stack.use(makeScratch("disk", user));
  const script = `mount -t tmpfs -o size=${megabytes}m none /mnt && mkdir /mnt/space && echo mounted && exec sleep 600`;
  const keeper = await startChild("unshare", [...PRIVATELY, "sh", "-c", script], {
    user,
    logFile: join(path, "log"),
  });
  stack.defer(() => keeper.stop("SIGKILL"));
  await keeper.waitForLog(/mounted/);
  return `/proc/${keeper.pid}/root/mnt`;
}

test.skipIf(!mayMount)(
  "a full disk on the target stops the move with a remedy, and it resumes once there is room",
  async () => {
    await using stack = new AsyncDisposableStack();
    const disk = await startDisk(stack, 64);
    const { source, target, openBank } = stack.use(await startStage());
    // A database can change its tablespace only while nobody is connected, and the orchestrator keeps coming back.
    target.proxy.cut({ refuse: true });
    await withSession(target.server.url, async (client) => {
      await client.query(`create tablespace small location '${disk}/space'`);
      await client.query("select pg_terminate_backend(pid) from pg_stat_activity where datname = $1", [
        target.database,
      ]);
      await client.query(`alter database ${target.database} set tablespace small`);
    });
    target.proxy.heal();
    await run("sh", ["-c", `head -c 48M /dev/zero > ${disk}/ballast`], { user });
    await using scene = await openBank();
    const wide = `${scene.schema}.wide`;
    await source.query(
      `create table ${wide} as select n, repeat('x', 1000) from generate_series(1, 15000) n`,
    );
    const workload = await scene.load();
    const move = await scene.move();

    const failed = await move.reach("failed");
    expect(failed).toMatchObject({
      phase: "copy",
      error: { code: "disk-full", hint: expect.stringContaining("resume") },
    });
    await workload.advance();
    await run("rm", [`${disk}/ballast`], { user });
    await move.ask("resume", "switched");
    expect(await countOf(target, wide)).toBe(15_000);
    await scene.expectCleanEnd();
  },
);

import { chmodSync, existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { cached, cacheFolder, findOrInstall } from "@reshard/sandbox";
import {
  makeScratch,
  processTree,
  run,
  sharedControl,
  sharedNodes,
  signalAll,
  startChild,
  stillRunning,
  until,
} from "@reshard/testkit";
import { afterEach, expect, test, vi } from "vitest";

afterEach(() => vi.unstubAllEnvs());

const script = (body) => [
  "--input-type=module",
  "--eval",
  `const kit = await import(${JSON.stringify(join(import.meta.dirname, "../packages/testkit/src/index.ts"))}); ${body}`,
];

test.each(["SIGINT", "SIGKILL"])(
  "%s of the owner leaves no process or folder, even of frozen servers",
  async (signal) => {
    await using scratch = makeScratch("test");
    const owner = await startChild(
      process.execPath,
      script(`const [postgres] = await Promise.all([kit.startPostgres(), kit.startRedis()]);
      console.log(JSON.stringify({ pid: postgres.pid, data: postgres.dataDirectory }))`),
      { logFile: join(scratch.path, "log") },
    );
    const postgres = JSON.parse((await owner.waitForLog(/^\{.*\}$/m))[0]);
    const started = processTree(owner.pid);
    expect(started).toContain(postgres.pid);
    signalAll(processTree(postgres.pid), "SIGSTOP");

    // To the whole group, as a terminal sends it.
    process.kill(-owner.pid, signal);

    await until(() => stillRunning(started).length === 0);
    expect(existsSync(dirname(postgres.data))).toBe(false);
  },
);

test("given servers are used, and none is started", async () => {
  const output = await run(
    process.execPath,
    script(`await kit.startSharedServers();
      const redis = await kit.takeRedis();
      console.log(JSON.stringify([kit.sharedNodes(), kit.sharedControl(), redis.url, kit.processTree(process.pid).length]))`),
    {
      env: {
        RESHARD_TEST_NODES: sharedNodes().join(" , "),
        RESHARD_TEST_CONTROL: sharedControl(),
        RESHARD_TEST_REDIS: "redis://127.0.0.1:1",
        PATH: process.env.PATH,
      },
    },
  );
  expect(JSON.parse(output)).toEqual([sharedNodes(), sharedControl(), "redis://127.0.0.1:1/0", 1]);
});

test("a server that cannot be installed is named with the command to run", async () => {
  await using scratch = makeScratch("test");
  const output = await run(
    process.execPath,
    script(`const report = (error) => console.log(error.code, error.hint);
      await kit.findPostgres(99).catch(report);
      await kit.findRedis().catch(report)`),
    { env: { PATH: scratch.path, RESHARD_TEST_CACHE: scratch.path } },
  );
  expect(output).toMatch(
    /^postgres-missing Run: .* install postgresql.99\nredis-missing Run: .* install redis/,
  );
});

test("servers that start at once share one install", async () => {
  let [installs, installed] = [0, false];
  const install = async () => {
    installs++;
    await run("true", []);
    installed = true;
  };
  await Promise.all([1, 2, 3].map(() => findOrInstall(() => installed, [install], {})));
  expect(installs).toBe(1);
});

test("a cache that others can write to is refused", async () => {
  await using scratch = makeScratch("test");
  vi.stubEnv("RESHARD_TEST_CACHE", scratch.path);
  expect(cacheFolder()).toBe(scratch.path);
  chmodSync(scratch.path, 0o777);
  expect(cacheFolder).toThrow("Cannot use");
});

test("of two installs at once one is kept, and a failed one leaves nothing", async () => {
  await using scratch = makeScratch("test");
  vi.stubEnv("RESHARD_TEST_CACHE", scratch.path);
  await expect(cached("program", () => Promise.reject(new Error("offline")))).rejects.toThrow("offline");
  expect(readdirSync(scratch.path)).toEqual([]);

  const install = () => cached("program", (folder) => run("mkdir", ["-p", join(folder, "bin")]));
  const [first, second] = await Promise.all([install(), install()]);

  expect(first).toBe(second);
  expect(readdirSync(first)).toEqual(["bin"]);
  expect(readdirSync(scratch.path).sort()).toEqual([expect.stringMatching(/^\.program-/), "program"]);
});

import { existsSync } from "node:fs";
import { join } from "node:path";
import { Journal } from "@reshard/sandbox";
import { CLI, findClient, makeScratch, processTree, run, startChild, stillRunning } from "@reshard/testkit";
import { expect, onTestFinished, test, vi } from "vitest";
import { report } from "../apps/cli/src/demo/report.ts";

async function startDemo(...flags) {
  const scratch = makeScratch("test");
  const demo = await startChild(process.execPath, [CLI, "demo", ...flags], {
    logFile: join(scratch.path, "log"),
  });
  onTestFinished(async () => {
    await demo.stop();
    await scratch[Symbol.asyncDispose]();
  });
  return demo;
}

test("the demo moves two shards under load, loses nothing, and leaves no process", async () => {
  const demo = await startDemo();
  await demo.waitForLog(/Moving shard 0/);
  const started = processTree(demo.pid);

  expect(await demo.exited, demo.logs()).toEqual({ code: 0, signal: null });
  expect(demo.logs()).toMatch(/pg3 +shards 0, 1\n/);
  expect(demo.logs()).toMatch(/Writes acknowledged +[1-9]/);
  expect(demo.logs()).toMatch(/Writes lost +0\n.*Errors +0\n +Longest pause +[\d.]+ ms/s);
  expect(stillRunning(started)).toEqual([]);
});

test("Ctrl-C in the middle of the demo leaves no process", async () => {
  const demo = await startDemo();
  await demo.waitForLog(/Moving shard 0/);
  const started = processTree(demo.pid);
  expect(started.length).toBeGreaterThan(10);

  process.kill(-demo.pid, "SIGINT");

  expect(await demo.exited).toEqual({ code: 130, signal: null });
  expect(stillRunning(started)).toEqual([]);
});

test("with --keep the printed settings work until Ctrl-C", async () => {
  const demo = await startDemo("--keep");
  await demo.waitForLog(/Ctrl-C/);
  const settings = demo.logs().matchAll(/export (\w+)='?([^'\n]+)/g);
  const env = Object.fromEntries(settings.map(([, name, value]) => [name, value]));

  const [, command] = /reshard (move start .*)/.exec(demo.logs());
  expect(await run(process.execPath, [CLI, ...command.split(" ")], { env })).toContain("switched");
  const count = ["service=pg1", "-XAtc", "select count(*) from bank_0.accounts"];
  expect(await run(await findClient("psql", 15), count, { env })).toBe("200000\n");

  const [, dashboard] = /dashboard is at (\S+)/.exec(demo.logs());
  expect(await (await fetch(dashboard)).text()).toContain("<title>reshard</title>");

  await demo.stop("SIGINT");
  expect(existsSync(env.PGSERVICEFILE)).toBe(false);
});

test("the demo fails on a lost write, and on an error that a client saw", () => {
  const log = vi.spyOn(console, "log").mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
  const journal = new Journal();
  const clean = { lost: [], doubled: [], unbalanced: [], problems: [] };

  expect(report(journal, clean, [])).toBe(true);
  expect(report(journal, { ...clean, lost: ["a"], problems: ["lost: a"] }, [])).toBe(false);
  journal.record({ outcome: "failed", error: new Error("refused") });
  expect(report(journal, clean, [])).toBe(false);
});

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { CLI, processTree, stillRunning } from "@reshard/testkit";
import { expect, test } from "vitest";

const page = readFileSync(join(import.meta.dirname, "../../docs/tutorial.md"), "utf8");
const [opening, ...steps] = [...page.matchAll(/^```sh\n(.*?)^```/gms)].map(([, block]) => block);

test("the tutorial's commands work as they are written", async () => {
  expect(opening).toMatch(/^npx -y pnpm@\S+ reshard sandbox\b/);
  const sandbox = spawn(process.execPath, [CLI, "sandbox"], { timeout: 590_000 });
  let [output, started] = ["", []];
  for (const stream of [sandbox.stdout, sandbox.stderr]) {
    stream.on("data", (chunk) => {
      if (String(chunk).includes("added keyspace")) started = processTree(sandbox.pid);
      output += chunk;
    });
  }
  // The braces have the shell read all of it first, so that no command can take the rest for its input.
  sandbox.stdin.end(
    `set -euo pipefail; trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n{\n${steps.join("")}}\n`,
  );
  const [status] = await once(sandbox, "close");

  expect(status, output).toBe(0);
  const [, placed] = /placed (\d+) orders, 0 failed/.exec(output) ?? [];
  expect(Number(placed), output).toBeGreaterThan(0);
  expect(output).toMatch(new RegExp(`found ${placed} orders`));
  const story = [
    /Nothing to change/,
    /verified [\d,]+ rows in \d tables: equal\ncutover paused writes/,
    /pg2 +32-63/,
    /rolled-back/,
    /pg1 +0-63/,
    /done: 2 of 2 moves switched/,
    /No problems found/,
  ];
  expect(output).toMatch(new RegExp(story.map(({ source }) => source).join(".*"), "s"));
  expect(output).toMatch(/tenant \d+ is now on pg2/);
  expect(started.length).toBeGreaterThan(3);
  expect(stillRunning(started)).toEqual([]);
});

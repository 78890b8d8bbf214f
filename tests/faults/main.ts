import { randomInt } from "node:crypto";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { format, missedBounds } from "./report.ts";
import { runFaults } from "./run.ts";

function readOptions() {
  const { values } = parseArgs({
    options: {
      count: { type: "string", default: "300" },
      seed: { type: "string", default: String(randomInt(1e9)) },
      queue: { type: "string", default: "postgres" },
      layout: { type: "string", default: "schemas" },
      only: { type: "string" },
    },
  });
  const { count, seed, queue, layout } = values;
  if (!/^[1-9]\d{0,4}$/.test(count)) throw new Error("--count must be from 1 to 99999");
  if (!/^\d{1,15}$/.test(seed)) throw new Error("--seed must be a whole number");
  if (queue !== "postgres" && queue !== "redis") throw new Error("--queue must be postgres or redis");
  if (layout !== "schemas" && layout !== "rows") throw new Error("--layout must be schemas or rows");
  const only = values.only === undefined ? undefined : new RegExp(values.only);
  return { count: Number(count), seed: Number(seed), queue, only, bank: { layout } } as const;
}

// Killed services are replaced hundreds of times, and compiling their source is most of a start.
process.env.NODE_COMPILE_CACHE ??= join(import.meta.dirname, "../../node_modules/.cache/node");

const early = new AbortController();
process.once("SIGINT", () => {
  console.log("Ending this action, and judging what has been done. Interrupt again to stop at once.");
  early.abort();
});

try {
  const options = readOptions();
  console.log(
    `pnpm faults --count ${options.count} --seed ${options.seed} --queue ${options.queue} --layout ${options.bank.layout}${options.only ? ` --only "${options.only.source}"` : ""}`,
  );
  const log = (line: string) => console.log(`${process.uptime().toFixed(1).padStart(6)} s  ${line}`);
  // fsync and autovacuum are on. A worker each minute would seldom meet a move.
  const settings = { autovacuum_naptime: "10s" };
  const report = await runFaults({ ...options, settings, log, signal: early.signal });
  const problems = [...report.problems, ...missedBounds(report)];
  console.log(`\n${format(report)}\n`);
  if (early.signal.aborted) console.log("The run was interrupted.");
  if (problems.length > 0)
    throw new Error(`${problems.length} problems:\n${problems.slice(0, 50).join("\n")}`);
  console.log(
    "No lost or doubled write, no second owner, no stuck move, no mismatch, and nothing left behind.",
  );
} catch (error) {
  console.error(error instanceof SuppressedError ? error : (error as Error).message);
  process.exitCode = 1;
}

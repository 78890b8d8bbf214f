import { randomInt } from "node:crypto";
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
    },
  });
  const { count, seed, queue, layout } = values;
  if (!/^[1-9]\d{0,4}$/.test(count)) throw new Error("--count must be from 1 to 99999");
  if (!/^\d{1,15}$/.test(seed)) throw new Error("--seed must be a whole number");
  if (queue !== "postgres" && queue !== "redis") throw new Error("--queue must be postgres or redis");
  if (layout !== "schemas" && layout !== "rows") throw new Error("--layout must be schemas or rows");
  return { count: Number(count), seed: Number(seed), queue, bank: { layout } } as const;
}

try {
  const options = readOptions();
  console.log(
    `pnpm faults --count ${options.count} --seed ${options.seed} --queue ${options.queue} --layout ${options.bank.layout}`,
  );
  const log = (line: string) => console.log(`${process.uptime().toFixed(1).padStart(6)} s  ${line}`);
  const report = await runFaults({ ...options, log });
  const problems = [...report.problems, ...missedBounds(report)];
  console.log(`\n${format(report)}\n`);
  if (problems.length > 0)
    throw new Error(`${problems.length} problems:\n${problems.slice(0, 50).join("\n")}`);
  console.log(
    "No lost or doubled write, no second owner, no stuck move, no mismatch, and nothing left behind.",
  );
} catch (error) {
  console.error(error instanceof SuppressedError ? error : (error as Error).message);
  process.exitCode = 1;
}

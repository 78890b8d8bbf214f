import { availableParallelism, cpus, totalmem } from "node:os";
import { parseArgs } from "node:util";
import { startRig } from "./rig.ts";
import { catchUp } from "./scenarios/catch-up.ts";
import { fence } from "./scenarios/fence.ts";
import { cooling, growth, planning } from "./scenarios/fleet.ts";
import { moveTime, rowsMoveTime, scale, shapes } from "./scenarios/move.ts";
import { keyless, latency, manySchemas, pause, wideMoves } from "./scenarios/pause.ts";
import { router } from "./scenarios/router.ts";

const SCENARIOS = new Map(
  Object.entries({
    move: moveTime,
    rows: rowsMoveTime,
    pause,
    schemas: manySchemas,
    wide: wideMoves,
    "catch-up": catchUp,
    fence,
    shapes,
    keyless,
    latency,
    scale,
    planning,
    growth,
    cooling,
    router,
  }),
);

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { runs: { type: "string", default: "3" }, major: { type: "string", default: "18" } },
});
const [runs, major] = [Number(values.runs), Number(values.major)];
const chosen = positionals.length > 0 ? positionals : [...SCENARIOS.keys()];
if (!(runs >= 1 && major >= 15) || chosen.some((name) => !SCENARIOS.has(name))) {
  console.error(`Usage: pnpm bench [--runs N] [--major 15..18] [${[...SCENARIOS.keys()].join(" | ")}]...`);
  process.exit(2);
}

console.log(
  `PostgreSQL ${major}, ${availableParallelism()} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`,
);
console.log("Each figure is a median, with the range of the runs.");
await using rig = await startRig(major, runs);
for (const name of chosen) await SCENARIOS.get(name)?.(rig);

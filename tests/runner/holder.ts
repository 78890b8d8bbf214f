// A process that takes each move, request and chore, and keeps it.
import { once } from "node:events";
import { openControl } from "@reshard/control";
import { pino } from "pino";
import { startRunner } from "./support.ts";

const log = pino();
async function keep(name, { signal }) {
  log.info(`took ${name}`);
  await once(signal, "abort");
}

await startRunner(await openControl(JSON.parse(process.env.SETTINGS)), log, {
  async onMove(lease) {
    await keep(`${lease.move.id} attempt ${lease.move.attempt}`, { signal: lease.lost });
    await lease.enter("cleanup").catch((error) => log.info(`refused as ${error.code}`));
  },
  requests: { keep },
  background: { chore: { wakeOn: [], pending: async () => ["the chore"], run: keep } },
});
log.info("working");

// A worker process that takes each move and keeps it.
import { once } from "node:events";
import { pino } from "pino";
import { openControl } from "../src/index.ts";

const log = pino();
const control = await openControl(JSON.parse(process.env.SETTINGS), log);
control.reconcile(log);
control.consume(async (id) => {
  const lease = await control.takeMove(id);
  if (!lease) return;
  log.info(`took ${id} attempt ${lease.move.attempt}`);
  await once(lease.lost, "abort");
  await lease.enter("cleanup").catch((error) => log.info(`refused as ${error.code}`));
});
log.info("working");

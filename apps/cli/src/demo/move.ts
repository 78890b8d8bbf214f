import type { MoveView } from "@reshard/contract";
import { ApiClient } from "@reshard/contract/client";
import type { LocalDeployment } from "@reshard/sandbox";
import { ReshardError } from "@reshard/shardmap/error";
import { outcome } from "../describe/move.ts";
import { printLines } from "../print.ts";
import { displayFor } from "../watch/display.ts";
import { watchedMove } from "../watch/move.ts";
import { follow } from "../watch/watch.ts";
import type { Moved } from "./report.ts";

const TIMEOUT_MS = 120_000;

/** Moves a shard with live progress, and drops the old copy at once. */
export async function moveShard(
  fleet: LocalDeployment,
  keyspace: string,
  shard: number,
  to: string,
): Promise<Moved> {
  const client = new ApiClient(fleet);
  const since = Date.now();
  const body = { keyspace, shards: [shard], to, retain: 0 };
  // Only a dry run answers with anything else.
  const first = (await client.call("POST /moves", { body })) as MoveView;
  const subject = watchedMove(client, first.id);
  const last = await follow(
    subject,
    first,
    displayFor(process.stdout),
    AbortSignal.timeout(TIMEOUT_MS),
  ).catch(subject.read);
  printLines(outcome(last));
  const { state, phase, pauseMs } = last;
  if (state === "done") return { shard, pauseMs, since, until: Date.now() };
  console.error(fleet.orchestrator.logs());
  throw new ReshardError(
    "demo-failed",
    `The move of shard ${shard} did not finish: it is ${state}, in phase ${phase}`,
  );
}

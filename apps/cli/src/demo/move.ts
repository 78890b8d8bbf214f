import type { MoveView } from "@reshard/contract";
import type { LocalDeployment } from "@reshard/sandbox";
import { ReshardError } from "@reshard/shardmap/error";
import { ApiClient } from "../client.ts";
import { outcome } from "../describe-move.ts";
import { printLines } from "../print.ts";
import { displayFor } from "../watch/display.ts";
import { follow } from "../watch/follow.ts";
import { watchedMove } from "../watch/move.ts";
import type { Moved } from "./report.ts";

const PATIENCE_MS = 120_000;

/** Moves a shard with live progress, and drops the old copy at once. */
export async function moveShard(
  fleet: LocalDeployment,
  keyspace: string,
  shard: number,
  to: string,
): Promise<Moved> {
  const client = new ApiClient(fleet);
  const since = Date.now();
  const first = await client.post<MoveView>("/moves", { keyspace, shards: [shard], to, retain: 0 });
  const subject = watchedMove(client, first.id);
  const last = await follow(
    subject,
    first,
    displayFor(process.stdout),
    AbortSignal.timeout(PATIENCE_MS),
  ).catch(subject.read);
  printLines(outcome(last));
  const { state, phase, pauseMs } = last;
  if (state === "done") return { shard, pauseMs, since, until: Date.now() };
  console.error(fleet.orchestrator.logs());
  throw new ReshardError(
    "demo-failed",
    `The move of shard ${shard} did not finish: it is ${state}, in phase ${phase}`,
    "reshard's log is above.",
  );
}

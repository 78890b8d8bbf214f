import type { MoveView } from "@reshard/orchestrator";
import { ReshardError } from "@reshard/shardmap";
import type { Bank } from "@reshard/testkit";
import { ApiClient, path } from "../client.ts";
import { watchMove } from "../watch.ts";
import type { Moved } from "./report.ts";

const PATIENCE_MS = 120_000;

/** Moves a shard with live progress, and drops the old copy at once. */
export async function moveShard({ fleet, keyspace }: Bank, shard: number, to: string): Promise<Moved> {
  const client = new ApiClient(fleet);
  const since = Date.now();
  const { id } = await client.post<MoveView>("/moves", { keyspace, shards: [shard], to, retain: 0 });
  const { state, phase, pauseMs } = await watchMove(client, id, {
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => client.get<MoveView>(path`/moves/${id}`));
  if (state === "done") return { shard, pauseMs, since, until: Date.now() };
  console.error(fleet.logs());
  throw new ReshardError(
    "demo-failed",
    `The move of shard ${shard} did not finish: it is ${state}, in phase ${phase}`,
    "reshard's log is above.",
  );
}

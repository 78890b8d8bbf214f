import type { Control } from "@reshard/control";
import { messageOf } from "@reshard/postgres";
import { hasCode, ReshardError } from "@reshard/shardmap";
import { connectAsAttempt } from "@reshard/switchover";
import type { Logger } from "pino";
import { recoverCutover } from "../move/recover.ts";
import { work } from "../move/work.ts";
import type { OperationContext } from "./handlers.ts";
import type { Operation } from "./runner.ts";

const RECOVER_WITHIN_MS = 15_000;

/** Moves and reference streams. Each keeps its lease in its own row, where taking it also raises the attempt number. */
export const moves = (control: Control, log: Logger): Operation => ({
  queue: "moves",
  wakeOn: ["moves"],
  pending: () => control.moves.pending(),
  run: (id, stopping) => work(control, id, stopping, log.child({ move: id })),
});

/** A process that leaves moves to others still finishes a cutover whose worker has died, if no worker does. */
export const cutoverRecovery = (control: Control): Operation => ({
  wakeOn: ["moves"],
  // A cutover begins without a notification, so every move that is held is watched.
  pending: async () =>
    (await control.moves.pending()).filter(
      ({ kind, held, inDoubt }) => inDoubt || (held && kind === "shards"),
    ),
  run: (id, stopping) => recoverWithoutWorker(control, id, stopping),
});

/** Takes a move only to end its cutover in doubt. Past the commit point nobody can write to the shards until then. */
async function recoverWithoutWorker(
  control: Pick<Control, "moves" | "nodes">,
  id: string,
  stopping: AbortSignal,
): Promise<void> {
  const lease = await control.moves.take(id);
  if (!lease) return;
  try {
    const { move } = lease;
    if (!move.inDoubt) return;
    const signal = AbortSignal.any([stopping, lease.lost, AbortSignal.timeout(RECOVER_WITHIN_MS)]);
    const connect = async (node: string) => connectAsAttempt(await control.nodes.address(node), move, signal);
    const switched = await recoverCutover(lease, await connect(move.from), await connect(move.to));
    await lease.event(
      "settled",
      `the orchestrator found that the cutover had ${switched ? "" : "not "}committed`,
    );
  } catch (error) {
    const hint = "Make both nodes reachable. reshard keeps trying.";
    await lease.retryLater(
      error instanceof ReshardError ? error : { code: "cutover-in-doubt", message: messageOf(error), hint },
    );
  } finally {
    await lease.release();
  }
}

/** Starts and ends a keyspace's reference streams as its shards come to nodes and leave them. */
export async function alignReferenceStreams(keyspace: string, { control }: OperationContext): Promise<void> {
  const lock = { on: `keyspace ${keyspace}`, purpose: "the upkeep of reference feeds", waitMs: 250 } as const;
  await control.locks
    .hold(lock, () => control.feeds.align(keyspace))
    .catch((error) => hasCode(error, "lock-timeout") || Promise.reject(error));
}

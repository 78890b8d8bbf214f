import { addAbortListener } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Move } from "@reshard/contract";
import { messageOf, stackOfBug } from "@reshard/postgres";
import type { Logger } from "pino";
import type { QueueBackend, QueueLink } from "./queue-backend.ts";
import { type Closable, repeat } from "./repeat.ts";

const reopenAfterMs = 100;
/** A move that has been asked for this often and this long, with no attempt begun, is taken without the queue. */
const overdue = { wakes: 8, ms: 3000 };
const forgetAfterMs = 60_000;

/** Wakes workers, and promises nothing: the reconciler asks again for whatever gets lost. */
export class MoveQueue {
  readonly #backend: QueueBackend;
  readonly #log: Logger;
  readonly #producer: Closable;
  readonly #sending = new Set<string>();
  /** By job id, the wake-ups that have not led to an attempt yet, oldest first. */
  readonly #unanswered = new Map<string, { since: number; wakes: number }>();
  #runHere: ((move: string) => Promise<void>) | undefined;
  #send: ((jobId: string, move: string) => Promise<unknown>) | undefined;

  /** Fails if the backend cannot be reached, which at the start is most likely a wrong setting. */
  static async open(backend: QueueBackend, log: Logger): Promise<MoveQueue> {
    return new MoveQueue(backend, log, await backend());
  }

  private constructor(backend: QueueBackend, log: Logger, first: QueueLink) {
    this.#backend = backend;
    this.#log = log;
    this.#producer = this.#keepOpen("the queue", first, (link, broke) => {
      const queue = link.queue();
      queue.on("error", broke);
      this.#sending.clear();
      this.#send = (jobId, move) =>
        queue.add("move", { move }, { jobId, removeOnComplete: true, removeOnFail: true }).catch(broke);
      return () => {
        this.#send = undefined;
        return queue.close();
      };
    });
  }

  /** A job's id has the attempt in it, so the job of a dead worker never hides the next one. */
  wake({ id, attempt }: Pick<Move, "id" | "attempt">): void {
    const jobId = `${id}-${attempt}`;
    if (this.#runHere && this.#isOverdue(jobId)) {
      this.#log.warn({ move: id }, "the queue has not delivered a move, so this worker takes it directly");
      void this.#runHere(id);
    }
    if (!this.#send || this.#sending.has(jobId)) return;
    this.#sending.add(jobId);
    this.#send(jobId, id).finally(() => this.#sending.delete(jobId));
  }

  /** `close` stops taking jobs at once, and returns when every `run` has. */
  consume(run: (moveId: string) => Promise<void>): Closable {
    const running = new Set<Promise<void>>();
    let closing = false;
    const runHere = async (move: string) => {
      if (closing) return;
      const job = run(move).catch((error) =>
        this.#log.warn(
          { move, reason: messageOf(error), stack: stackOfBug(error) },
          "an attempt ended early",
        ),
      );
      running.add(job);
      await job;
      running.delete(job);
    };
    this.#runHere = runHere;
    const consumer = this.#keepOpen("the queue's consumer", undefined, (link, broke) => {
      const worker = link.worker(({ data }) => runHere(data.move));
      worker.on("error", broke);
      worker.run().catch(broke);
      // By force, because the moves that are running do not depend on their jobs.
      return () => worker.close(true);
    });
    return {
      close: async () => {
        closing = true;
        if (this.#runHere === runHere) this.#runHere = undefined;
        await Promise.all([consumer.close(), ...running]);
      },
    };
  }

  close(): Promise<void> {
    return this.#producer.close();
  }

  /**
   * BullMQ drops a job whose id it already has, and reports nothing when its consumer hangs. So one job that is
   * never delivered would hide every later wake-up of that move.
   */
  #isOverdue(jobId: string): boolean {
    const now = performance.now();
    for (const [id, { since }] of this.#unanswered) {
      if (now - since < forgetAfterMs) break;
      this.#unanswered.delete(id);
    }
    const asked = this.#unanswered.get(jobId) ?? { since: now, wakes: 0 };
    this.#unanswered.set(jobId, asked);
    if (++asked.wakes < overdue.wakes || now - asked.since < overdue.ms) return false;
    return this.#unanswered.delete(jobId);
  }

  /** BullMQ does not recover from every fault (a dropped schema, a failed start), so any error starts it afresh. */
  #keepOpen(
    name: string,
    first: QueueLink | undefined,
    start: (link: QueueLink, broke: (error: unknown) => void) => () => Promise<void>,
  ): Closable {
    let unused = first;
    return repeat(name, reopenAfterMs, this.#log, async (signal) => {
      const link = unused ?? (await this.#backend());
      unused = undefined;
      const { promise: ended, resolve, reject } = Promise.withResolvers<unknown>();
      const stop = start(link, reject);
      const listening = addAbortListener(signal, resolve);
      try {
        await ended;
      } finally {
        listening[Symbol.dispose]();
        await Promise.race([stop().catch(() => {}), sleep(500, undefined, { ref: false })]);
        link.disconnect();
      }
    });
  }
}

import { emitMarker } from "@reshard/node";
import type { Lsn } from "@reshard/postgres";
import type { Stream } from "../stream.ts";
import type { MovingTable } from "../table.ts";
import { Condition } from "../time.ts";
import type { StreamReader } from "../wal/reader.ts";
import { Relations } from "../wal/relations.ts";
import { Batch } from "./batch.ts";
import type { ApplySession } from "./session.ts";

/** While nobody waits for it, the applier lets changes gather this long, as small batches cost the nodes more. */
const LINGER_MS = 40;
const LEAST_BATCH = 4000;

/** Applies the source's transactions to the target, whole, in order, and many at a time. */
export class Applier {
  /** The target durably holds every transaction whose commit starts before this. */
  lsn: Lsn;
  /** Apply each change as it comes, so that a pause finds no backlog. */
  eager = false;
  readonly #stream: Pick<Stream, "source" | "progress">;
  readonly #reader: StreamReader;
  readonly #session: ApplySession;
  readonly #relations: Relations;
  readonly #changed: Condition;
  #batch = new Batch();
  /** What `lsn` becomes when the batch commits. */
  #reached: Lsn;
  #awaited: Lsn = 0n;
  #limit: Lsn | null = null;
  #fault: { error: unknown } | undefined;
  /** The batch that the target is working on, while the next is gathered. */
  #writing: Promise<void> = Promise.resolve();
  #isWriting = false;

  constructor(
    stream: Pick<Stream, "source" | "progress" | "signal">,
    tables: MovingTable[],
    reader: StreamReader,
    session: ApplySession,
  ) {
    this.lsn = this.#reached = reader.acknowledged;
    this.#stream = stream;
    this.#reader = reader;
    this.#session = session;
    this.#relations = new Relations(tables);
    this.#changed = new Condition(stream.signal);
  }

  /** Starts no transaction whose commit lies at or past `limit`. Null lifts the limit. */
  holdAt(limit: Lsn | null): void {
    this.#limit = limit;
    this.#changed.notify();
  }

  async reach(lsn: Lsn): Promise<void> {
    if (lsn > this.#awaited) this.#awaited = lsn;
    this.#changed.notify();
    await this.#changed.until(() => this.lsn >= lsn || this.#fault !== undefined);
    if (this.#fault) throw this.#fault.error;
  }

  /** Ends every wait for the stream with `error`, so that no pause goes on for a stream that has stopped. */
  fail(error: unknown): never {
    this.#fault = { error };
    this.#changed.notify();
    throw error;
  }

  /** Waits for all that the source has committed so far, and returns how many milliseconds that took. */
  async drain(): Promise<number> {
    const started = performance.now();
    await this.reach(await this.#stream.source.use(emitMarker));
    return performance.now() - started;
  }

  /** Runs until the stream ends or something fails. */
  async run(): Promise<never> {
    for (let inTransaction = false; ; ) {
      const events = await this.#reader.take();
      for (const event of events) {
        switch (event.kind) {
          case "begin":
            this.#advance(event.lsn);
            if (!this.#mayStart(event.lsn)) {
              await this.#commit();
              await this.#changed.until(() => this.#mayStart(event.lsn));
            }
            inTransaction = true;
            break;
          case "row": {
            const table = this.#relations.table(event.oid);
            if (table) this.#batch.add(table, this.#relations.narrow(event));
            if (this.#batch.isFull) await this.#write(null);
            break;
          }
          case "commit":
            inTransaction = false;
            this.#advance(event.lsn);
            if (this.#isAwaited && this.#reached >= this.#awaited) await this.#commit();
            else if (this.#isDue) await this.#write(this.#reached);
            break;
          case "keepalive":
            if (!inTransaction) this.#advance(event.lsn);
            break;
          case "relation":
            this.#relations.learn(event);
            break;
          case "truncate":
            for (const table of event.oids.flatMap((oid) => this.#relations.table(oid) ?? [])) {
              this.#batch.of(table).truncate();
            }
        }
      }
      if (inTransaction || (this.#reader.isBehind && events.at(-1)?.kind !== "keepalive")) continue;
      await this.#commit();
      if (!this.eager) this.#reader.acknowledge();
      if (!this.#reader.isFull) await this.#linger();
    }
  }

  /** An idle target gets a small batch at once, and the next grows meanwhile. */
  get #isDue(): boolean {
    return (
      this.#session.isOpen ||
      this.#batch.isHalfFull ||
      (!this.#isWriting && this.#batch.changes >= LEAST_BATCH)
    );
  }

  get #isAwaited(): boolean {
    return this.#awaited > this.lsn;
  }

  #mayStart(commit: Lsn): boolean {
    return this.#limit === null || commit < this.#limit;
  }

  #advance(lsn: Lsn): void {
    if (lsn > this.#reached) this.#reached = lsn;
  }

  /** Returns once the batch is on its way. With an LSN it commits. */
  async #write(lsn: Lsn | null): Promise<void> {
    const { changes, tables } = this.#batch;
    const send = tables.size > 0 || this.#session.isOpen ? this.#session.prepare(this.#batch, lsn) : null;
    this.#batch = new Batch();
    await this.#writing;
    this.#isWriting = true;
    this.#writing = Promise.resolve(send?.()).then(() => {
      this.#isWriting = false;
      this.#stream.progress.addApplied(changes);
      if (lsn !== null) this.lsn = this.#reader.acknowledged = lsn;
      this.#changed.notify();
    });
    // The next write rethrows the error. There always is a next one, as keepalives arrive on a quiet stream too.
    this.#writing.catch(() => {});
  }

  async #commit(): Promise<void> {
    await this.#write(this.#reached);
    await this.#writing;
  }

  async #linger(): Promise<void> {
    let over = false;
    using _timer = setTimeout(() => {
      over = true;
      this.#changed.notify();
    }, LINGER_MS);
    await this.#changed.until(() => over || this.eager || this.#isAwaited);
  }
}

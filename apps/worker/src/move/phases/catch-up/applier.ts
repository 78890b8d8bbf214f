import { emitMarker } from "@reshard/node";
import type { Lsn } from "@reshard/postgres";
import type { Stream } from "../../runtime/stream.ts";
import { Bell } from "../../runtime/time.ts";
import type { StreamReader } from "../../stream/reader.ts";
import { Relations } from "../../stream/relations.ts";
import type { MovingTable } from "../../table.ts";
import { Batch } from "./batch.ts";
import type { ApplySession } from "./session.ts";

/** While nobody waits for it, the applier lets changes gather this long, as small batches cost the nodes more. */
const LINGER_MS = 40;
const LEAST_BATCH = 4000;

/** Applies the source's transactions to the target, whole, in order, and many at a time. */
export class Applier {
  /** The target durably holds every transaction whose commit starts before this. */
  position: Lsn;
  /** Apply each change as it comes, so that a pause finds no backlog. */
  eager = false;
  readonly #stream: Stream;
  readonly #reader: StreamReader;
  readonly #session: ApplySession;
  readonly #relations: Relations;
  readonly #bell: Bell;
  #batch = new Batch();
  /** What `position` becomes when the batch commits. */
  #reached: Lsn;
  #awaited: Lsn = 0n;
  #limit: Lsn | null = null;
  #fault: { error: unknown } | undefined;
  /** The batch that the target is working on, while the next is gathered. */
  #writing: Promise<void> = Promise.resolve();
  #isWriting = false;

  constructor(stream: Stream, tables: MovingTable[], reader: StreamReader, session: ApplySession) {
    this.position = this.#reached = reader.acknowledged;
    this.#stream = stream;
    this.#reader = reader;
    this.#session = session;
    this.#relations = new Relations(tables);
    this.#bell = new Bell(stream.signal);
  }

  /** Starts no transaction whose commit lies at or past `limit`. Null lifts the limit. */
  holdAt(limit: Lsn | null): void {
    this.#limit = limit;
    this.#bell.ring();
  }

  async reach(position: Lsn): Promise<void> {
    if (position > this.#awaited) this.#awaited = position;
    this.#bell.ring();
    await this.#bell.until(() => this.position >= position || this.#fault !== undefined);
    if (this.#fault) throw this.#fault.error;
  }

  /** Ends every wait for the stream with `error`, so that no pause goes on for a stream that has stopped. */
  fail(error: unknown): never {
    this.#fault = { error };
    this.#bell.ring();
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
              await this.#bell.until(() => this.#mayStart(event.lsn));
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
    return this.#awaited > this.position;
  }

  #mayStart(commit: Lsn): boolean {
    return this.#limit === null || commit < this.#limit;
  }

  #advance(position: Lsn): void {
    if (position > this.#reached) this.#reached = position;
  }

  /** Returns once the batch is on its way. With a position it commits. */
  async #write(position: Lsn | null): Promise<void> {
    const { changes, tables } = this.#batch;
    const send =
      tables.size > 0 || this.#session.isOpen ? this.#session.prepare(this.#batch, position) : null;
    this.#batch = new Batch();
    await this.#writing;
    this.#isWriting = true;
    this.#writing = Promise.resolve(send?.()).then(() => {
      this.#isWriting = false;
      this.#stream.progress.addApplied(changes);
      if (position !== null) this.position = this.#reader.acknowledged = position;
      this.#bell.ring();
    });
    // The next write meets the fault, and the stream's keepalives see to it that there is one.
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
      this.#bell.ring();
    }, LINGER_MS);
    await this.#bell.until(() => over || this.eager || this.#isAwaited);
  }
}

import type { Progress as Report } from "@reshard/contract";
import type { MoveLease } from "@reshard/control";
import { every, type ProgressSink, type TableProgress, type Throttle } from "@reshard/replication";
import { sum } from "@reshard/units";
import { metrics } from "../metrics.ts";

const REPORT_EVERY_MS = 250;
const RATE_WINDOW_MS = 5000;

/** How fast a growing count has grown of late. */
class Rate {
  readonly #samples: { at: number; count: number }[] = [];

  perSecond(count: number): number {
    const at = performance.now();
    this.#samples.push({ at, count });
    while (this.#samples.length > 2 && at - (this.#samples[0]?.at ?? at) > RATE_WINDOW_MS)
      this.#samples.shift();
    const first = this.#samples[0] ?? { at, count };
    return at > first.at ? Math.max(0, ((count - first.count) * 1000) / (at - first.at)) : 0;
  }
}

/** What the operator sees of an attempt. The phases write to it, and it reports a few times a second. */
export class Progress implements ProgressSink {
  /** While it is undefined, the last attempt's report stands. */
  tables: Map<string, TableProgress> | undefined;
  stream: { lagBytes: number; lsn: number } | undefined;
  throttled: Throttle | null = null;
  readonly #waits = new Map<string, string>();
  readonly #rates = { copy: new Rate(), stream: new Rate() };
  readonly #lease: MoveLease;
  readonly #earlier: Report | null;
  #copiedBytes = 0;
  #changesApplied = 0;
  #reported = "";

  constructor(lease: MoveLease, earlier: Report | null, signal: AbortSignal) {
    this.#lease = lease;
    this.#earlier = earlier;
    // A report that fails is made up for by the next, and a lost lease ends the attempt by itself.
    void every(REPORT_EVERY_MS, signal, () => this.report().catch(() => {}));
  }

  /** By all attempts, of what the copy still has. */
  get bytesInCopy(): number {
    return sum([...(this.tables?.values() ?? [])], (table) => table.bytes);
  }

  addCopied(key: string, rows: number, bytes: number): void {
    const table = this.tables?.get(key);
    if (!table) return;
    table.rows += rows;
    table.bytes += bytes;
    table.chunksLeft--;
    this.#copiedBytes += bytes;
    metrics.copiedRows.inc(rows);
    metrics.copiedBytes.inc(bytes);
  }

  addApplied(changes: number): void {
    this.#changesApplied += changes;
    metrics.appliedChanges.inc(changes);
  }

  /** The next stream's LSNs are in another node's WAL. */
  endStream(): void {
    this.stream = undefined;
    this.#rates.stream = new Rate();
  }

  addChunk(key: string): void {
    const table = this.tables?.get(key);
    if (table) table.chunksLeft++;
  }

  waitFor(who: string, what: string | null): void {
    if (what === null) this.#waits.delete(who);
    else this.#waits.set(who, what);
  }

  async report(): Promise<void> {
    const report = this.#compose();
    const text = JSON.stringify(report);
    if (text === this.#reported) return;
    await this.#lease.report(report);
    this.#reported = text;
  }

  #compose(): Report {
    const tables = this.tables ? [...this.tables.values()].map(toReport) : (this.#earlier?.tables ?? []);
    const total = (field: "rows" | "bytes" | "totalBytes") => sum(tables, (table) => Number(table[field]));
    const { stream } = this;
    const rate = stream
      ? this.#rates.stream.perSecond(stream.lsn)
      : this.#rates.copy.perSecond(this.#copiedBytes);
    const left = stream ? stream.lagBytes : total("totalBytes") - total("bytes");
    const foreseeable = rate > 0 && ["copy", "catch-up"].includes(this.#lease.move.phase);
    return {
      tables,
      rows: String(total("rows")),
      bytes: String(total("bytes")),
      totalBytes: String(total("totalBytes")),
      bytesPerSecond: Math.round(rate),
      changesApplied: String(Number(this.#earlier?.changesApplied ?? 0) + this.#changesApplied),
      lagBytes: stream ? String(stream.lagBytes) : null,
      secondsLeft: foreseeable ? Math.ceil(left / rate) : null,
      waitingFor: [...this.#waits.values()].at(-1) ?? null,
      throttled: this.throttled,
    };
  }
}

function toReport({ table, rows, bytes, totalBytes, chunksLeft }: TableProgress): Report["tables"][number] {
  return {
    table,
    rows: String(rows),
    bytes: String(bytes),
    totalBytes: String(totalBytes),
    done: chunksLeft === 0,
  };
}

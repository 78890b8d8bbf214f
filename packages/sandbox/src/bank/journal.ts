/** `unknown`: the connection was lost during COMMIT, so the write may or may not be there. */
export type Outcome = "acknowledged" | "failed" | "unknown";

export interface Write {
  /** The client and its running number, as stored in the row. */
  name: string;
  shard: number;
  table: "transfers" | "appends";
  outcome: Outcome;
  /** When the client began it and when it learnt the outcome, in milliseconds since the epoch. */
  began: number;
  at: number;
  /** For an acknowledged write, the sequence value that it got and the node that accepted it. */
  id?: string;
  node?: string;
  error?: Error & { code?: string };
}

/** The time between two acknowledged writes to a shard. */
export interface Gap {
  shard: number;
  from: number;
  to: number;
  ms: number;
  /** Whether another node accepted the second write. */
  handover: boolean;
}

export interface GapFilter {
  shards?: number[];
  /** Only gaps that overlap this span. */
  since?: number;
  until?: number;
}

export class Journal {
  readonly writes: Write[] = [];
  readonly counts: Record<Outcome, number> = { acknowledged: 0, failed: 0, unknown: 0 };
  #clients = 0;

  nameClient(kind: string): string {
    return `${kind}-${++this.#clients}`;
  }

  record(write: Write): void {
    this.writes.push(write);
    this.counts[write.outcome]++;
  }

  /** How often the clients met each error. */
  errors(): Record<string, number> {
    const counts: Record<string, number> = {};
    for (const { error } of this.writes) {
      if (!error) continue;
      const text = error.code ? `${error.code}: ${error.message}` : error.message;
      counts[text] = (counts[text] ?? 0) + 1;
    }
    return counts;
  }

  /** Longest first. */
  gaps({ shards, since = 0, until = Number.POSITIVE_INFINITY }: GapFilter = {}): Gap[] {
    const latest = new Map<number, Write>();
    const gaps: Gap[] = [];
    for (const write of this.writes) {
      const { shard, at: to } = write;
      if (write.outcome !== "acknowledged" || (shards && !shards.includes(shard))) continue;
      const before = latest.get(shard);
      latest.set(shard, write);
      if (!before || to < since || before.at > until) continue;
      gaps.push({ shard, from: before.at, to, ms: to - before.at, handover: before.node !== write.node });
    }
    return gaps.sort((a, b) => b.ms - a.ms);
  }
}

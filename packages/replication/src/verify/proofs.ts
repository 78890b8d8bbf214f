import { forgetMoveSql, readKeptProofs, recordProofsSql } from "@reshard/node";
import type { PreparedTables } from "../source-tables.ts";
import type { Stream } from "../stream.ts";
import type { MovingTable } from "../table.ts";

/** If verifying all tables took less than this, each attempt verifies them again. Otherwise its result is kept. */
const CHEAP_PROOF_MS = 10_000;

/** The tables that are still to be proved, and how far each has got. A finished proof is recorded on the target. */
export class Proofs {
  readonly #stream: Stream;
  readonly #tallies: Map<MovingTable, { rows: number; ms: number }>;

  constructor(stream: Stream, unproved: MovingTable[]) {
    this.#stream = stream;
    this.#tallies = new Map(unproved.map((table) => [table, { rows: 0, ms: 0 }]));
  }

  /** A copy that was found without its fence may have been written to, so nothing proved of it counts. */
  static async open(stream: Stream, prepared: PreparedTables): Promise<Proofs> {
    const { key, target } = stream;
    await prepared.fenceTarget(() => target.change(forgetMoveSql(key, ["proofs"])));
    const proved = await target.use((client) => readKeptProofs(client, target.guard, key, CHEAP_PROOF_MS));
    return new Proofs(
      stream,
      prepared.tables.filter((table) => !proved.has(table.id)),
    );
  }

  get unproved(): MovingTable[] {
    return [...this.#tallies.keys()];
  }

  /** A part of the table has been found equal. */
  add(table: MovingTable, rows: number, ms: number): void {
    const tally = this.#tallies.get(table) ?? { rows: 0, ms: 0 };
    this.#tallies.set(table, { rows: tally.rows + rows, ms: tally.ms + ms });
  }

  async recordAllBut(unfinished: Set<MovingTable>): Promise<void> {
    const finished = [...this.#tallies].filter(([table]) => !unfinished.has(table));
    if (finished.length === 0) return;
    const proofs = finished.map(([table, tally]) => ({ key: table.id, ...tally }));
    await this.#stream.target.change(recordProofsSql(this.#stream.key, proofs));
    for (const [table] of finished) this.#tallies.delete(table);
  }
}

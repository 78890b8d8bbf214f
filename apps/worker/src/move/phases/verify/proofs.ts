import { literal } from "@reshard/postgres";
import type { Stream } from "../../runtime/stream.ts";
import type { Shape } from "../../shape.ts";
import type { MovingTable } from "../../table.ts";

/** A proof that took less than this is taken again whenever there is occasion. A longer one is kept. */
const CHEAP_PROOF_MS = 10_000;

/** The tables that are still to be proved, and how far each has got. A finished proof is recorded on the target. */
export class Proofs {
  readonly #stream: Stream;
  readonly #tallies: Map<MovingTable, { rows: number; ms: number }>;

  constructor(stream: Stream, unproved: MovingTable[]) {
    this.#stream = stream;
    this.#tallies = new Map(unproved.map((table) => [table, { rows: 0, ms: 0 }]));
  }

  /** A copy whose fence was found open may have been written to, so nothing proved of it counts. */
  static async open(stream: Stream, shape: Shape): Promise<Proofs> {
    const own = `reshard.proofs where move = ${stream.id}`;
    await shape.fenceTarget(() => stream.target.change(`delete from ${own}`));
    const kept = await stream.target.rows<{ key: string }>(
      `${stream.target.guard};
       delete from ${own} and (select sum(took_ms) from ${own}) < ${CHEAP_PROOF_MS};
       select key from ${own}`,
    );
    const proved = new Set(kept.map(({ key }) => key));
    return new Proofs(
      stream,
      shape.tables.filter((table) => !proved.has(table.id)),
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
    const { id, target } = this.#stream;
    const finished = [...this.#tallies].filter(([table]) => !unfinished.has(table));
    if (finished.length === 0) return;
    const values = finished.map(([table, { rows, ms }]) => `(${id}, ${literal(table.id)}, ${rows}, ${ms})`);
    await target.change(`insert into reshard.proofs values ${values}`);
    for (const [table] of finished) this.#tallies.delete(table);
  }
}

import type { SidecarOrders } from "@reshard/contract";

/** How long past its end a pause that was consented to outlasts an orchestrator that does not answer. */
const DOUBT_PATIENCE_MS = 10_000;

interface Pause {
  id: string;
  shards: number[];
  endsAt: number;
  consented: boolean;
}

/** The pauses that the orchestrator last asked for. Each ends on this process's own clock if no more is heard. */
export class OrderedPauses {
  #pauses: Pause[] = [];

  receive(pauses: SidecarOrders["pauses"], now: number): void {
    const consented = this.consented(now);
    this.#pauses = pauses.map(({ id, shards, leftMs }) => ({
      id,
      shards,
      endsAt: now + leftMs,
      consented: consented.includes(id),
    }));
  }

  shards(now: number): Set<number> {
    return new Set(this.#current(now).flatMap(({ shards }) => shards));
  }

  /** Consents to each pause none of whose shards is in use. Says whether any was new. */
  consent(still: Set<number>, now: number): boolean {
    const ripe = this.#current(now).filter(
      (pause) => !pause.consented && pause.shards.every((shard) => still.has(shard)),
    );
    for (const pause of ripe) pause.consented = true;
    return ripe.length > 0;
  }

  consented(now: number): string[] {
    return this.#current(now).flatMap(({ id, consented }) => (consented ? [id] : []));
  }

  /** Whether one is waiting for transactions to end. */
  draining(now: number): boolean {
    return this.#current(now).some(({ consented }) => !consented);
  }

  /** Without consent no cutover can have committed. With it one may have, and clients would meet the old owner. */
  #current(now: number): Pause[] {
    return this.#pauses.filter(({ endsAt, consented }) => now < endsAt + (consented ? DOUBT_PATIENCE_MS : 0));
  }
}

import type { SidecarOrders } from "@reshard/contract";

/** How long a pause is kept past its end if the sidecar has consented to the cutover and the orchestrator is silent. */
const IN_DOUBT_TIMEOUT_MS = 10_000;

interface Pause {
  id: string;
  shards: number[];
  endsAt: number;
  consented: boolean;
}

/** The pauses that the orchestrator last asked for. Each ends on this process's own clock if no more is heard. */
export class RequestedPauses {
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

  /** Consents to the cutover of each pause whose shards have no open server connection. Says whether any was new. */
  consent(drained: Set<number>, now: number): boolean {
    const due = this.#current(now).filter(
      (pause) => !pause.consented && pause.shards.every((shard) => drained.has(shard)),
    );
    for (const pause of due) pause.consented = true;
    return due.length > 0;
  }

  consented(now: number): string[] {
    return this.#current(now).flatMap(({ id, consented }) => (consented ? [id] : []));
  }

  /** Whether any pause is waiting for transactions to end. */
  draining(now: number): boolean {
    return this.#current(now).some(({ consented }) => !consented);
  }

  /** Without consent no cutover can have committed. With it one may have, and clients would meet the old owner. */
  #current(now: number): Pause[] {
    return this.#pauses.filter(
      ({ endsAt, consented }) => now < endsAt + (consented ? IN_DOUBT_TIMEOUT_MS : 0),
    );
  }
}

import { describeStandby } from "@reshard/node";
import type { Lsn } from "@reshard/postgres";
import { size } from "@reshard/units";
import { sleep } from "../time.ts";
import { gaugesOf } from "./gauges.ts";
import type { NodeLink } from "./node-link.ts";
import type { Supervisor, Throttle } from "./supervisor.ts";

const POLL_MS = 100;
/** Under a limit on bytes, a step is this share of a second's worth. */
const STEP_SHARE = 0.5;

interface BulkStep {
  /** The node that it writes to, and the one that it reads, if any. */
  target: NodeLink;
  source?: NodeLink;
  /** How much it would like to do. */
  bytes?: number;
  /** It deletes, so a lack of space is no reason to hold it. */
  frees?: boolean;
  /** The slot cannot advance until the step is done, so replica lag stops holding it once the slot fills up. */
  pinsSlot?: boolean;
  /** Asked while the step is held. */
  giveUp?(): boolean;
}

/**
 * Holds bulk work back between its steps, never inside one, so a held move has no transaction open on the target.
 * The applier is never held: it writes no faster than the application, and it is what releases the slot's WAL.
 */
export class Brakes {
  readonly #supervisor: Supervisor;
  readonly #gauges = new Map<NodeLink, ReturnType<typeof gaugesOf>>();
  /** The bytes that were granted beyond what maxBytesPerSecond has allowed so far. */
  #debt = 0;
  #paidAt = 0;

  constructor(supervisor: Supervisor) {
    this.#supervisor = supervisor;
  }

  /** Waits until no brake holds the step, and returns how many bytes it may do. Null if it gave up. */
  async admit(step: BulkStep): Promise<number | null> {
    const { progress, signal } = this.#supervisor;
    try {
      for (;;) {
        const throttle =
          (await this.#findThrottle(step)) ?? (step.bytes === undefined ? undefined : this.#pace());
        if (!throttle) return this.#grant(step.bytes ?? 0);
        progress.throttled = throttle;
        if (step.giveUp?.()) return null;
        const paying = throttle.brake === "maxBytesPerSecond" ? (1000 * this.#debt) / this.#rate : POLL_MS;
        await sleep(Math.min(paying, POLL_MS), signal);
      }
    } finally {
      progress.throttled = null;
    }
  }

  /** How far the node's WAL was when a step last asked. */
  headOf(node: NodeLink): Lsn {
    return this.#on(node).head();
  }

  get #rate(): number {
    return Number(this.#supervisor.limits.maxBytesPerSecond ?? Number.POSITIVE_INFINITY);
  }

  #on(node: NodeLink) {
    const gauges = this.#gauges.get(node) ?? gaugesOf(node);
    this.#gauges.set(node, gauges);
    return gauges;
  }

  #pace(): Throttle | undefined {
    const [now, rate] = [performance.now(), this.#rate];
    this.#debt = Number.isFinite(rate) ? Math.max(0, this.#debt - (rate * (now - this.#paidAt)) / 1000) : 0;
    this.#paidAt = now;
    return this.#debt > 0
      ? { brake: "maxBytesPerSecond", reason: `it is limited to ${size(rate)} a second` }
      : undefined;
  }

  #grant(wanted: number): number {
    const granted = Math.min(wanted, this.#rate * STEP_SHARE);
    this.#debt += granted;
    return granted;
  }

  async #findThrottle({ target, source, frees, pinsSlot }: BulkStep): Promise<Throttle | undefined> {
    const [space, ...replicas] = await Promise.all([
      frees ? undefined : this.#space(target),
      this.#lag(target),
      source && this.#lag(source),
      this.#retention(target),
    ]);
    const behind = replicas.find(Boolean);
    return (
      space ?? (behind && pinsSlot && source && (await this.#slotIsFilling(source)) ? undefined : behind)
    );
  }

  async #space(node: NodeLink): Promise<Throttle | undefined> {
    const least = this.#supervisor.limits.minFreeSpace ?? null;
    const free = least === null ? null : await this.#on(node).freeBytes();
    if (free === null || least === null || free >= Number(least)) return;
    return {
      brake: "minFreeSpace",
      reason: `${node.name} has ${size(Math.max(0, free))} of its capacity free, less than ${size(least)}`,
    };
  }

  async #lag(node: NodeLink): Promise<Throttle | undefined> {
    const lags = await this.#on(node).lags();
    const most = this.#supervisor.limits.maxReplicaLagMs ?? Number.POSITIVE_INFINITY;
    const late = lags.find(({ lagMs }) => lagMs > most);
    if (!late) return;
    return {
      brake: "maxReplicaLag",
      reason: `${describeStandby(late.standby, node.name)} lags by ${(late.lagMs / 1000).toFixed(1)} s`,
    };
  }

  /**
   * Holds the step while one of the operator's slots on the target falls behind. Waiting would not help an inactive
   * slot, and reshard's own are left out because two moves could each wait for the other's.
   */
  async #retention(node: NodeLink): Promise<Throttle | undefined> {
    const { maxRetainedWal } = this.#supervisor.limits;
    const slot = (await this.#on(node).slots()).find(
      ({ name, active }) => active && !name.startsWith("reshard_"),
    );
    // At the server's limit it would be too late: the slot would be invalidated.
    const most = Math.min(Number(maxRetainedWal), Number(node.slotWalLimit ?? Infinity) / 2);
    if (!slot || slot.bytes <= most) return;
    return {
      brake: "maxRetainedWal",
      reason: `slot ${slot.name} on ${node.name} holds ${size(slot.bytes)} of WAL`,
    };
  }

  async #slotIsFilling(source: NodeLink): Promise<boolean> {
    const own = (await this.#on(source).slots()).find(({ name }) => name.startsWith(source.prefix));
    return own !== undefined && own.bytes > Number(source.walBound) / 2;
  }
}

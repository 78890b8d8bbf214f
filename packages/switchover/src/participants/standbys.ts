import { awaitStandbysUntil, describeStandby, emitMarker, readStandbys } from "@reshard/node";
import type { Lsn } from "@reshard/postgres";
import { type Endpoint, waitForStandbys } from "@reshard/replication";
import type pg from "pg";
import { NotNow, type Participant, type Pause, type Sessions, timed } from "../subject.ts";

interface Options {
  /** Records on the target that it has all up to the marker, so that a promoted standby can prove that it does too. */
  sealSql?(marker: Lsn): string;
  /** How long the source's standbys get to receive the commit. The default is the pause budget. */
  commitTimeoutMs?: number;
  /** Told of a standby that did not receive the commit in that time. */
  onLeftBehind?(standby: string): void;
}

/** Makes a switchover survive the promotion of a standby. The pause sends nothing for this to a node that has none. */
export class Standbys implements Participant {
  readonly #source: Endpoint;
  readonly #target: Endpoint;
  readonly #options: Options;
  readonly #withStandbys = new Set<Endpoint>();

  constructor(source: Endpoint, target: Endpoint, options: Options) {
    this.#source = source;
    this.#target = target;
    this.#options = options;
  }

  /** Waits until the standbys answer so quickly that the pause has time for them. */
  async rehearse(): Promise<void> {
    const catchUp = async (node: Endpoint) => {
      const { standbys } = await node.use((client) => readStandbys(client, this.#limits.ignoreStandbys));
      if (standbys.length === 0) return void this.#withStandbys.delete(node);
      this.#withStandbys.add(node);
      for (let tookMs = Number.POSITIVE_INFINITY; tookMs > this.#limits.maxPauseMs / 3; ) {
        // Without new WAL, a standby that has just died would seem to be current.
        await node.use(emitMarker);
        tookMs = await timed(() => waitForStandbys(node, "cut over"));
      }
    };
    await Promise.all([catchUp(this.#source), catchUp(this.#target)]);
  }

  /** Once the target has applied the marker, the standbys of both nodes must get all that by the deadline. */
  async whileBlocked({ side, target, deadline }: Pause, applied: Promise<Lsn>): Promise<void> {
    const marker = await applied;
    const findBehind = (session: pg.Client) =>
      awaitStandbysUntil(session, this.#limits.ignoreStandbys, deadline);
    const onTarget = async () => {
      if (this.#options.sealSql) await target.query(this.#options.sealSql(marker));
      return findBehind(target);
    };
    const behind = await Promise.all([
      this.#withStandbys.has(this.#source) && findBehind(side),
      this.#withStandbys.has(this.#target) && onTarget(),
    ]);
    if (behind.some(Boolean)) throw new NotNow();
  }

  /**
   * A standby of the source that lacks the commit would be a second owner once promoted. But nobody can write
   * meanwhile, so the wait is bounded. If such a standby is promoted after all, the target's higher epoch decides.
   */
  async afterCommit({ main }: Sessions): Promise<void> {
    if (!this.#withStandbys.has(this.#source)) return;
    const deadline = performance.now() + (this.#options.commitTimeoutMs ?? this.#limits.maxPauseMs);
    const behind = await awaitStandbysUntil(main, this.#limits.ignoreStandbys, deadline);
    if (behind) this.#options.onLeftBehind?.(describeStandby(behind, this.#source.name));
  }

  get #limits() {
    return this.#source.supervisor.limits;
  }
}

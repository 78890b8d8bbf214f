import {
  awaitStandbysUntil,
  describeStandby,
  emitMarker,
  formatLsn,
  type Lsn,
  literal,
  readStandbys,
} from "@reshard/postgres";
import type pg from "pg";
import type { Leg } from "../../runtime/leg.ts";
import type { NodeLink } from "../../runtime/node-link.ts";
import { outwaitStandbys } from "../../runtime/standbys.ts";

/** Makes a cutover survive the promotion of a standby. On a node that has none, the pause sends nothing for it. */
export class StandbyGuard {
  readonly #leg: Leg;
  readonly #followed = new Set<NodeLink>();

  constructor(leg: Leg) {
    this.#leg = leg;
  }

  /** Before a try: waits until the standbys answer so quickly that the pause has time for them. */
  async catchUp(): Promise<void> {
    const { attempt, giver, taker } = this.#leg;
    const follow = async (node: NodeLink) => {
      const { standbys } = await node.use((client) => readStandbys(client, this.#ignored));
      if (standbys.length === 0) return void this.#followed.delete(node);
      this.#followed.add(node);
      for (let tookMs = Number.POSITIVE_INFINITY; tookMs > attempt.move.options.maxPauseMs / 3; ) {
        // On a quiet node, a standby that has just died would seem to be current.
        await node.use(emitMarker);
        const started = performance.now();
        await outwaitStandbys(attempt, node, "cut over");
        tookMs = performance.now() - started;
      }
    };
    await Promise.all([follow(giver), follow(taker)]);
  }

  /** In the pause, once the taker has applied `marker`: whether the standbys have got all that by the deadline. */
  async secure(
    giverSession: pg.Client,
    takerSession: pg.Client,
    marker: Lsn,
    deadline: number,
  ): Promise<boolean> {
    const { giver, taker, id } = this.#leg;
    const wait = (session: pg.Client) => awaitStandbysUntil(session, this.#ignored, deadline);
    const seal = `${taker.guard}; update reshard.streams set sealed_at = ${literal(formatLsn(marker))} where move = ${id}`;
    const behind = await Promise.all([
      this.#followed.has(giver) && wait(giverSession),
      this.#followed.has(taker) && takerSession.query(seal).then(() => wait(takerSession)),
    ]);
    return !behind.some(Boolean);
  }

  /**
   * Before the taker opens: a standby of the giver that lacks the commit point would be a second owner once
   * promoted. Nobody can write meanwhile, so the wait is bounded, and beyond it the higher epoch has to decide.
   */
  async spreadCommitPoint(giverSession: pg.Client): Promise<void> {
    const { giver, move, lease } = this.#leg;
    if (!this.#followed.has(giver)) return;
    const behind = await awaitStandbysUntil(
      giverSession,
      this.#ignored,
      performance.now() + move.options.maxPauseMs,
    );
    if (!behind) return;
    const message = `The shards were opened without ${describeStandby(behind, giver.name)}. It lacked the commit point.`;
    lease.event("standby-behind", message).catch(() => {});
  }

  get #ignored(): string[] | undefined {
    return this.#leg.move.options.ignoreStandbys;
  }
}

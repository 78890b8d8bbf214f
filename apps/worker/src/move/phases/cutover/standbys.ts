import { awaitStandbysUntil, describeStandby, emitMarker, readStandbys } from "@reshard/node";
import { formatLsn, type Lsn, literal } from "@reshard/postgres";
import { type NodeLink, waitForStandbys } from "@reshard/replication";
import type pg from "pg";
import type { MoveStream } from "../../runtime/stream.ts";

/** Makes a cutover survive the promotion of a standby. On a node that has none, the pause sends nothing for it. */
export class StandbyGuard {
  readonly #stream: MoveStream;
  readonly #followed = new Set<NodeLink>();

  constructor(stream: MoveStream) {
    this.#stream = stream;
  }

  /** Before a try: waits until the standbys answer so quickly that the pause has time for them. */
  async catchUp(): Promise<void> {
    const { attempt, source, target } = this.#stream;
    const follow = async (node: NodeLink) => {
      const { standbys } = await node.use((client) => readStandbys(client, this.#ignored));
      if (standbys.length === 0) return void this.#followed.delete(node);
      this.#followed.add(node);
      for (let tookMs = Number.POSITIVE_INFINITY; tookMs > attempt.move.options.maxPauseMs / 3; ) {
        // On a quiet node, a standby that has just died would seem to be current.
        await node.use(emitMarker);
        const started = performance.now();
        await waitForStandbys(node, "cut over");
        tookMs = performance.now() - started;
      }
    };
    await Promise.all([follow(source), follow(target)]);
  }

  /** In the pause, once the target has applied `marker`: whether the standbys have got all that by the deadline. */
  async secure(
    sourceSession: pg.Client,
    targetSession: pg.Client,
    marker: Lsn,
    deadline: number,
  ): Promise<boolean> {
    const { source, target, id } = this.#stream;
    const wait = (session: pg.Client) => awaitStandbysUntil(session, this.#ignored, deadline);
    const seal = `${target.guard}; update reshard.streams set sealed_at = ${literal(formatLsn(marker))} where move = ${id}`;
    const behind = await Promise.all([
      this.#followed.has(source) && wait(sourceSession),
      this.#followed.has(target) && targetSession.query(seal).then(() => wait(targetSession)),
    ]);
    return !behind.some(Boolean);
  }

  /**
   * Before the target opens: a standby of the source that lacks the commit point would be a second owner once
   * promoted. Nobody can write meanwhile, so the wait is bounded, and beyond it the higher epoch has to decide.
   */
  async spreadCommitPoint(sourceSession: pg.Client): Promise<void> {
    const { source, move, lease } = this.#stream;
    if (!this.#followed.has(source)) return;
    const behind = await awaitStandbysUntil(
      sourceSession,
      this.#ignored,
      performance.now() + move.options.maxPauseMs,
    );
    if (!behind) return;
    const message = `The shards were opened without ${describeStandby(behind, source.name)}. It lacked the commit point.`;
    lease.event("standby-behind", message).catch(() => {});
  }

  get #ignored(): string[] | undefined {
    return this.#stream.move.options.ignoreStandbys;
  }
}

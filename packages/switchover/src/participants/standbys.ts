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
export function protectStandbys(source: Endpoint, target: Endpoint, options: Options): Participant {
  const { supervisor } = source;
  const withStandbys = new Set<Endpoint>();

  /** Waits until the standbys answer so quickly that the pause has time for them. */
  async function rehearse(): Promise<void> {
    const catchUp = async (node: Endpoint) => {
      const { standbys } = await node.use((client) => readStandbys(client, supervisor.limits.ignoreStandbys));
      if (standbys.length === 0) return void withStandbys.delete(node);
      withStandbys.add(node);
      for (let tookMs = Number.POSITIVE_INFINITY; tookMs > supervisor.limits.maxPauseMs / 3; ) {
        // Without new WAL, a standby that has just died would seem to be current.
        await node.use(emitMarker);
        tookMs = await timed(() => waitForStandbys(node, "cut over"));
      }
    };
    await Promise.all([catchUp(source), catchUp(target)]);
  }

  /** Once the target has applied the marker, the standbys of both nodes must get all that by the deadline. */
  async function whileBlocked(
    { side, target: onTarget, deadline }: Pause,
    applied: Promise<Lsn>,
  ): Promise<void> {
    const marker = await applied;
    const findBehind = (session: pg.Client) =>
      awaitStandbysUntil(session, supervisor.limits.ignoreStandbys, deadline);
    const sealAndFindBehind = async () => {
      if (options.sealSql) await onTarget.query(options.sealSql(marker));
      return findBehind(onTarget);
    };
    const behind = await Promise.all([
      withStandbys.has(source) && findBehind(side),
      withStandbys.has(target) && sealAndFindBehind(),
    ]);
    if (behind.some(Boolean)) throw new NotNow();
  }

  /**
   * A standby of the source that lacks the commit would be a second owner once promoted. But nobody can write
   * meanwhile, so the wait is bounded. If such a standby is promoted after all, the target's higher epoch decides.
   */
  async function afterCommit({ main }: Sessions): Promise<void> {
    if (!withStandbys.has(source)) return;
    const deadline = performance.now() + (options.commitTimeoutMs ?? supervisor.limits.maxPauseMs);
    const behind = await awaitStandbysUntil(main, supervisor.limits.ignoreStandbys, deadline);
    if (behind) options.onLeftBehind?.(describeStandby(behind, source.name));
  }

  return { rehearse, whileBlocked, afterCommit };
}

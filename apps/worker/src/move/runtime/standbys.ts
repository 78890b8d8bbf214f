import { awaitStandbys, describeStandby } from "@reshard/node";
import type { Attempt } from "./attempt.ts";
import type { NodeLink } from "./node-link.ts";

/** Waits for as long as it takes, and says so, until the node's standbys have all that it has committed. */
export async function outwaitStandbys(attempt: Attempt, node: NodeLink, purpose: string): Promise<void> {
  const who = `standbys of ${node.name}`;
  for (let waiting = true; waiting; ) {
    const ignored = attempt.move.options.ignoreStandbys;
    const behind = await node.use((client) =>
      awaitStandbys(client, ignored, (standby) => {
        attempt.progress.waitFor(who, `${describeStandby(standby, node.name)}, to ${purpose}`);
        return String(attempt.move.options.ignoreStandbys) === String(ignored);
      }),
    );
    waiting = behind !== undefined;
  }
  attempt.progress.waitFor(who, null);
}

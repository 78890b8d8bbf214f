// Notices that a node's URL leads to another server or timeline, and then compares its ownership with the others'.
import { setTimeout as sleep } from "node:timers/promises";
import { type Closable, type Control, RETRY_MS, repeat } from "@reshard/control";
import { identifyNode, ifUnreachable, type NodeIdentity } from "@reshard/node";
import { type NodeAddress, withClient } from "@reshard/postgres";
import type { Logger } from "pino";
import { repair, runChecks } from "../doctor/index.ts";
import type { Problem } from "../doctor/problem.ts";
import { fenceOutdated } from "./fence.ts";

const BACKOFF_MS = 500;
/** The sessions are renewed this often, as a host name can come to lead elsewhere while the old server still answers. */
const RENEW_MS = 10_000;

/** Keeps a session on every node. A failover ends it, so an idle fleet costs only the sessions' renewals. */
export function watchNodes(control: Control, log: Logger): Closable {
  return repeat("the watch on the nodes", RETRY_MS, log, async (closing) => {
    using changes = control.changes.watch(["nodes"]);
    const known = new Map((await control.nodes.list()).map((node) => [node.name, node]));
    const sessions = (await control.nodes.addresses()).map((address) =>
      repeat(`the watch on ${address.name}`, BACKOFF_MS, log, (signal) =>
        holdSession(address, signal, async (found) => {
          const node = known.get(address.name);
          if (found.identity !== node?.identity || found.timeline !== node.timeline)
            await recordFailover(control, address, found, log);
        }).catch(ifUnreachable(undefined)),
      ),
    );
    await changes.next(closing, RENEW_MS);
    await Promise.all(sessions.map((session) => session.close()));
  });
}

/** A session on a primary stays on one server and timeline, so it asks once, and then only waits for its end. */
function holdSession(node: NodeAddress, signal: AbortSignal, report: (found: NodeIdentity) => Promise<void>) {
  return withClient(
    node,
    async (client) => {
      const ended = new Promise((resolve) => client.once("end", resolve));
      const found = await identifyNode(client);
      // A standby keeps its sessions when it is promoted, so it has to be asked again.
      if (found.standby) return;
      await report(found);
      await ended;
    },
    { signal, applicationName: "reshard timeline" },
  );
}

async function recordFailover(
  control: Pick<Control, "moves" | "nodes">,
  { name, url }: NodeAddress,
  found: NodeIdentity,
  log: Logger,
) {
  const { identity, timeline } = found;
  // Another process may have recorded it, or the node may have got another URL, since the session began.
  const known = await control.nodes.get(name);
  if ((await control.nodes.address(name)).url !== url) return;
  if (identity === known.identity && timeline <= known.timeline) {
    if (timeline < known.timeline)
      log.error({ node: name, timeline }, "the node's URL leads to a former primary");
    return;
  }
  const news = `${name} is now ${identity === known.identity ? "" : "another database, "}on timeline ${timeline}`;
  log.warn({ node: name }, news);
  await control.moves.interruptOn(name, news);
  await control.nodes.unsettle(name, { identity, timeline });
}

/**
 * One round of bringing a node that may have lost commits into line with the others, by those of the doctor's repairs
 * that concern it. The node is recorded as `settled` by the first round that finds nothing left to do or to wait for.
 */
export async function resolveFailover(control: Control, name: string, log: Logger): Promise<void> {
  const node = await control.nodes.get(name);
  const moves = (await control.recovery.unfinished()).filter(({ from, to }) => from === name || to === name);
  const fenced = await fenceOutdated(control, await control.nodes.address(name));
  if (fenced > 0)
    log.warn({ node: name, shards: fenced }, "fenced shards that another node owns at a later epoch");

  // Before its cutover, a move's worker finds by itself what the node has lost, and makes it again.
  const switched = new Set(moves.filter((move) => move.switchedAt).map(({ id }) => id));
  const concernsNode = ({ findings }: Problem) =>
    findings.some(({ code, object }) => {
      if (code === "handover-unfinished" || code === "move-behind") return switched.has(object);
      return code === "two-owners"
        ? object === name
        : code.startsWith("orphan-") && object.startsWith(`${name}: `);
    });
  const [unreachable = [], ...problems] = await runChecks(control);
  // A commit point that is in doubt may yet turn out to have passed, on a node that does not answer now.
  const peers = new Set(moves.flatMap(({ from, to }) => [from, to]));
  const mustWait =
    moves.some((move) => move.inDoubt) ||
    unreachable.some(({ findings }) =>
      findings.some(({ code, object }) => code.startsWith("node-") && peers.has(object)),
    );
  if (problems.flat().some((problem) => problem.repair && concernsNode(problem))) {
    const { fixed } = await repair(control, concernsNode);
    for (const { code, fix } of fixed) log.warn({ node: name, code }, fix ?? "repaired");
  } else if (!mustWait) return control.nodes.settle(node);
  await sleep(BACKOFF_MS);
}

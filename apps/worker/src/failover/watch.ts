import { type Closable, type Control, repeat, Tasks } from "@reshard/control";
import { cannotConnect, identifyNode, type NodeIdentity } from "@reshard/node";
import { messageOf, withClient } from "@reshard/postgres";
import type { Logger } from "pino";
import { rest, together } from "../background.ts";
import { settleNode } from "./settle.ts";

const LOOK_EVERY_MS = 1000;
/** A session is renewed this often, as a name can come to lead elsewhere while the old server still answers. */
const SESSION_MS = 10_000;

/** Notices a node that has become another server or timeline, and settles its ownership. */
export function watchNodes(control: Control, log: Logger): Closable {
  const tasks = new Tasks();
  const spawn = (key: string, signal: AbortSignal, task: () => Promise<void>) =>
    tasks.spawn(key, task, (error) => {
      if (!signal.aborted && !cannotConnect(error)) log.warn({ reason: messageOf(error) }, `${key} failed`);
    });

  const loop = repeat("the watch on the nodes' timelines", LOOK_EVERY_MS / 2, log, async (signal) => {
    for (const node of await control.nodes.list()) {
      spawn(`watching ${node.name} at ${node.url}`, signal, () => watch(control, node.name, signal, log));
      if (!node.settled)
        spawn(`settling ${node.name}`, signal, () =>
          settleNode(control, node, log).finally(() => rest(LOOK_EVERY_MS / 2, signal)),
        );
    }
  });
  return together([loop], tasks);
}

/** A session stays on one server and timeline, so it asks once, and then only waits to be cut or renewed. */
async function watch(control: Control, name: string, closing: AbortSignal, log: Logger): Promise<void> {
  const signal = AbortSignal.any([closing, AbortSignal.timeout(SESSION_MS)]);
  const address = await control.nodeAddress(name);
  await withClient(
    address,
    async (client) => {
      const ended = new Promise((resolve) => client.once("end", resolve));
      const found = await identifyNode(client);
      // A standby keeps its sessions when it is promoted.
      if (found.standby) return;
      await notice(control, address, found, log);
      await ended;
    },
    { signal, applicationName: "reshard timeline" },
  );
}

async function notice(
  control: Control,
  { name, url }: { name: string; url: string },
  found: NodeIdentity,
  log: Logger,
) {
  const { identity, timeline } = found;
  const known = await control.nodes.get(name);
  if (identity === known.identity && timeline <= known.timeline) {
    if (timeline < known.timeline)
      log.error({ node: name, timeline }, "the node's URL leads to a former primary");
    return;
  }
  if ((await control.nodeAddress(name)).url !== url) return;
  const news = `${name} is now ${identity === known.identity ? "" : "another database, "}on timeline ${timeline}`;
  log.warn({ node: name }, news);
  await control.moves.interruptOn(name, news);
  await control.nodes.unsettle(name, { identity, timeline });
}

import { type Closable, type Control, repeat, Tasks } from "@reshard/control";
import { cannotConnect, upgradeNode } from "@reshard/node";
import { messageOf, withClient } from "@reshard/postgres";
import type { Logger } from "pino";
import { together } from "../background.ts";

/** Upgrades the `reshard` schema on nodes that no move or request touches: at the start, and after one was down or restored. */
export function upgradeNodes(control: Control, log: Logger): Closable {
  const tasks = new Tasks();
  const loop = repeat("the upgrade of the nodes", 30_000, log, async (signal) => {
    for (const node of await control.nodes.addresses()) {
      const bounded = AbortSignal.any([signal, AbortSignal.timeout(120_000)]);
      const upgrade = () => withClient(node, (client) => upgradeNode(client), { signal: bounded });
      tasks.spawn(node.name, upgrade, (error) => {
        if (!signal.aborted && !cannotConnect(error))
          log.warn({ node: node.name, reason: messageOf(error) }, "the node's schema could not be upgraded");
      });
    }
  });
  return together([loop], tasks);
}

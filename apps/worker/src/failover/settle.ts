import type { Control, Node } from "@reshard/control";
import type { Logger } from "pino";
import { repair, runChecks } from "../doctor/index.ts";
import type { Problem } from "../doctor/problem.ts";
import { fenceOutdated } from "./fence.ts";

/** Brings a node that may have lost commits back into line with the others, with those of the doctor's fixes that concern it. */
export async function settleNode(control: Control, node: Node, log: Logger): Promise<void> {
  const { name } = node;
  const moves = (await control.recovery.unfinished()).filter(({ from, to }) => from === name || to === name);
  const fenced = await fenceOutdated(control, await control.nodeAddress(name));
  if (fenced > 0)
    log.warn({ node: name, shards: fenced }, "fenced shards that another node owns at a later epoch");

  // Before its cutover, a move's worker finds by itself what the node has lost, and makes it again.
  const switched = new Set(moves.filter((move) => move.switchedAt).map(({ id }) => id));
  const concerns = ({ findings }: Problem) =>
    findings.some(({ code, object }) => {
      if (code === "handover-unfinished" || code === "move-behind") return switched.has(object);
      return code === "two-owners"
        ? object === name
        : /^orphan-/.test(code) && object.startsWith(`${name}: `);
    });
  const problems = (await runChecks(control)).flat();
  if (problems.some((problem) => problem.repair && concerns(problem))) {
    const { fixed } = await repair(control, concerns);
    for (const { code, fix } of fixed) log.warn({ node: name, code }, fix ?? "repaired");
    return;
  }
  // A commit point that is in doubt may yet turn out to have passed, on a node that does not answer now.
  const peers = new Set(moves.flatMap(({ from, to }) => [from, to]));
  const unheard = problems.some(({ findings }) =>
    findings.some(({ code, object }) => /^node-/.test(code) && peers.has(object)),
  );
  if (!unheard && !moves.some((move) => move.inDoubt)) await control.nodes.settle(node);
}

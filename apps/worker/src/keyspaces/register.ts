import type { KeyspaceRequest, Rehearsal } from "@reshard/contract";
import { maxFindings } from "@reshard/contract";
import type { Control, Keyspace } from "@reshard/control";
import { type Finding, ReshardError, refuse } from "@reshard/shardmap";
import type { Adoption } from "./adoption.ts";
import { changeKeyspace, publish } from "./changing.ts";
import { checkRegions, eligibility } from "./regions.ts";
import { planRows } from "./rows/plan.ts";
import { planSchemas } from "./schemas.ts";

export async function register(control: Control, request: KeyspaceRequest): Promise<Keyspace> {
  const { name, routing, description } = request;
  const adopt = async () => {
    const { layout, generation, placements, carryOut } = await plan(control, request);
    await carryOut();
    // If this fails, the nodes keep their ownership rows, which the next try follows.
    const keyspace = await publish(control, async () => {
      const owners = new Set(placements.map(({ node }) => node));
      const nodes = await Promise.all([...owners].map((node) => control.nodes.get(node)));
      refuse(checkRegions(routing, placements, eligibility(routing, nodes)));
      return control.keyspaces.create({ name, layout, routing, generation, description }, placements);
    });
    await control.feeds.align(name);
    return keyspace;
  };
  const nodes = request.nodes ?? (await control.nodes.list()).map((node) => node.name);
  return changeKeyspace(control, name, "a keyspace's registration", adopt, { nodes });
}

/** What registration would do, or what stands in its way. */
export async function rehearse(control: Control, request: KeyspaceRequest): Promise<Rehearsal> {
  let findings: Finding[] = [];
  const adoption = await plan(control, request).catch((error) => {
    if (!(error instanceof ReshardError && error.findings)) throw error;
    findings = error.findings.slice(0, maxFindings);
  });
  const { layout = request.layout, placements = [], blocks = [], warnings = [] } = adoption ?? {};
  const byNode = [...Map.groupBy(placements, ({ node }) => node)];
  const placement = Object.fromEntries(byNode.map(([node, shards]) => [node, shards.map(({ id }) => id)]));
  return { name: request.name, layout, routing: request.routing, placement, blocks, findings, warnings };
}

async function plan(control: Control, request: KeyspaceRequest): Promise<Adoption> {
  const { name, layout, nodes: wanted } = request;
  if ((await control.keyspaces.list()).some((other) => other.name === name)) {
    throw new ReshardError(
      "keyspace-exists",
      `There is already a keyspace named ${name}`,
      "Choose another name.",
    );
  }
  const nodes = await (wanted
    ? Promise.all(wanted.map((node) => control.nodeAddress(node)))
    : control.nodes.addresses());
  if (nodes.length === 0)
    throw new ReshardError(
      "no-nodes",
      "No node is registered",
      "Add the nodes first, with `reshard node add`.",
    );
  const eligible = eligibility(request.routing, await control.nodes.list());
  const adoption = await (layout.kind === "rows"
    ? planRows(request, layout, nodes, eligible)
    : planSchemas(request, layout, nodes, eligible));
  refuse(checkRegions(request.routing, adoption.placements, eligible));
  return adoption;
}

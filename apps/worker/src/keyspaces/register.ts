import { type KeyspaceRequest, maxFindings, type Rehearsal } from "@reshard/contract";
import type { Control, Keyspace, Node, Placement } from "@reshard/control";
import { type Adoption, inspect, layoutOf } from "@reshard/layouts";
import { blame } from "@reshard/node";
import { type NodeAddress, withClient } from "@reshard/postgres";
import type { InspectionRequest, Routing, RowsLayout } from "@reshard/shardmap";
import { type Finding, finding, ReshardError, refuse, regionOf } from "@reshard/shardmap";
import { type Change, changeKeyspace } from "./changing.ts";

/** Registers a keyspace, adopting its data where it is. */
export async function register(control: Control, request: KeyspaceRequest): Promise<Keyspace> {
  const { name, routing, description } = request;
  const adopt = async ({ publish }: Change) => {
    const { layout, generation, placements, carryOut } = await plan(control, request);
    await carryOut();
    // If this fails, the nodes keep their ownership rows, which the next try follows.
    const keyspace = await publish(async () => {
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

async function plan(
  control: Pick<Control, "keyspaces" | "nodes">,
  request: KeyspaceRequest,
): Promise<Adoption> {
  const { name, nodes: wanted } = request;
  if ((await control.keyspaces.list()).some((other) => other.name === name))
    throw new ReshardError("keyspace-exists", `There is already a keyspace named ${name}`);
  const nodes = await (wanted
    ? Promise.all(wanted.map((node) => control.nodes.address(node)))
    : control.nodes.addresses());
  if (nodes.length === 0) throw new ReshardError("no-nodes", "No node is registered");
  const eligible = eligibility(request.routing, await control.nodes.list());
  const adoption = await layoutOf(name, request).registration.plan({
    nodes,
    nodesAreListed: wanted !== undefined,
    placement: request.placement,
    // If none is eligible, `checkRegions` refuses whichever is chosen.
    preferredNodes: (shard, all) =>
      all.some((node) => eligible(shard, node)) ? all.filter((node) => eligible(shard, node)) : all,
  });
  refuse(checkRegions(request.routing, adoption.placements, eligible));
  return adoption;
}

/** Whether the routing lets a shard be on a node. */
type Eligible = (shard: number, node: string) => boolean;

function eligibility(routing: Routing, nodes: Node[]): Eligible {
  const regions = new Map(nodes.map(({ name, region }) => [name, region]));
  return (shard, node) => [undefined, regions.get(node)].includes(regionOf(routing, shard));
}

function checkRegions(routing: Routing, placements: Placement[], eligible: Eligible): Finding[] {
  return placements
    .filter(({ id, node }) => !eligible(id, node))
    .map(({ id, node }) =>
      finding(
        "outside-region",
        `shard ${id}`,
        `Shard ${id} must stay in region ${regionOf(routing, id)}, and node ${node} is not in it.`,
      ),
    );
}

/** Gives a keyspace a new layout, as after a migration. */
export function changeLayout(control: Control, name: string, wanted: RowsLayout): Promise<void> {
  return changeKeyspace(control, name, "a change of layout", async ({ publish }) => {
    await control.keyspaces.refuseChanging(name);
    const map = await control.keyspaces.map(name);
    const { planChange } = layoutOf(name, map).registration;
    if (!planChange) {
      throw new ReshardError("layout-fixed", `Keyspace ${name} has the ${map.layout.kind} layout`);
    }
    const { layout, carryOut } = await planChange(wanted, control);
    await carryOut();
    await publish(() => control.keyspaces.setLayout(name, layout));
    await control.feeds.align(name);
  });
}

/** Drafts a keyspace of the `rows` layout for a node's tables. It only reads, for as long as that takes. */
export async function inspectNode(node: NodeAddress, request: InspectionRequest, signal: AbortSignal) {
  const found = await withClient(node, (client) => inspect(client, request), { signal }).catch(
    blame(node.name),
  );
  const { name, ...rest } = found.draft;
  return { ...found, draft: { name, nodes: [node.name], ...rest } };
}

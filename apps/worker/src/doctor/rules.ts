import type { Control, Placement } from "@reshard/control";
import { adoptRule } from "@reshard/layouts";
import { onNode, type RowsKeyspace, readTransition } from "@reshard/node";
import { ReshardError, type ShardMap, shardCount } from "@reshard/shardmap";
import { publish } from "../keyspaces/changing.ts";
import { ownerOf, type Picture, type Site } from "./picture.ts";
import { type Problem, problem } from "./problem.ts";

const generationOn = ({ memberships }: Site, name: string) =>
  memberships.flatMap(({ keyspace }) => (keyspace.name === name ? (keyspace.generation ?? 1) : []))[0];

/** Undefined if the map and all nodes have one rule. Until they do, their shards cannot be compared. */
export function checkRule(control: Control, picture: Picture, map: ShardMap): Problem[] | undefined {
  const { keyspace: name, generation: published = 1 } = map;
  if (picture.isChanging(name)) return [];
  const latest = picture.latestOf(name);
  if (!latest) return;
  const { routing, layout, generation = 1 } = latest;
  const laggards = checkLaggards(picture, name);
  if (laggards.length > 0) return laggards;
  if (generation === published) return;
  const message = `The map of ${name} has generation ${published} of its routing, and the nodes have ${generation}.`;
  if (generation < published) {
    const hint =
      "The nodes have lost commits. Remove the keyspace, and register it with the routing that they have.";
    return [problem({ code: "routing-behind", object: name, message }, hint)];
  }
  const shards = ownersOf(picture, latest);
  const fix = {
    what: "Publish the routing and the map as the nodes have them, under a version that no router has seen.",
    run: () =>
      publish(control, () =>
        control.recovery.rebuildMap(name, { shards, layout, rule: { routing, generation } }),
      ),
  };
  const whole = shards.length === shardCount(routing);
  return [
    problem(
      { code: "map-behind", object: name, message },
      whole ? fix : "Once each shard has one owner, --fix publishes it.",
    ),
  ];
}

/** The shards that have exactly one owner. */
export function ownersOf(picture: Picture, { name, routing }: RowsKeyspace): Placement[] {
  return Array.from({ length: shardCount(routing) }, (_, id) => ownerOf(picture, name, id)).flatMap(
    (owner) => (owner ? { id: owner.shard, node: owner.site.node.name, epoch: owner.epoch } : []),
  );
}

/** Nodes that were out of reach when the rule changed, or have lost that commit. */
export function checkLaggards(picture: Picture, name: string): Problem[] {
  const latest = picture.latestOf(name)?.generation ?? 1;
  const current = picture.sites.filter((site) => generationOn(site, name) === latest);
  return picture.sites
    .filter((site) => (generationOn(site, name) ?? latest) < latest)
    .map((site) =>
      problem(
        {
          code: "routing-behind",
          object: site.node.name,
          message: `Node ${site.node.name} has generation ${generationOn(site, name)} of the routing of ${name}, and other nodes have ${latest}.`,
        },
        { what: "Repeat the latest change of the routing on it.", run: () => catchUp(site, current, name) },
      ),
    );
}

async function catchUp({ node }: Site, current: Site[], name: string): Promise<void> {
  for (const other of current) {
    const transition = await onNode(other.node, (client) => readTransition(client, name));
    if (transition) return onNode(node, (client) => adoptRule(client, node.name, transition));
  }
  const hint = "Bring back a node that held the keyspace when its routing last changed.";
  throw new ReshardError(
    "routing-behind",
    `No node has the latest change of ${name}'s routing on record`,
    hint,
  );
}

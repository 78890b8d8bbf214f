// The checks of the control database's keyspaces and maps against the nodes' records.

import { isDeepStrictEqual } from "node:util";
import type { Control, Placement } from "@reshard/control";
import { layoutOf } from "@reshard/layouts";
import {
  generationOf,
  laterPlacement,
  type Owners,
  onNode,
  type RowsKeyspace,
  readMembership,
  readTransition,
} from "@reshard/node";
import type { NodeAddress } from "@reshard/postgres";
import { ReshardError, type ShardMap, shardCount, traitsOf } from "@reshard/shardmap";
import { namedShards } from "@reshard/units";
import { enableHome, publishHome, tellHome } from "../../keyspaces/home/recover.ts";
import { findUnfinishedHandover } from "../infer.ts";
import { type Problem, problem, type Remedy } from "../problem.ts";
import type { FleetState } from "../state.ts";

/** Keyspaces that the nodes have and the control database lacks. */
export function checkUnregisteredKeyspaces(state: FleetState, control: Control): Problem[] {
  const names = new Set(state.owners.rows.map(({ keyspace }) => keyspace));
  for (const { keyspace } of state.maps) names.delete(keyspace);
  return [...names].flatMap((name) => {
    const message = `The nodes hold shards of keyspace ${name}, which is not registered.`;
    const symptom = { code: "unregistered-keyspace" as const, object: name, message };
    return [...checkNodesRouting(state, name), problem(name, symptom, register(state, control, name))];
  });
}

function register({ nodes, owners }: FleetState, control: Control, name: string): Remedy {
  const definition = owners.definition(name);
  const count = definition
    ? shardCount(definition.routing)
    : owners.rows.reduce((most, row) => (row.keyspace === name ? Math.max(most, row.shard + 1) : most), 0);
  const rows = Array.from({ length: count }, (_, id) => owners.shard(name, id).latest);
  const needed = [...rows.map((row) => row?.owner), definition?.layout.home];
  const missing = new Set(needed.filter((node) => node && !nodes.has(node)));
  const first = missing.size > 0 ? `First register or bring back: ${[...missing].join(", ")}. ` : "";
  if (!definition) {
    const schemas = rows.slice(0, 20).map((row) => row?.schema ?? "?");
    return `${first}Register it with \`reshard keyspace add\`, with the routing that it had, which the nodes do not record. They know ${count} shards: ${schemas.join(", ")}${count > 20 ? ", …" : ""}.`;
  }
  const shards = placeAll(owners, definition);
  if (first || !shards) return `${first}Once each shard has one owner, --fix registers it.`;
  return {
    description: "Register it with the layout, routing and owners that the nodes have on record.",
    run: ({ publish }) => publish(() => control.recovery.restoreKeyspace(definition, shards)),
  };
}

/** Where the nodes have the keyspace's shards, if each has exactly one owner. */
function placeAll(owners: Owners, { name, routing }: RowsKeyspace): Placement[] | undefined {
  const rows = Array.from({ length: shardCount(routing) }, (_, id) => owners.shard(name, id).owner);
  if (rows.every((row) => row !== undefined))
    return rows.map(({ shard, node, epoch }) => ({ id: shard, node, epoch }));
}

/** The nodes that have a keyspace of the `rows` layout on record, each with its record. */
function membersOf({ nodes }: FleetState, name: string) {
  return [...nodes.values()].flatMap(({ node, memberships }) =>
    memberships.flatMap(({ keyspace }) => (keyspace.name === name ? { node, record: keyspace } : [])),
  );
}

/** Compares each map's routing, home and placements with the nodes'. Each means something only if those before agree. */
export function checkMaps(state: FleetState, control: Control): Problem[] {
  return state.maps.flatMap((map) => {
    if (state.changing.has(map.keyspace)) return [];
    const behind = checkNodesRouting(state, map.keyspace);
    if (behind.length > 0) return behind;
    return (
      checkMapRouting(state, control, map) ??
      checkHome(state, control, map) ??
      checkPlacements(state, control, map)
    );
  });
}

/** Nodes that were out of reach when the routing changed, or that have lost that commit. */
function checkNodesRouting(state: FleetState, name: string): Problem[] {
  const [members, latest] = [membersOf(state, name), state.owners.generation(name)];
  const current = members.filter(({ record }) => generationOf(record) === latest).map(({ node }) => node);
  return members
    .filter(({ record }) => generationOf(record) < latest)
    .map(({ node, record }) => {
      const message = `Node ${node.name} has generation ${generationOf(record)} of the routing of ${name}, and other nodes have ${latest}.`;
      return problem(
        name,
        { code: "routing-behind", object: node.name, message },
        {
          description: "Repeat the latest change of the routing on it.",
          run: () => repeatTransition(node, current, name),
        },
      );
    });
}

async function repeatTransition(node: NodeAddress, current: NodeAddress[], name: string): Promise<void> {
  for (const other of current) {
    const [transition, member] = await onNode(
      other,
      async (client) => [await readTransition(client, name), await readMembership(client, name)] as const,
    );
    const rule = member && layoutOf(name, member.keyspace).rules.onNodes;
    if (transition && rule) return onNode(node, (client) => rule.repeat(client, node.name, transition));
  }
  throw new ReshardError("routing-behind", `No node has the latest change of ${name}'s routing on record`);
}

function checkMapRouting({ owners }: FleetState, control: Control, map: ShardMap): Problem | undefined {
  const { keyspace: name } = map;
  const definition = owners.definition(name);
  if (!definition || generationOf(definition) === generationOf(map)) return;
  const { routing, layout, generation = 1 } = definition;
  const message = `The map of ${name} has generation ${generationOf(map)} of its routing, and the nodes have ${generation}.`;
  if (generation < generationOf(map)) {
    const hint =
      "The nodes have lost commits. Remove the keyspace, and register it with the routing that they have.";
    return problem(name, { code: "routing-behind", object: name, message }, hint);
  }
  const symptom = { code: "map-behind" as const, object: name, message };
  const shards = placeAll(owners, definition);
  if (!shards) return problem(name, symptom, "Once each shard has one owner, --fix publishes it.");
  return problem(name, symptom, {
    description:
      "Publish the routing and the map as the nodes have them, under a version that no router has seen.",
    run: ({ publish }) =>
      publish(() => control.recovery.rebuildMap(name, { shards, layout, rule: { routing, generation } })),
  });
}

/** Whether the map and all nodes name the home that the latest handover made. */
function checkHome(
  state: FleetState,
  control: Control,
  { keyspace: name, layout }: ShardMap,
): Problem | undefined {
  const latest = state.owners.home(name);
  const published = traitsOf(layout).home;
  if (!latest?.homeEpoch || !published) return;
  const { home = "" } = latest.layout;
  const behind = membersOf(state, name).flatMap(({ node, record }) =>
    record.layout.home === home ? [] : node,
  );
  const names = [...(published === home ? [] : ["the map"]), ...behind.map((node) => node.name)];
  if (names.length === 0) return;
  const message = `The home of ${name} was handed to ${home}, which is news to ${names.join(", ")}.`;
  const symptom = { code: "home-behind" as const, object: name, message };
  // An unreachable home may know of a later handover, and an unreachable former home may still be taking writes.
  const away =
    [home, published].find((node) => state.unreachable.has(node)) ?? (!state.nodes.has(home) && home);
  if (away) return problem(name, symptom, `First register or bring back ${away}.`);
  return problem(name, symptom, {
    description: `Refuse writes to reference tables on the other nodes, take them on ${home}, and publish that.`,
    async run(held) {
      for (const node of behind) if (node.name !== home) await tellHome(node, latest);
      await enableHome(control, latest);
      await publishHome(control, held, latest);
    },
  });
}

/** Compares the map with the ownership rows, except for shards that are in the middle of a handover. */
function checkPlacements(state: FleetState, control: Control, map: ShardMap): Problem[] {
  const { keyspace } = map;
  const handovers = [
    ...state.busyMoves,
    ...state.moves.flatMap((move) => findUnfinishedHandover(state.owners, move) ?? []),
  ];
  const skipped = new Set(
    handovers.flatMap((move) => (move.keyspace === keyspace ? move.shards.map(({ id }) => id) : [])),
  );
  const placements = map.shards.filter(({ id }) => !skipped.has(id));
  const faults = placements.flatMap((placed) => {
    const fault = findOwnerFault(state, keyspace, placed);
    return fault ? { ...fault, id: placed.id } : [];
  });
  const unrepairable = [...Map.groupBy(faults, ({ says }) => says).values()].flatMap((group) => {
    if (!group[0]) return [];
    const { code, says, hint } = group[0];
    const message = `For ${namedShards(group.map(({ id }) => id))} of ${keyspace}, ${says}.`;
    return problem(keyspace, { code, object: keyspace, message }, hint);
  });
  return [...checkMapIsCurrent(state, control, map, placements), ...unrepairable];
}

function checkMapIsCurrent(
  state: FleetState,
  control: Pick<Control, "recovery">,
  map: ShardMap,
  placements: Placement[],
): Problem[] {
  const { keyspace, version } = map;
  const shards = placements.flatMap(({ id, epoch }) => {
    const { owner } = state.owners.shard(keyspace, id);
    return owner && owner.epoch > epoch ? { id, node: owner.node, epoch: owner.epoch } : [];
  });
  const home = traitsOf(map.layout).home;
  const recorded = membersOf(state, keyspace).find(({ node }) => node.name === home)?.record.layout;
  const layout = recorded && !isDeepStrictEqual(recorded, map.layout) ? recorded : undefined;
  const gaps = [
    shards.length > 0 && `the nodes have later epochs of ${namedShards(shards.map(({ id }) => id))}`,
    layout && "its home has another layout",
    // Each epoch takes a version, so an epoch above the version means that the keyspace was registered anew.
    map.shards.some(({ epoch }) => epoch > version) && "routers may have seen later versions",
  ].filter(Boolean);
  if (gaps.length === 0) return [];
  const message = `The map of ${keyspace} is behind: ${gaps.join("; ")}.`;
  const repair: Remedy = {
    description: "Publish the map as the nodes have it, under a version that no router has seen.",
    run: ({ publish }) =>
      publish(() => control.recovery.rebuildMap(keyspace, { shards, ...(layout && { layout }) })),
  };
  return [problem(keyspace, { code: "map-behind", object: keyspace, message }, repair)];
}

/** What is wrong with a shard that publishing a later map cannot repair. */
function findOwnerFault({ owners, nodes, unreachable }: FleetState, keyspace: string, placed: Placement) {
  const { latest, claimants, owner } = owners.shard(keyspace, placed.id);
  if (claimants.length > 1) {
    return {
      code: "ambiguous-owner" as const,
      says: `both ${claimants[0]?.node} and ${claimants[1]?.node} are the owner at the same epoch`,
      hint: "One is a clone of the other. Stop its clients and take it out of the fleet; reshard cannot tell which.",
    };
  }
  if (owner && (owner.epoch > placed.epoch || (owner.epoch === placed.epoch && owner.node === placed.node)))
    return;
  const { node } = laterPlacement(placed, latest);
  if (unreachable.has(node)) return;
  if (!nodes.has(node)) {
    return {
      code: "unregistered-node" as const,
      says: `the owner is ${node}, which is not registered`,
      hint: `Register it under that name with \`reshard node add ${node}\`, and run the doctor again.`,
    };
  }
  return {
    code: "owner-missing" as const,
    says: `the latest word is that ${node} is the owner, and its own rows do not say so`,
    hint: `Node ${node} has lost commits or is another database. Point it at the database that has them, with \`reshard node set\`.`,
  };
}

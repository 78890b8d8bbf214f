import type { RequestFor } from "@reshard/contract";
import type { Control } from "@reshard/control";
import {
  canonicalText,
  type ErrorCode,
  finding,
  keyTypesOf,
  pinnedKeys,
  ReshardError,
  saltedKeys,
  shardOf,
  traitsOf,
} from "@reshard/shardmap";
import { loadOf, noFigures } from "@reshard/units";
import { resolveChange } from "../keyspaces/routing.ts";
import { otherKeyspaces, shardIn } from "./goals.ts";
import { type Outline, place } from "./outline.ts";
import { awaitsMoves, changeOf } from "./rule-goals.ts";
import { planningNodes, type Situation, type WeighedShard } from "./situation.ts";

/** Puts a tenant alone on a node: in `rows` with a shard of its own, in `schemas` with the shard that it is in. */
export async function isolate(
  control: Control,
  situation: Situation,
  request: RequestFor<"isolate">,
): Promise<Outline> {
  const { keyspace, layout, routing } = situation.map;
  const types = keyTypesOf(layout);
  const key = canonicalText(request.key, types);
  const parent = shardIn(situation, shardOf(routing, key, types));
  const node = await chooseNode(control, situation, request, key, parent);
  const { nodesApplyRule } = traitsOf(layout);
  const needsPin = nodesApplyRule && !pinnedKeys(routing).some(({ shard }) => shard === parent.id);
  const rule = needsPin ? await resolveChange(control, keyspace, { kind: "pin", key }) : undefined;
  const all = rule ? withPin(situation, key, parent) : situation.shards;
  const own = rule ? all.length - 1 : parent.id;

  const others = all.filter(({ id }) => id !== own);
  const nodes = await planningNodes(control, situation, request);
  const evictions = place({
    ...request,
    shards: others.map((shard): WeighedShard => (shard.node === node ? { ...shard, must: "leave" } : shard)),
    nodes: nodes.map((other) => (other.name === node ? { ...other, closed: true } : other)),
    onlyLeaving: true,
  });
  const arrival = { shards: [own], from: parent.node, to: node, ...(rule && { checkedAs: [parent.id] }) };
  const warn = (code: ErrorCode, message: string, hint: string) => finding(code, key, message, hint);
  const warnings = [
    ...evictions.warnings,
    ...(await otherKeyspaces(control, node, keyspace, "Move their shards away.")),
  ];
  if (rule) warnings.push(...awaitsMoves(situation));
  if (!nodesApplyRule)
    warnings.push(
      warn(
        "whole-shard",
        `Every other tenant of shard ${own} goes with it.`,
        "Only the rows layout can part them.",
      ),
    );
  if (saltedKeys(routing, key, types).length > 1)
    warnings.push(
      warn("salted-key", "The rows under the key's sub-keys stay where they are.", "Isolate each sub-key."),
    );
  return {
    shards: all,
    moves: [...(parent.node === node ? [] : [arrival]), ...evictions.moves],
    change: rule ? changeOf("before", `give ${JSON.stringify(key)} a shard of its own, ${own}`, rule) : null,
    reserve: { node, kind: "dedicated", key },
    warnings,
  };
}

/** A tenant that is among neither the biggest nor the busiest counts as empty. */
function withPin({ shards, measurement }: Situation, key: string, parent: WeighedShard): WeighedShard[] {
  const tenant =
    [...measurement.busiest, ...measurement.biggest].find((found) => found.key === key) ?? noFigures();
  const part = {
    bytes: Math.min(tenant.bytes, parent.bytes),
    rows: Math.min(tenant.rows, parent.rows),
    load: Math.min(loadOf(tenant), parent.load),
  };
  const rest = {
    bytes: parent.bytes - part.bytes,
    rows: parent.rows - part.rows,
    load: parent.load - part.load,
  };
  return [...shards.with(parent.id, { ...parent, ...rest }), { ...parent, ...part, id: shards.length }];
}

async function chooseNode(
  control: Control,
  { fleet, reservations, shards }: Situation,
  request: RequestFor<"isolate">,
  key: string,
  { region }: WeighedShard,
): Promise<string> {
  if (request.node) {
    const { name } = await control.nodes.get(request.node);
    const rival = reservations.find(
      (found) => found.node === name && found.kind === "dedicated" && found.key !== key,
    );
    if (!rival) return name;
    throw new ReshardError("node-reserved", `Node ${name} is dedicated to ${JSON.stringify(rival.key)}`);
  }
  const taken = new Set([...shards, ...reservations].map(({ node }) => node));
  for (const { name, region: own } of fleet) {
    const fits = !taken.has(name) && (region === undefined || region === own);
    if (fits && (await otherKeyspaces(control, name, request.keyspace, "")).length === 0) return name;
  }
  throw new ReshardError("no-room", `No node${region ? ` in region ${region}` : ""} is empty and unreserved`);
}

import {
  adoptShards,
  type Client,
  forgetShards,
  isInstalled,
  type Membership,
  type NodeOwnership,
  type Ownership,
  onNode,
  readEveryNode,
  readMemberships,
  readOwnership,
  recordShardCount,
  resolveOwner,
} from "@reshard/node";
import {
  dropSchema,
  type FoundSchema,
  findSchemas,
  type NodeAddress,
  type Queryable,
} from "@reshard/postgres";
import {
  applyChange,
  type Finding,
  finding,
  type RuleChange,
  refuse,
  type ShardMap,
  schemaOf,
  validateLayout,
} from "@reshard/shardmap";
import { checkSharedSchemas, forgetKeyspace, ownerMissing } from "../keyspace-records.ts";
import type { Adoption, Fleet, Registration, RegistrationRequest } from "../layout.ts";
import { type SchemasKeyspace, schemaNames, schemaShards } from "./shards.ts";

export function schemasRegistration(keyspace: SchemasKeyspace): Registration {
  return {
    plan: (request) => plan(keyspace, request),
    planChange: null,
    // The application calls none of reshard's functions from its own objects.
    confirmRemovable: async () => {},
    remove: (client) => remove(client, keyspace.name),
  };
}

/** What a node has under the shards' schema names, and what it has on record. */
interface NodeSchemas {
  node: NodeAddress;
  schemas: Map<string, FoundSchema>;
  ownership: Ownership[];
  memberships: Membership[];
}

function readNodes(nodes: NodeAddress[], names: string[]): Promise<NodeSchemas[]> {
  const schemas = async (client: Client) =>
    new Map((await findSchemas(client, names)).map((schema) => [schema.name, schema]));
  return readEveryNode(nodes, { schemas, ownership: readOwnership, memberships: readMemberships });
}

async function plan(keyspace: SchemasKeyspace, request: RegistrationRequest): Promise<Adoption> {
  const { name, layout, routing } = keyspace;
  refuse(validateLayout(layout, routing));
  const names = schemaNames(keyspace);
  const found = await readNodes(request.nodes, names);
  refuse(
    found.flatMap((each) => [
      ...checkRecordedNames(name, names, each),
      ...checkSharedSchemas(each.node.name, each.memberships, name, names),
    ]),
  );
  const placements = placeShards(name, names, found, request);
  const wasRecorded = found.some(({ ownership }) => ownership.some((row) => row.keyspace === name));

  async function carryOut() {
    const adopted: NodeAddress[] = [];
    try {
      for (const node of request.nodes) {
        const own = placements.filter((shard) => shard.node === node.name);
        if (own.length === 0) continue;
        await onNode(node, (client) => adoptShards(client, name, node.name, schemaShards(layout, own)));
        adopted.push(node);
      }
    } catch (error) {
      if (!wasRecorded)
        await Promise.allSettled(adopted.map((node) => onNode(node, (client) => remove(client, name))));
      throw error;
    }
  }
  return { layout, placements, blocks: [], warnings: [], carryOut };
}

function checkRecordedNames(keyspace: string, names: string[], { node, ownership }: NodeSchemas): Finding[] {
  return ownership
    .filter((row) => row.keyspace === keyspace && names[row.shard] !== row.schema)
    .map(({ shard, schema }) =>
      finding(
        "layout-mismatch",
        schema ?? keyspace,
        `Node ${node.name} already knows ${schema === null ? "shared tables' rows" : `schema ${schema}`} as shard ${shard} of ${keyspace}, and this layout does not`,
      ),
    );
}

/** What one node has under one schema name. */
interface Candidate {
  node: string;
  schema: FoundSchema | undefined;
  row: Ownership | undefined;
}

type Place = { node: string; epoch: number } | Finding;

/** Places each shard by the nodes' records, or else where its schema has objects. Empty shards are dealt out in turn. */
function placeShards(
  keyspace: string,
  names: string[],
  found: NodeSchemas[],
  { preferredNodes }: RegistrationRequest,
) {
  const rowsByName = found.map(({ ownership }) => new Map(ownership.map((row) => [row.schema, row])));
  let turn = 0;
  const places = names.map((name, id) => {
    const all = found.map(({ node, schemas }, i) => ({
      node: node.name,
      schema: schemas.get(name),
      row: rowsByName[i]?.get(name),
    }));
    const inTurn = (nodes: string[]) => {
      const preferred = preferredNodes(id, nodes);
      return preferred[turn++ % preferred.length];
    };
    const recorded = all.flatMap(({ node, row }) => (row?.keyspace === keyspace ? { ...row, node } : []));
    return recorded.length > 0 ? placeByRecords(name, recorded) : placeByData(name, all, inTurn);
  });
  refuse(places.filter((place) => "code" in place));
  return places.flatMap((place, id) => ("code" in place ? [] : { id, ...place }));
}

function placeByRecords(name: string, recorded: NodeOwnership[]): Place {
  const { latest, claimants, owner } = resolveOwner(recorded);
  if (owner) return { node: owner.node, epoch: owner.epoch };
  // Enabling writes on the target of an unfinished cutover would skip the sequences that the cutover carries over.
  return claimants.length > 0 ? ambiguous(name, claimants) : ownerMissing(name, `schema ${name}`, latest);
}

function placeByData(name: string, all: Candidate[], inTurn: (nodes: string[]) => string | undefined): Place {
  const present = all.filter(({ schema }) => schema && !schema.tombstone);
  const filled = present.filter(({ schema }) => schema?.holdsObjects);
  if (filled.length > 1) return ambiguous(name, filled);
  const nodes = (filled.length ? filled : present.length ? present : all).map(({ node }) => node);
  // With no data in sight, a tombstone means that the data is on a node that was not searched.
  const taken = (filled.length ? filled : all).find(({ schema, row }) => row || schema?.tombstone);
  const node = nodes.length === 1 ? nodes[0] : inTurn(nodes);
  if (node && !taken) return { node, epoch: 1 };
  return finding(
    "schema-taken",
    name,
    `Schema ${name} on node ${taken?.node} belongs to ${taken?.row ? `keyspace ${taken.row.keyspace}` : "a shard that moved away"}`,
    'Use other schema names, or leave that node out with "nodes".',
  );
}

const ambiguous = (name: string, holders: { node: string }[]): Finding =>
  finding(
    "ambiguous-schema",
    name,
    `Schema ${name} holds objects on more than one node: ${holders.map(({ node }) => node).join(", ")}`,
  );

/** If the change adds a shard: adopts its schema, or creates it empty. */
export async function addSchema(
  { name: keyspace, layout }: SchemasKeyspace,
  map: ShardMap,
  change: RuleChange,
  fleet: Fleet,
) {
  const next = applyChange(map, change);
  const added = next.shards[map.shards.length];
  if (!added || change.kind !== "add-shard") return;
  const target = await fleet.nodes.address(added.node);
  const name = change.schema ?? schemaOf(layout, added.id);
  const found = await readNodes(await fleet.nodes.addresses(), [name]);
  const isTarget = ({ node }: NodeSchemas) => node.name === target.name;
  const holders = found.filter(({ schemas }) => schemas.get(name)?.holdsObjects);
  refuse([
    ...checkSharedSchemas(target.name, found.find(isTarget)?.memberships ?? [], keyspace, [name]),
    ...(holders.some(isTarget) ? [] : holders).map(({ node }) =>
      finding(
        "ambiguous-schema",
        name,
        `Schema ${name} holds objects on node ${node.name}, and none on ${target.name}`,
        `Add the shard on ${node.name}, and move it.`,
      ),
    ),
  ]);

  const knowsFrom =
    (first: number) =>
    ({ ownership }: NodeSchemas) =>
      ownership.some((row) => row.keyspace === keyspace && row.shard >= first);
  // A try that died before its map was published has left its ownership row behind.
  for (const { node } of found.filter(knowsFrom(added.id)))
    await onNode(node, (client) => forgetShards(client, keyspace, added.id));
  await onNode(target, (client) => adoptShards(client, keyspace, target.name, [{ ...added, schema: name }]));
  // A router with an older map reads only the schemas that it knows, so their nodes must tell it of the new one.
  for (const { node } of found.filter((each) => isTarget(each) || knowsFrom(0)(each)))
    await onNode(node, (client) => recordShardCount(client, keyspace, next.shards.length));
}

async function remove(client: Queryable, keyspace: string): Promise<void> {
  if (!(await isInstalled(client))) return;
  const names = (await readOwnership(client)).flatMap(
    (row) => (row.keyspace === keyspace && row.schema) || [],
  );
  for (const schema of await findSchemas(client, names))
    if (schema.tombstone) await dropSchema(client, schema.name);
  await forgetKeyspace(client, keyspace);
}

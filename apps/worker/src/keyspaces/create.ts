import { type Creation, type CreationRequest, runOptionsSchema } from "@reshard/contract";
import type { Control, Node } from "@reshard/control";
import { layoutOf } from "@reshard/layouts";
import { applyMigrations, canaryFirst, findPending, inStages } from "@reshard/node";
import { readMigrations } from "@reshard/postgres";
import { ReshardError, type Routing, regionOf, shardCount, traitsOf } from "@reshard/shardmap";
import { register } from "./register.ts";

const runOptions = {
  ...runOptionsSchema.parse({ retryForMs: 15_000 }),
  applied() {},
  waiting() {},
};

/**
 * Makes a new keyspace's shards from SQL files, and registers it. The files are its first migrations, so a try that
 * broke off goes on where it was.
 */
export async function createKeyspace(
  control: Control,
  { files, role, ...request }: CreationRequest,
  signal: AbortSignal,
): Promise<Creation> {
  const { name, layout, routing } = request;
  const { creations } = control.migrations;
  if ((await control.keyspaces.list()).some((other) => other.name === name)) {
    await creations.end(name);
    const hint = "Choose another name, or change that keyspace with `reshard migrate`.";
    throw new ReshardError("keyspace-exists", `There is already a keyspace named ${name}`, hint);
  }
  const migrations = await readMigrations(files);
  const candidates = await (request.nodes
    ? Promise.all(request.nodes.map((node) => control.nodes.get(node)))
    : control.nodes.list());
  const owners = placeInTurn(routing, candidates);
  const byNode = Map.groupBy(owners.keys(), (shard) => owners[shard] as string);
  const placement = typeof request.placement === "object" ? request.placement : Object.fromEntries(byNode);
  const home = traitsOf(layout).home ?? candidates[0]?.name ?? "";
  const names = [...new Set([home, ...candidates.map((node) => node.name)])];
  const nodes = await Promise.all(names.map((node) => control.nodes.address(node)));

  const tried = new Set((await creations.isBegun(name)) ? migrations.map((migration) => migration.name) : []);
  const places = await layoutOf(name, request).migrations.planCreation({
    nodes,
    owners,
    migrations,
    isOwnRecord: (record) => tried.size > 0 && (record?.every((entry) => tried.has(entry.name)) ?? false),
  });
  const pending = findPending(places, migrations);
  if (request.dryRun) return { name, created: false, placement };

  await creations.begin(name);
  await inStages(canaryFirst(pending), runOptions.concurrency, (place) =>
    applyMigrations(place, place.lacks, { ...runOptions, role, signal }),
  );
  await register(control, { ...request, nodes: names, placement });
  await creations.end(name);
  return { name, created: true, placement };
}

/** The node of each shard: in turn, among the nodes of the shard's region if it has one. */
function placeInTurn(routing: Routing, nodes: Pick<Node, "name" | "region">[]): string[] {
  const turns = new Map<string | undefined, number>();
  const byRegion = Map.groupBy(nodes, ({ region }) => region);
  return Array.from({ length: shardCount(routing) }, (_, shard) => {
    const region = regionOf(routing, shard);
    const candidates = region === undefined ? nodes : (byRegion.get(region) ?? []);
    const turn = turns.get(region) ?? 0;
    turns.set(region, turn + 1);
    const node = candidates[turn % candidates.length];
    if (node) return node.name;
    throw new ReshardError(
      "no-nodes",
      `There is no node for shard ${shard}${region === undefined ? "" : `, which must be in region ${region}`}`,
    );
  });
}

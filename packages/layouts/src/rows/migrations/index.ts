import {
  applyMigrations,
  type Client,
  canaryFirst,
  inStages,
  onNode,
  type Pending,
  type Place,
  type RowsKeyspace,
  readEveryNode,
  readMembership,
  readMemberships,
  readUnownedCopies,
} from "@reshard/node";
import {
  BECOME_MOVER,
  type Migration,
  type NodeAddress,
  type Queryable,
  readRecord,
  readRecords,
  readTables,
} from "@reshard/postgres";
import { ReshardError, refuse, rowsLayoutSchema, type ShardMap } from "@reshard/shardmap";
import { schemaInUse } from "../../keyspace-records.ts";
import type { Creation, Fleet, MigratedPlace, MigrationRun, Migrations } from "../../layout.ts";
import { isRoot, labelOf } from "../tables/classes.ts";
import { findFilled, sumRows } from "../tables/expressions.ts";
import { checkSharding } from "../tables/fit.ts";
import { fromItem } from "../tables/foreign-keys.ts";
import {
  findLayoutSchemas,
  readSharding,
  referenceTables,
  type Sharding,
  shardedRoots,
} from "../tables/sharding.ts";
import { findFittingLayout, nodePlace } from "./place.ts";
import { mustSplit, writesAny } from "./references.ts";

/** A migration runs once on each node that has the tables, for all of that node's shards. */
export function rowsMigrations(keyspace: RowsKeyspace): Migrations {
  return {
    placeNoun: "a node that has the keyspace's tables",
    findPlaces: (map, fleet) => findPlaces(keyspace, map, fleet),
    apply: (places, migrations, run) => apply(keyspace, places, migrations, run),
    planCreation: (creation) =>
      Promise.all(creation.nodes.map((node) => creationPlace(keyspace, node, creation))),
  };
}

async function findPlaces({ name, layout }: RowsKeyspace, { shards }: ShardMap, fleet: Fleet) {
  const moves = await fleet.moves.unfinished(name);
  const owners = new Set([layout.home, ...shards.map(({ node }) => node)]);
  const needed = owners.union(new Set(moves.flatMap(({ from, to }) => [from, to])));
  async function place(client: Client, node: NodeAddress): Promise<MigratedPlace | undefined> {
    const member = await readMembership(client, name);
    // A node whose tables a move is still making gets the migrations from that move, record included.
    if (!member || (member.firstMove && member.makesTables)) {
      if (!owners.has(node.name)) return undefined;
      throw new ReshardError(
        "ownership-mismatch",
        `Node ${node.name} has no finished record of keyspace ${name}.`,
      );
    }
    const schemas = await findLayoutSchemas(client, layout);
    const [record, copies] = [await readRecord(client, schemas), await readUnownedCopies(client, name)];
    return { name: node.name, node, schemas, record, holdsCopies: copies.length > 0 };
  }
  // Only a node knows whether it has the tables. One that is not needed catches up before it gets any shards.
  const nodes = await readEveryNode(await fleet.nodes.addresses(), { place }, needed);
  return nodes.flatMap((node) => node.place ?? []);
}

/** One migration at a time on all nodes, as the next may rely on a new table's fence, or on reference rows. */
async function apply(
  { name, layout }: RowsKeyspace,
  places: Pending<MigratedPlace>[],
  migrations: Migration[],
  run: MigrationRun,
) {
  // The published layout changes as the run goes on.
  const readKeyspace = async () => {
    const { layout, routing, generation } = await run.fleet.keyspaces.map(name);
    return { name, layout: rowsLayoutSchema.parse(layout), routing, generation };
  };
  const home = await run.fleet.nodes.address(layout.home ?? "");

  // Fences new tables and partitions, and gives each node a block of each new sequence.
  const adoptTables = async () => {
    if (run.markApplied) return;
    const keyspace = await readKeyspace();
    const fitting = await onNode(home, (client) => findFittingLayout(client, keyspace, run.layout));
    await run.changeLayout(fitting.keyspace.layout);
  };

  const due = migrations.filter((migration) => places.some(({ lacks }) => lacks.includes(migration)));
  // An earlier run may have ended between a migration's last commit and this step.
  const [next] = due;
  if (!next || places.every(({ record }) => !record.some((entry) => entry.name === next.name)))
    await adoptTables();

  for (const [index, migration] of due.entries()) {
    const keyspace = await readKeyspace();
    const sharding = await onNode(home, (client) => readSharding(client, keyspace));
    const fromHome = !run.markApplied && writesAny(migration, referenceTables(sharding));
    // Owners go before the nodes that copy from them, which could otherwise be sent rows that they now refuse.
    const lacking = places
      .filter(({ lacks }) => lacks.includes(migration))
      .sort((a, b) => Number(a.holdsCopies) - Number(b.holdsCopies));
    const [canary, others] = canaryFirst(lacking, fromHome ? home.name : run.canary);
    const stages = [
      canary,
      ...[false, true].map((held) => others.filter(({ holdsCopies }) => holdsCopies === held)),
    ];
    await inStages(stages, run.concurrency, async ({ node }) => {
      if (fromHome) await run.awaitReferences(node.name);
      await applyMigrations(nodePlace(keyspace, node, run, places.length > 1), [migration], run);
    });
    // A node that is far behind, such as one that was down, differs from the others until its last migration.
    const isLevel = due.slice(index + 1).every((later) => places.every(({ lacks }) => lacks.includes(later)));
    if (isLevel) await adoptTables();
  }
}

/** A node of a keyspace that is being created. Refuses if it has other tables in the layout's schemas. */
async function creationPlace(
  keyspace: RowsKeyspace,
  node: NodeAddress,
  { nodes, migrations, isOwnRecord }: Creation,
) {
  const [home = node] = nodes;
  const place: Place = {
    keyspace: keyspace.name,
    name: node.name,
    node,
    schemas: (client) => findLayoutSchemas(client, keyspace.layout),
    async enter() {},
    async watch(client, migration, run, isLast) {
      await run();
      const sharding = await readSharding(client, keyspace);
      // Registration would refuse these too, but only when the tables have been made.
      const filled = nodes.length > 1 && (await findFilled(client, shardedRoots(sharding)));
      if (filled) {
        const hint = "Insert them afterward through the router, which finds each row's node.";
        throw mustSplit(`it would put the same rows of ${labelOf(filled)} on every node.`, hint);
      }
      if (migration !== migrations.at(-1) || !isLast) return;
      confirmFit(sharding);
      if (node !== home) await yieldToHome(client, sharding, home);
    },
  };
  return onNode(node, async (client) => {
    const names = await place.schemas(client);
    const records = await readRecords(client, names);
    const [record] = records.values();
    const others = (await readMemberships(client)).filter((member) => member.keyspace.name !== keyspace.name);
    const filled = isOwnRecord(record)
      ? []
      : [...records.keys(), ...(await readTables(client, names)).map(({ schema }) => schema)];
    const used = new Set([...others.flatMap((other) => other.schemas), ...filled]);
    refuse(names.filter((name) => used.has(name)).map((name) => schemaInUse(name, node.name)));
    return { ...place, record: record ?? [] };
  });
}

function confirmFit(sharding: Sharding): void {
  refuse(checkSharding(sharding));
  const [absent] = sharding.absent;
  if (absent === undefined) return;
  const hint = "Make it in the file, or take it out of the layout. Write each name as schema.table.";
  throw new ReshardError("unknown-table", `it does not make table ${absent}.`, hint);
}

/**
 * Empties the reference tables whose rows differ from the home's, as with a time or a random id. Their stream fills
 * them.
 */
async function yieldToHome(client: Queryable, sharding: Sharding, home: NodeAddress): Promise<void> {
  for (const table of referenceTables(sharding).filter(isRoot)) {
    if ((await sumRows(client, table)) === (await onNode(home, (there) => sumRows(there, table)))) continue;
    await client.query(`${BECOME_MOVER}; delete from ${fromItem(table)}; reset session_replication_role`);
  }
}

import {
  borrowOrigin,
  invalidateTablesSql,
  onNode,
  outnumberAttempt,
  type Place,
  type RowsKeyspace,
  raiseAttempt,
  readMembership,
  readOwned,
  readUnownedCopies,
  resetOrigin,
  shareGates,
  takesPart,
} from "@reshard/node";
import { BECOME_MOVER, exists, type NodeAddress, type Queryable } from "@reshard/postgres";
import { type Finding, ReshardError, type RowsLayout, refuse } from "@reshard/shardmap";
import type { Fleet, MigrationRun } from "../../layout.ts";
import { checkNewTables } from "../fence/unfenced.ts";
import { readSequenceStates } from "../sequences/index.ts";
import { isRoot, isTravelling, labelOf } from "../tables/classes.ts";
import { hasRows, isAmong } from "../tables/expressions.ts";
import { checkSharding } from "../tables/fit.ts";
import { fromItem } from "../tables/foreign-keys.ts";
import {
  findLayoutSchemas,
  readSharding,
  referenceTables,
  type Sharding,
  shardedRoots,
} from "../tables/sharding.ts";
import { atHomeOnly, confirmReferencesFlow, dropStaleRows, mustSplit } from "./references.ts";

/**
 * A node's shared tables. Rows that it keeps for other nodes are deleted only if they make the migration fail.
 * `isSpread` says that more than one node has the tables.
 */
export function nodePlace(
  keyspace: RowsKeyspace,
  node: NodeAddress,
  { fleet, layout: wanted }: MigrationRun,
  isSpread: boolean,
): Place {
  const isHome = node.name === keyspace.layout.home;
  let holdsCopies = false;
  let evict = false;
  return {
    keyspace: keyspace.name,
    name: node.name,
    node,
    schemas: (client) => findLayoutSchemas(client, keyspace.layout),
    // Should the run's hold lapse, the gates still keep a cutover off until this transaction ends.
    enter: (client) => shareGates(client, keyspace.name),

    async watch(client, migration, run) {
      const before = await readSharding(client, keyspace);
      const sequences = (await readSequenceStates(client, before)).map(({ oid }) => oid);
      // A node that has given up all its shards keeps the tables, and nothing keeps their reference rows current.
      const idle = !isHome && !(await takesPart(client, keyspace.name));
      holdsCopies = idle || (await readUnownedCopies(client, keyspace.name)).length > 0;
      if (evict)
        await (idle ? dropStaleRows(client, before) : evictCopies(client, node.name, keyspace.name, fleet));
      await run(
        isSpread && referenceTables(before).length > 0 ? atHomeOnly(client, before, isHome) : undefined,
      );
      const after = await findFittingLayout(client, keyspace, wanted);
      if (!isSpread) return;
      confirmReferencesFlow(migration, before, after);
      await confirmUnused(client, before, sequences, after);
    },

    reconsider(state) {
      if (evict || !holdsCopies || !CAUSED_BY_COPIES.test(state ?? "")) return false;
      evict = true;
      return true;
    },
  };
}

/** The SQLSTATEs that a copy's rows can cause: the fence's, a constraint's, and those of values that are out of date. */
const CAUSED_BY_COPIES = /^(RS001|2[123]|P0)/;

/**
 * Refuses a file that fills a table or draws from a sequence that it made: the table has no fence yet, and the
 * sequence no block.
 */
async function confirmUnused(client: Queryable, before: Sharding, sequences: number[], after: Sharding) {
  const hint =
    "Make it in this file and fill it in the next, when it is fenced and each node has its own values.";
  const known = new Set([...before.tables.map(({ oid }) => oid), ...sequences]);
  for (const table of after.tables.filter(isRoot)) {
    if (!known.has(table.oid) && isTravelling(table) && (await hasRows(client, table)))
      throw mustSplit(`it both makes table ${labelOf(table)} and fills it.`, hint);
  }
  for (const { oid, name, shared } of await readSequenceStates(client, after)) {
    if (!known.has(oid) && shared && (await exists(client, `select from ${name} where is_called`)))
      throw mustSplit(`it both makes sequence ${name} and draws from it.`, hint);
  }
}

/**
 * The node's tables under the first layout that fits them. `wanted` is the layout after the last migration,
 * so an earlier one may need classes of the present layout, or that alone.
 */
export async function findFittingLayout(
  client: Queryable,
  keyspace: RowsKeyspace,
  wanted: RowsLayout | undefined,
): Promise<Sharding> {
  const { layout: present } = keyspace;
  let findings: Finding[] | undefined;
  for (const layout of wanted ? [wanted, merge(present, wanted), present] : [present]) {
    const sharding = await readSharding(client, { ...keyspace, layout });
    const faults = checkSharding(sharding);
    if (faults.length === 0)
      return { ...sharding, keyspace: { ...keyspace, layout: without(layout, sharding.absent) } };
    findings ??= faults;
  }
  const { code = "internal", message = "", hint = "" } = findings?.[0] ?? {};
  const remedy = `${hint} Give the keyspace's file to \`reshard migrate\` with -f.`;
  throw new ReshardError(code, message, remedy, { findings });
}

function without(layout: RowsLayout, names: string[]): RowsLayout {
  const gone = new Set(names);
  const stays = (name: string) => !gone.has(name);
  return {
    ...layout,
    tables: Object.fromEntries(Object.entries(layout.tables).filter(([name]) => stays(name))),
    reference: layout.reference?.filter(stays),
    local: layout.local?.filter(stays),
  };
}

function merge(present: RowsLayout, wanted: RowsLayout): RowsLayout {
  const { tables, reference = [], local = [] } = wanted;
  const rest = without(present, [...Object.keys(tables), ...reference, ...local]);
  return {
    ...wanted,
    tables: { ...rest.tables, ...tables },
    reference: [...(rest.reference ?? []), ...reference],
    local: [...(rest.local ?? []), ...local],
  };
}

/**
 * Deletes, in the migration's transaction, the rows that moves keep on this node for another. The owner's
 * rows get the migration there, and the move copies them again.
 */
async function evictCopies(client: Queryable, node: string, keyspace: string, fleet: Fleet): Promise<void> {
  for (const copy of await readUnownedCopies(client, keyspace)) {
    // From here to the commit, the attempt's row is locked: no worker writes to this node, or makes it the owner.
    let move = await fleet.moves.get(copy.move);
    for (let shut = -1; shut < move.attempt; move = await fleet.moves.get(move.id)) {
      shut = move.attempt;
      await raiseAttempt(client, { id: move.id, attempt: shut + 1 });
    }
    const other = await fleet.nodes.address(move.from === node ? move.to : move.from);
    // The run's hold could have lapsed, so a cutover's commit may be in flight there. This waits for it or fails it.
    const ownership = await onNode(other, (there) =>
      outnumberAttempt(there, move).then(() => readOwned(there, keyspace)),
    );
    const owned = new Set(ownership.map(({ shard }) => shard));
    if (!copy.shards.every((shard) => owned.has(shard))) {
      const message = `neither ${node} nor ${other.name} owns the shards of move ${move.id}.`;
      throw new ReshardError("ownership-mismatch", message, "Let the cutover finish, or run reshard doctor.");
    }
    await deleteCopy(client, node, keyspace, copy.move);
  }
}

/** Deletes a copy's rows, and has the move's next attempt copy them again. The attempt before must be shut out. */
async function deleteCopy(client: Queryable, node: string, keyspace: string, move: string): Promise<void> {
  // The shards may have been renumbered since the run began, so their numbers and the rule are read from the node now.
  const shards = (await readUnownedCopies(client, keyspace)).find((copy) => copy.move === move)?.shards;
  const member = await readMembership(client, keyspace);
  if (!shards || !member)
    throw new ReshardError("ownership-mismatch", `move ${move} no longer has a copy here.`, "Run it again.");
  const sharding = await readSharding(client, member.keyspace);
  refuse(await checkNewTables(client, node, keyspace, move));
  // Decoding filters each change by its own origin, so a subscriber can skip the deletes and still get the migration.
  const marked = await borrowOrigin(client, move);
  await client.query(BECOME_MOVER);
  // Child rows go first, as their shard is found through their parents.
  for (const table of shardedRoots(sharding).sort((a, b) => b.depth - a.depth))
    await client.query(
      `delete from ${fromItem(table)} t where ${isAmong(member.keyspace.routing, shards, table)}`,
    );
  await client.query(
    `${invalidateTablesSql(move, "all")}; reset session_replication_role; reset reshard.mover`,
  );
  if (marked) await resetOrigin(client);
}

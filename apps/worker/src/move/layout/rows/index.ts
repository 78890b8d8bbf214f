import {
  checkShape,
  checkSharding,
  checkUnfencedTables,
  compareTables,
  isFenced,
  joinSql,
  recordMadeSql,
  rootsFirst,
  rowsFenceSql,
  type Sharding,
} from "@reshard/layouts";
import type { RowsKeyspace } from "@reshard/node";
import { findTransactions, ident, literal, readDependencies, type SchemaObject } from "@reshard/postgres";
import { changeTables, type NodeLink, publish, type TargetBuilder, waitOut } from "@reshard/replication";
import { refuse } from "@reshard/shardmap";
import type { MoveStream } from "../../stream.ts";
import type { Layout, Survey } from "../layout.ts";
import { enlist } from "./enlist.ts";
import { isPublished, readIdentities, restoreIdentities, widenIdentitySql } from "./identities.ts";
import { readFitting, readMember, readTablesOn } from "./member.ts";
import { readyCutover } from "./retirement.ts";
import { returnBlocks } from "./sequences.ts";
import { byKey, movingTables, travelling } from "./tables.ts";
import { dropBuilt, dropRows } from "./undo.ts";
import { confirmOnlyCopies, recordOldCopy, watchForUnfencedRows } from "./unfenced.ts";

/** A shard is the rows of shared tables whose key routes to it. The fence is there before the move, and stays. */
export function rowsLayout(keyspace: RowsKeyspace): Layout {
  return {
    sharesTables: true,
    async enlist(stream) {
      await enlist(stream, keyspace);
      watchForUnfencedRows(stream);
    },
    survey: (stream) => survey(stream, keyspace),
    undo: {
      identity: restoreIdentities,
      sequence: returnBlocks,
      copy: (attempt, node) => dropRows(attempt, node, keyspace),
    },
  };
}

async function survey(stream: MoveStream, keyspace: RowsKeyspace): Promise<Survey> {
  const { attempt, source, target, slot } = stream;
  const [sharding, member] = await Promise.all([
    readFitting(source, keyspace, slot),
    readMember(target, keyspace.name),
  ]);
  const shared = member?.founder !== stream.move.id;
  const twins = shared || !member.makesTables ? await readTwins(stream, sharding) : undefined;
  if (twins) refuse(checkSharding(twins));
  await confirmOnlyCopies(attempt, target);
  const allTables = travelling(sharding, shared);
  refuse(checkShape(allTables, []));
  const travel = { shards: stream.shards.map(({ id }) => id), shared, twins };
  const subject = { schemas: sharding.schemas, publication: slot, blocks: true };
  let older = new Set<string>();

  return {
    subject,
    allTables,
    tables: movingTables(sharding, travel),
    isArmed: allTables.every((table) => isFenced(keyspace, source.name, table) && isPublished(table)),
    async arm() {
      // Once a table is fenced, nothing shows that it may have rows which came before.
      refuse(await source.use((client) => checkUnfencedTables(client, source.name, sharding)));
      await mendFence(source, sharding);
      await publish(source, slot, allTables, widenIdentitySql);
    },
    builder: twins ? null : await builderFor(stream, sharding),
    fenceTarget: async (first) => mendFence(target, await readTablesOn(target, keyspace), first),
    // A snapshot from before the copy's may show a parent in a shard that it has left, and its writer would take no gate.
    async copied() {
      if (!allTables.some((table) => table.class.kind === "via")) return;
      older = new Set((await source.use(findTransactions)).map(({ id }) => id));
    },
    async readyCutover() {
      await waitOut(source, "pause writes", async (client) =>
        (await findTransactions(client)).filter(({ id }) => older.has(id)),
      );
      await recordOldCopy(stream, sharding.schemas);
      return readyCutover(stream, sharding, travel, subject);
    },
  };
}

/** The target's own tables, which must be like the source's. */
export async function readTwins({ source, target }: MoveStream, sharding: Sharding): Promise<Sharding> {
  const twins = await readTablesOn(target, sharding.keyspace);
  refuse(
    await source.use((ours) =>
      target.use((theirs) =>
        compareTables({ client: ours, sharding }, { client: theirs, sharding: twins }, target.name),
      ),
    ),
  );
  return twins;
}

/** Arms what lacks its triggers, such as a new partition. */
async function mendFence(
  node: NodeLink,
  { keyspace, tables }: Sharding,
  first?: () => Promise<void>,
): Promise<void> {
  const open = rootsFirst(tables.filter((table) => !isFenced(keyspace, node.name, table)));
  if (open.length > 0) await first?.();
  for (const table of open) {
    const purpose = `arm the fence on ${ident(table.schema, table.name)}`;
    await changeTables(node, purpose, [table.oid], rowsFenceSql(keyspace, node.name, table));
  }
}

const SEQUENCE_BOUNDS = /^ {4}(START WITH|MINVALUE|MAXVALUE) -?\d+\n|^ {4}NO (MINVALUE|MAXVALUE)\n/gm;

async function builderFor({ source, target, move }: MoveStream, sharding: Sharding): Promise<TargetBuilder> {
  const { extensions } = await source.use((client) => readDependencies(client, sharding.schemas));
  const identities = await readIdentities(source);
  const tables = byKey(sharding);
  // The layout may have gained tables since the node joined.
  await target.change(joinSql(sharding));
  return {
    extensions,
    sharesSchemas: true,
    hidden: false,
    adapt(object: SchemaObject) {
      // The target gets a block of its own at the cutover.
      if (object.type === "SEQUENCE")
        return { ...object, create: object.create.replace(SEQUENCE_BOUNDS, "") };
      return object;
    },
    fenceSql({ key, type, schema, name, create }) {
      // Until it has its block, it would give the source's values again. One that cycles gets no block.
      if (type === "SEQUENCE" && !/^ {4}CYCLE\b/m.test(create))
        return `select reshard.exhaust_new_sequence(${literal(ident(schema, name))});`;
      const table = tables.get(key);
      if (!table) return "";
      return (
        rowsFenceSql(sharding.keyspace, target.name, { ...table, ownTriggers: {} }) +
        (identities.get(key) ?? "") +
        recordMadeSql(move.id, table)
      );
    },
    // Only recorded objects are dropped, one by one.
    confirmDisposable: async () => {},
    clear: () => dropBuilt(target, move.id),
  };
}

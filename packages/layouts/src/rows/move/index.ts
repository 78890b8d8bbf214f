import { forgetMoveSql, type RowsKeyspace, readIdentityRecords, recordMadeSql } from "@reshard/node";
import { findTransactions, ident, literal, readDependencies, type SchemaObject } from "@reshard/postgres";
import {
  changeTables,
  every,
  type NodeLink,
  type Stream,
  type TargetBuilder,
  waitOut,
} from "@reshard/replication";
import { refuse } from "@reshard/shardmap";
import { checkShape } from "../../check/shape.ts";
import type { LayoutStream, MoveAttempt, MovingTables, StreamLayout } from "../../layout.ts";
import { joinSql, rootsFirst } from "../fence/membership.ts";
import { isFenced, rowsFenceSql } from "../fence/triggers.ts";
import { checkUnfencedTables } from "../fence/unfenced.ts";
import { checkSharding } from "../tables/fit.ts";
import type { Sharding } from "../tables/sharding.ts";
import { readyCutover, returnBlocks } from "./cutover.ts";
import {
  byKey,
  isPublished,
  movingTables,
  publishTables,
  readExisting,
  readFitting,
  readMember,
  readTablesOn,
  restoreIdentities,
  travelling,
} from "./tables.ts";
import { confirmOnlyCopies, dropBuilt, dropCopy, registerMove } from "./target.ts";

const POLL_MS = 1000;

/** The tables serve other shards on both nodes, so a move copies some of their rows, and in the end deletes those. */
export function rowsMove(keyspace: RowsKeyspace, attempt: MoveAttempt): StreamLayout {
  return {
    async register(stream) {
      await registerMove(keyspace, attempt, stream);
      // A table can be attached on the target alone, which the stream would not notice.
      stream.background(every(POLL_MS, stream.signal, () => confirmOnlyCopies(attempt.move, stream.target)));
    },
    readTables: (stream) => readMovingTables(keyspace, attempt, stream),
    undo: {
      identity: restoreIdentities,
      sequence: (node) => returnBlocks(attempt.move, node),
      async copy(node) {
        if (node !== attempt.owner) await dropCopy(keyspace, attempt, node);
        await node.change(forgetMoveSql(attempt.move.id, ["known_tables"]));
      },
    },
  };
}

async function readMovingTables(
  keyspace: RowsKeyspace,
  attempt: MoveAttempt,
  stream: LayoutStream,
): Promise<MovingTables> {
  const { source, target, slot } = stream;
  const [sharding, member] = await Promise.all([
    readFitting(source, keyspace, slot),
    readMember(target, keyspace.name),
  ]);
  const shared = member?.firstMove !== stream.key;
  const existing = shared || !member.makesTables ? await readExisting(stream, sharding) : undefined;
  if (existing) refuse(checkSharding(existing));
  await confirmOnlyCopies(attempt.move, target);
  const allTables = travelling(sharding, shared);
  refuse(checkShape(allTables, []));
  const selection = { shards: stream.shards.map(({ id }) => id), shared, existing };
  const subject = { schemas: sharding.schemas, publication: slot, blocks: true };
  let older = new Set<string>();

  return {
    subject,
    allTables,
    tables: movingTables(sharding, selection),
    isArmed: allTables.every((table) => isFenced(keyspace, source.name, table) && isPublished(table)),
    async arm() {
      // Once a table is fenced, nothing shows that it may have rows which came before the fence.
      refuse(await source.use((client) => checkUnfencedTables(client, source.name, sharding)));
      await repairFence(source, sharding);
      await publishTables(source, slot, allTables);
    },
    builder: existing ? null : await builderFor(stream, sharding),
    fenceTarget: async (first) => repairFence(target, await readTablesOn(target, keyspace), first),
    // A snapshot from before the copy's may show a parent in a shard that it has left, and its writer would take
    // no gate.
    async copied() {
      if (!allTables.some((table) => table.class.kind === "via")) return;
      older = new Set((await source.use(findTransactions)).map(({ id }) => id));
    },
    async readyCutover() {
      await waitOut(source, "pause writes", async (client) =>
        (await findTransactions(client)).filter(({ id }) => older.has(id)),
      );
      return readyCutover(attempt, stream, sharding, selection, subject);
    },
  };
}

/** Arms what lacks its triggers, such as a new partition. */
async function repairFence(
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

async function builderFor({ source, target, key: move }: Stream, sharding: Sharding): Promise<TargetBuilder> {
  const { extensions } = await source.use((client) => readDependencies(client, sharding.schemas));
  const identities = await source.use(readIdentityRecords);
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
        recordMadeSql(move, table)
      );
    },
    // Only recorded objects are dropped, one by one.
    confirmDisposable: async () => {},
    clear: () => dropBuilt(target, move),
  };
}

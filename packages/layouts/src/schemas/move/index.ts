import {
  exhaustSequences,
  findOlderSnapshots,
  moveNames,
  recordCopiesSql,
  replaceAnnotationsSql,
  restoreWithheld,
  type Withheld,
} from "@reshard/node";
import { createSchemaSql, dropSchema, ident, literal, readDependencies, tableKey } from "@reshard/postgres";
import { publish, waitOut, wholeTable } from "@reshard/replication";
import { refuse } from "@reshard/shardmap";
import { checkShape, unacknowledged } from "../../check/shape.ts";
import type { LayoutStream, MoveAttempt, MovingTables, StreamLayout } from "../../layout.ts";
import { type SchemasKeyspace, schemaShards } from "../shards.ts";
import {
  confirmDisposable,
  createCopies,
  dropAsides,
  dropCopies,
  forgetUnowned,
  placeCopiesSql,
  readShardTables,
  type SchemasMove,
  waitOutDumps,
} from "./copies.ts";
import { readyCutover } from "./cutover.ts";
import { arm, disarm, fenceSql, isArmed } from "./fence.ts";
import { carryLateDdl, watchForLateDdl } from "./late-ddl.ts";

/** The target's copy is made by the move, and is all the move's own. The fence is there only while the move lasts. */
export function schemasMove({ name, layout }: SchemasKeyspace, attempt: MoveAttempt): StreamLayout {
  const { id } = attempt.move;
  const shards = schemaShards(layout, attempt.move.shards);
  const schemas = shards.map(({ schema }) => schema);
  const move = { attempt, id, keyspace: name, names: moveNames(id), shards, schemas };
  return {
    register: (stream) => register(move, stream),
    readTables: (stream) => readMovingTables(move, stream),
    undo: {
      // Only releases before node format 4 kept the grants in the entry's detail.
      access: (node, { detail }) =>
        node.use((client) => restoreWithheld(client, attempt.move, detail as Withheld | null)),
      async copy(node) {
        if (node === attempt.owner) return;
        await carryLateDdl(move, node);
        await node.change(replaceAnnotationsSql(id, null));
        await dropCopies(move, node);
      },
      // Disarming commits without waiting for the disk, so an empty transaction that does wait follows it.
      fence: (node) => disarm(move, node).then(() => node.change("")),
      aside: (node) => dropAsides(move, node),
      ownership: (node) => forgetUnowned(move, node),
    },
  };
}

async function register(move: SchemasMove, stream: LayoutStream): Promise<void> {
  const { attempt, names, keyspace, shards } = move;
  const { source, target, kind } = stream;
  const own = { copy: names.prefix, aside: names.prefix, fence: names.fence };
  await Promise.all([
    attempt.record(source.name, own),
    attempt.record(target.name, { ...own, ownership: keyspace }),
  ]);
  await Promise.all([
    source.change(recordCopiesSql(move, shards)),
    kind === "forward" && createCopies(move, stream),
  ]);
  if (kind === "forward") {
    // The fence would refuse a transaction that cannot see the ownership rows.
    const ids = shards.map(({ id }) => id);
    return waitOut(source, "arm the fence", (client) => findOlderSnapshots(client, keyspace, ids));
  }
  await watchForLateDdl(move, stream);
  if (kind === "retained") return;
  await waitOutDumps(target);
  await target.rows(`${target.receiverGuard}; ${placeCopiesSql(move.id, "shown")}`);
}

async function readMovingTables(move: SchemasMove, stream: LayoutStream): Promise<MovingTables> {
  const { attempt, id, names, shards, schemas } = move;
  const { source, target, slot, kind } = stream;
  const allTables = await readShardTables(move, source, slot);

  /** Refuses what DDL since `check` has made impossible. Returns the extensions that the shards need. */
  async function confirmMovable() {
    const { crossings, extensions } = await source.use((client) => readDependencies(client, schemas));
    // Dependencies on objects outside the shards matter only to a cutover.
    refuse(
      unacknowledged(
        checkShape(allTables, kind === "retained" ? [] : crossings),
        attempt.move.options.acknowledge,
      ),
    );
    return extensions;
  }

  const byKey = new Map(allTables.map((table) => [tableKey(table), table]));
  // While the old copy is only retained, a tombstone has the shard's name.
  const hidden = kind === "retained";
  const retired = new Map(shards.map(({ id, schema }) => [schema, names.retired(id)]));
  const targetSchemaOf = (schema: string) => (hidden && retired.get(schema)) || schema;
  // DDL that reshard runs on the old copy must not be taken for the application's, and repeated on the owner.
  const forgetAnnotations = replaceAnnotationsSql(id, null);
  const subject = { schemas, publication: slot, blocks: false };

  return {
    subject,
    allTables,
    tables: allTables.filter((table) => table.leaf).map((table) => wholeTable(table, targetSchemaOf)),
    isArmed: allTables.every((table) => isArmed(table) && table.published === table.leaf),
    async arm() {
      await arm(move, source, allTables);
      await publish(source, slot, allTables);
      await disarm(move, source, schemas);
    },
    builder: {
      extensions: await confirmMovable(),
      sharesSchemas: false,
      hidden,
      aroundDdl: hidden
        ? [`${forgetAnnotations}; ${placeCopiesSql(id, "shown")}`, placeCopiesSql(id, "hidden")]
        : [forgetAnnotations, ""],
      adapt: (object) => object,
      fenceSql({ key, type, schema, name }) {
        // An old copy's sequences are exhausted in `defined` instead, which first records their states for a claim.
        if (type === "SEQUENCE" && kind === "forward")
          return `select reshard.exhaust_new_sequence(${literal(ident(schema, name))});`;
        const table = byKey.get(key);
        return table ? fenceSql(move, table) : "";
      },
      async defined() {
        if (kind !== "forward") await carryLateDdl(move, target);
        await target.use((client) => exhaustSequences(client, attempt.move, target.receiverGuard));
      },
      confirmDisposable: async () =>
        void (await target.use((client) => confirmDisposable(move, target, client))),
      async clear() {
        await target.change(forgetAnnotations);
        for (const schema of schemas.map(targetSchemaOf)) {
          await target.use((client) => dropSchema(client, schema, target.receiverGuard));
          await target.change(createSchemaSql(schema));
        }
      },
    },
    async fenceTarget(first) {
      const tables = await readShardTables(move, target);
      if (!tables.every(isArmed)) await first();
      await arm(move, target, tables);
    },
    readyCutover: async () => ({
      ...(await readyCutover(move, stream, subject)),
      confirm: async () => void (await confirmMovable()),
    }),
  };
}

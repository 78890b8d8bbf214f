import { checkShape, unacknowledged } from "@reshard/layouts";
import { exhaustSequences } from "@reshard/node";
import {
  createSchemaSql,
  dropSchema,
  findOlderSnapshots,
  ident,
  literal,
  readDependencies,
  type Table,
  tableKey,
} from "@reshard/postgres";
import { publish, waitOut, wholeTable } from "@reshard/replication";
import { refuse } from "@reshard/shardmap";
import type { MoveStream } from "../../stream.ts";
import type { Layout, Survey } from "../layout.ts";
import { confirmDisposable, dropAsides, enlistSql, foundCopies, placeCopiesSql } from "./copies.ts";
import { restoreCreate } from "./creation.ts";
import { outwaitDumps } from "./dumps.ts";
import { arm, disarm, fenceSql, isArmed } from "./fence.ts";
import { carryLateDdl, forgetAnnotationsSql, watchForLateDdl } from "./late-ddl.ts";
import { readyCutover } from "./retirement.ts";
import { readShardTables, schemasOf, shardsOf } from "./shards.ts";
import { dropCopies, forgetShards } from "./undo.ts";

/** A shard is a schema. The target's copy is made by the move, and is all the move's own. */
export const schemasLayout: Layout = {
  sharesTables: false,
  async enlist(stream) {
    const { attempt, source, target, names, move } = stream;
    const own = { copy: names.prefix, aside: names.prefix, fence: names.fence };
    await Promise.all([
      stream.record(source, own),
      stream.record(target, { ...own, ownership: move.keyspace }),
    ]);
    await Promise.all([source.change(enlistSql(attempt)), stream.kind === "forward" && foundCopies(stream)]);
    if (stream.direction === "backward") await watchForLateDdl(stream);
    if (stream.kind === "rollback") {
      await outwaitDumps(target);
      await target.rows(`${target.receiverGuard}; ${placeCopiesSql(attempt, "shown")}`);
    }
    if (stream.kind !== "forward") return;
    // The fence would refuse a transaction that cannot see the ownership rows.
    const ids = stream.shards.map(({ id }) => id);
    await waitOut(source, "arm the fence", (client) => findOlderSnapshots(client, move.keyspace, ids));
  },
  survey,
  undo: {
    access: restoreCreate,
    async copy(attempt, node) {
      if (node !== attempt.owner) {
        await carryLateDdl(attempt, node);
        await node.change(forgetAnnotationsSql(attempt));
      }
      await dropCopies(attempt, node);
    },
    // Disarming does not wait for the disk, and the commit after it does.
    fence: (attempt, node) => disarm(attempt, node).then(() => node.change("")),
    aside: dropAsides,
    ownership: forgetShards,
  },
};

async function survey(stream: MoveStream): Promise<Survey> {
  const { attempt, source, target, slot } = stream;
  const schemas = schemasOf(attempt);
  const allTables = await readShardTables(attempt, source, slot);
  const extensions = await confirmMovable(stream, allTables);
  const byKey = new Map(allTables.map((table) => [tableKey(table), table]));
  // While the old copy is only retained, a tombstone has the shard's name.
  const hidden = new Map(shardsOf(attempt).map(({ id, schema }) => [schema, stream.names.retired(id)]));
  const targetSchemaOf = (schema: string) => (stream.kind === "retained" && hidden.get(schema)) || schema;
  const subject = { schemas, publication: slot, blocks: false };

  return {
    subject,
    allTables,
    tables: allTables.filter((table) => table.leaf).map((table) => wholeTable(table, targetSchemaOf)),
    isArmed: allTables.every((table) => isArmed(table) && table.published === table.leaf),
    async arm() {
      await arm(attempt, source, allTables);
      await publish(source, slot, allTables);
      await disarm(attempt, source, schemas);
    },
    builder: {
      extensions,
      sharesSchemas: false,
      hidden: stream.kind === "retained",
      aroundDdl:
        stream.kind === "retained"
          ? [
              `${forgetAnnotationsSql(attempt)}; ${placeCopiesSql(attempt, "shown")}`,
              placeCopiesSql(attempt, "hidden"),
            ]
          : [forgetAnnotationsSql(attempt), ""],
      adapt: (object) => object,
      fenceSql({ key, type, schema, name }) {
        // A claim of the old copy needs its sequences' states, which `defined` records.
        if (type === "SEQUENCE" && stream.kind === "forward")
          return `select reshard.exhaust_new_sequence(${literal(ident(schema, name))});`;
        const table = byKey.get(key);
        return table ? fenceSql(attempt, table) : "";
      },
      async defined() {
        if (stream.direction === "backward") await carryLateDdl(attempt, target);
        await target.use((client) => exhaustSequences(client, stream.move, target.receiverGuard));
      },
      confirmDisposable: () => target.use((client) => confirmDisposable(attempt, target, client)),
      async clear() {
        await target.change(forgetAnnotationsSql(attempt));
        for (const schema of schemas.map(targetSchemaOf)) {
          await target.use((client) => dropSchema(client, schema, target.receiverGuard));
          await target.change(createSchemaSql(schema));
        }
      },
    },
    async fenceTarget(first) {
      const tables = await readShardTables(attempt, target);
      if (!tables.every(isArmed)) await first();
      await arm(attempt, target, tables);
    },
    readyCutover: async () => ({
      ...(await readyCutover(stream, subject)),
      confirm: () => confirmMovable(stream, allTables).then(() => {}),
    }),
  };
}

/** Refuses what DDL since `check` has made impossible. Returns the extensions that the shards need. */
async function confirmMovable(stream: MoveStream, tables: Table[]) {
  const { crossings, extensions } = await stream.source.use((client) =>
    readDependencies(client, schemasOf(stream.attempt)),
  );
  // What surrounds the shards matters only to a cutover.
  const findings = checkShape(tables, stream.kind === "retained" ? [] : crossings);
  refuse(unacknowledged(findings, stream.move.options.acknowledge));
  return extensions;
}

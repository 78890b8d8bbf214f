import {
  checkShape,
  createSchemaSql,
  dropSchema,
  exhaustSequences,
  findOlderSnapshots,
  ident,
  literal,
  readDependencies,
  type Table,
  tableKey,
  unacknowledged,
} from "@reshard/postgres";
import { refuse } from "@reshard/shardmap";
import type { Leg } from "../../runtime/leg.ts";
import { waitOut } from "../../runtime/locks.ts";
import { publish } from "../../stream/publication.ts";
import { wholeTable } from "../../table.ts";
import type { Layout, Survey } from "../layout.ts";
import { confirmDisposable, dropAsides, enlistSql, foundCopies, placeCopiesSql } from "./copies.ts";
import { restoreCreate } from "./creation.ts";
import { outwaitDumps } from "./dumps.ts";
import { arm, disarm, fenceSql, isArmed } from "./fence.ts";
import { carryLateDdl, forgetAnnotationsSql, watchForLateDdl } from "./late-ddl.ts";
import { readyCutover } from "./retirement.ts";
import { readShardTables, schemasOf, shardsOf } from "./shards.ts";
import { dropCopies, forgetShards } from "./undo.ts";

/** A shard is a schema. The taker's copy is made by the move, and is all the move's own. */
export const schemasLayout: Layout = {
  sharesTables: false,
  async enlist(leg) {
    const { attempt, giver, taker, names, move } = leg;
    const own = { copy: names.prefix, aside: names.prefix, fence: names.fence };
    await Promise.all([leg.record(giver, own), leg.record(taker, { ...own, ownership: move.keyspace })]);
    await Promise.all([giver.change(enlistSql(attempt)), leg.kind === "forward" && foundCopies(leg)]);
    if (leg.direction === "backward") await watchForLateDdl(leg);
    if (leg.kind === "rollback") {
      await outwaitDumps(attempt, taker);
      await taker.rows(`${taker.receiverGuard}; ${placeCopiesSql(attempt, "shown")}`);
    }
    if (leg.kind !== "forward") return;
    // The fence would refuse a transaction that cannot see the ownership rows.
    const ids = leg.shards.map(({ id }) => id);
    await waitOut(attempt, giver, "arm the fence", (client) =>
      findOlderSnapshots(client, move.keyspace, ids),
    );
  },
  survey,
  aroundDdl: ({ kind, attempt }) =>
    kind === "retained"
      ? [
          `${forgetAnnotationsSql(attempt)}; ${placeCopiesSql(attempt, "shown")}`,
          placeCopiesSql(attempt, "hidden"),
        ]
      : [forgetAnnotationsSql(attempt), ""],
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

async function survey(leg: Leg): Promise<Survey> {
  const { attempt, giver, taker, stream } = leg;
  const schemas = schemasOf(attempt);
  const allTables = await readShardTables(attempt, giver, stream);
  const extensions = await confirmMovable(leg, allTables);
  const byKey = new Map(allTables.map((table) => [tableKey(table), table]));
  // While the old copy is only retained, a tombstone has the shard's name.
  const hidden = new Map(shardsOf(attempt).map(({ id, schema }) => [schema, leg.names.retired(id)]));
  const takerSchemaOf = (schema: string) => (leg.kind === "retained" && hidden.get(schema)) || schema;
  const subject = { schemas, publication: stream, blocks: false };

  return {
    subject,
    allTables,
    tables: allTables.filter((table) => table.leaf).map((table) => wholeTable(table, takerSchemaOf)),
    isArmed: allTables.every((table) => isArmed(table) && table.published === table.leaf),
    async arm() {
      await arm(attempt, giver, allTables);
      await publish(attempt, giver, stream, allTables);
      await disarm(attempt, giver, schemas);
    },
    builder: {
      extensions,
      adapt: (object) => object,
      fenceSql({ key, type, schema, name }) {
        // A claim of the old copy needs its sequences' states, which `defined` records.
        if (type === "SEQUENCE" && leg.kind === "forward")
          return `select reshard.exhaust_new_sequence(${literal(ident(schema, name))});`;
        const table = byKey.get(key);
        return table ? fenceSql(attempt, table) : "";
      },
      async defined() {
        if (leg.direction === "backward") await carryLateDdl(attempt, taker);
        await taker.use((client) => exhaustSequences(client, leg.move, taker.receiverGuard));
      },
      confirmDisposable: () => taker.use((client) => confirmDisposable(attempt, taker, client)),
      async clear() {
        await taker.change(forgetAnnotationsSql(attempt));
        for (const schema of schemas.map(takerSchemaOf)) {
          await taker.use((client) => dropSchema(client, schema, taker.receiverGuard));
          await taker.change(createSchemaSql(schema));
        }
      },
    },
    async fenceTaker(first) {
      const tables = await readShardTables(attempt, taker);
      if (!tables.every(isArmed)) await first();
      await arm(attempt, taker, tables);
    },
    readyCutover: async () => ({
      ...(await readyCutover(leg, subject)),
      confirm: () => confirmMovable(leg, allTables).then(() => {}),
    }),
  };
}

/** Refuses what DDL since `check` has made impossible. Returns the extensions that the shards need. */
async function confirmMovable(leg: Leg, tables: Table[]) {
  const { crossings, extensions } = await leg.giver.use((client) =>
    readDependencies(client, schemasOf(leg.attempt)),
  );
  // What surrounds the shards matters only to a cutover.
  const findings = checkShape(tables, leg.kind === "retained" ? [] : crossings);
  refuse(unacknowledged(findings, leg.move.options.acknowledge));
  return extensions;
}

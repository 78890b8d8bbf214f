import { isDeepStrictEqual } from "node:util";
import { createStreamSql, type RowsKeyspace, readReferenceStreams } from "@reshard/node";
import { tableKey } from "@reshard/postgres";
import { every, Restart, type Stream, waitUntil, wholeTable } from "@reshard/replication";
import { refuse } from "@reshard/shardmap";
import { checkShape } from "../../check/shape.ts";
import type { LayoutStream, MoveAttempt, MovingTables, StreamLayout } from "../../layout.ts";
import { referenceFenceSql } from "../fence/triggers.ts";
import {
  byKey,
  isPublished,
  publishTables,
  readExisting,
  readMember,
  readTablesOn,
  restoreIdentities,
  versionOf,
} from "../move/tables.ts";
import { referenceTables } from "../tables/sharding.ts";

const POLL_MS = 1000;

/** A keyspace's reference tables, streamed for good from their home to another node. There is never a cutover. */
export function referenceStream(keyspace: RowsKeyspace, attempt: MoveAttempt): StreamLayout {
  return {
    register: (stream) => register(keyspace, attempt, stream),
    readTables: (stream) => readReferenceTables(keyspace, stream),
    undo: { identity: restoreIdentities },
  };
}

async function register(
  { name, layout }: RowsKeyspace,
  attempt: MoveAttempt,
  stream: LayoutStream,
): Promise<void> {
  const { source, target, names, key } = stream;
  const readLayout = async () => (await readMember(source, name))?.keyspace.layout;
  // A former home's rows would undo what has been written since.
  await waitUntil(
    target,
    `${source.name} to be the home`,
    async () => (await readLayout())?.home === source.name,
  );
  await Promise.all([
    attempt.record(source.name, { identity: names.prefix }),
    attempt.record(target.name, { copy: names.prefix }),
  ]);
  await waitUntil(target, `a move to finish setting up ${target.name}`, async () => {
    const streams = await target.use((client) => readReferenceStreams(client, name));
    return streams.every(({ move }) => move === key) && (await readMember(target, name))?.firstMove === null;
  });
  await target.change(createStreamSql(key, name));

  // A table can become a reference table with no DDL on its home.
  stream.background(
    every(POLL_MS, stream.signal, async () => {
      if (!isDeepStrictEqual((await readLayout())?.reference, layout.reference))
        throw new Restart("the layout changed");
    }),
  );
}

async function readReferenceTables(keyspace: RowsKeyspace, stream: Stream): Promise<MovingTables> {
  const { source, target, slot } = stream;
  const sharding = await readTablesOn(source, keyspace, slot);
  // Only these are checked, as a fault in another table must not hold them up.
  const allTables = referenceTables(sharding);
  const existing = byKey(await readExisting(stream, { ...sharding, tables: allTables }));
  refuse(checkShape(allTables, []));
  const noCutover = () => Promise.reject(new Error("reference tables have no cutover"));

  return {
    subject: { schemas: sharding.schemas, publication: slot, blocks: true },
    allTables,
    tables: allTables
      .filter((table) => table.leaf)
      .map((table) => {
        const theirs = existing.get(tableKey(table));
        // A former home has the trigger, if only a disabled one, and its rows went to the new home.
        const isNew = theirs && !("reshard_reference" in theirs.ownTriggers);
        return {
          ...wholeTable({ ...table, version: versionOf(table, existing) }),
          inUse: true,
          fenceSql: isNew ? referenceFenceSql(keyspace, target.name, theirs) : "",
        };
      }),
    isArmed: allTables.every(isPublished),
    arm: () => publishTables(source, slot, allTables),
    builder: null,
    fenceTarget: noCutover,
    readyCutover: noCutover,
  };
}

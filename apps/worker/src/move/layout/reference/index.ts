import { isDeepStrictEqual } from "node:util";
import { checkShape, referenceFenceSql } from "@reshard/layouts";
import type { RowsKeyspace } from "@reshard/node";
import { literal, tableKey } from "@reshard/postgres";
import { every, publish, Restart, waitUntil, wholeTable } from "@reshard/replication";
import { refuse } from "@reshard/shardmap";
import type { MoveStream } from "../../stream.ts";
import type { Layout } from "../layout.ts";
import { isPublished, restoreIdentities, widenIdentitySql } from "../rows/identities.ts";
import { readTwins } from "../rows/index.ts";
import { readMember, readTablesOn } from "../rows/member.ts";
import { byKey, versionOf } from "../rows/tables.ts";

const LOOK_EVERY_MS = 1000;

/** A keyspace's reference tables, streamed for good from their home to another member. There is never a cutover. */
export function referenceLayout(keyspace: RowsKeyspace): Layout {
  const noCutover = () => Promise.reject(new Error("reference tables have no cutover"));
  return {
    sharesTables: true,
    enlist: (stream) => enlist(stream, keyspace),
    async survey(stream) {
      const { source, slot } = stream;
      const whole = await readTablesOn(source, keyspace, slot);
      // What is wrong with the other tables must not hold these up.
      const allTables = whole.tables.filter((table) => table.class.kind === "reference");
      const twins = byKey(await readTwins(stream, { ...whole, tables: allTables }));
      refuse(checkShape(allTables, []));
      return {
        subject: { schemas: whole.schemas, publication: slot, blocks: true },
        allTables,
        tables: allTables
          .filter((table) => table.leaf)
          .map((table) => {
            const twin = twins.get(tableKey(table));
            // A former home has the trigger, if only a disabled one, and its rows went to the new home.
            const isNew = twin && !("reshard_reference" in twin.ownTriggers);
            return {
              ...wholeTable({ ...table, version: versionOf(table, twins) }),
              inUse: true,
              fenceSql: isNew ? referenceFenceSql(keyspace, stream.target.name, twin) : "",
            };
          }),
        isArmed: allTables.every(isPublished),
        arm: () => publish(source, slot, allTables, widenIdentitySql),
        builder: null,
        fenceTarget: noCutover,
        readyCutover: noCutover,
      };
    },
    undo: { identity: restoreIdentities },
  };
}

async function enlist(stream: MoveStream, keyspace: RowsKeyspace): Promise<void> {
  const { source, target, names, id } = stream;
  const name = literal(keyspace.name);
  // A former home's rows would undo what has been written since.
  await waitUntil(target, `${source.name} to be the home`, async () => {
    return (await readMember(source, keyspace.name))?.keyspace.layout.home === source.name;
  });
  await Promise.all([
    stream.record(source, { identity: names.prefix }),
    stream.record(target, { copy: names.prefix }),
  ]);
  await waitUntil(target, `a move to finish setting up ${target.name}`, async () => {
    const earlier = await target.rows(`select from reshard.streams where feeds = ${name} and move <> ${id}`);
    return earlier.length === 0 && (await readMember(target, keyspace.name))?.founder === null;
  });
  await target.change(
    `insert into reshard.streams (move, feeds) values (${id}, ${name}) on conflict do nothing`,
  );
  // A table can become a reference table with no DDL on its home.
  stream.background(
    every(LOOK_EVERY_MS, stream.signal, async () => {
      const now = await readMember(source, keyspace.name);
      if (!isDeepStrictEqual(now?.keyspace.layout.reference, keyspace.layout.reference))
        throw new Restart("the layout changed");
    }),
  );
}

import { isDeepStrictEqual } from "node:util";
import { forgetObjectsSql, recordObjectsSql } from "@reshard/node";
import {
  type Fingerprinted,
  MEMBERS,
  NAMESPACES,
  onRelations,
  RELATIONS,
  readAccess,
  type SchemaAccess,
} from "@reshard/postgres";
import { publish, readRecorded, withVersions } from "@reshard/replication";
import { prepareReverseStream, type Retirement } from "@reshard/switchover";
import type { MoveStream } from "../../stream.ts";
import { placeCopiesSql } from "./copies.ts";
import { restoreCreate, withholdCreate } from "./creation.ts";
import { DUMPS, outwaitDumps } from "./dumps.ts";
import { recordAnnotationsSql } from "./late-ddl.ts";
import { readShardTables, shardsOf } from "./shards.ts";
import { buildTombstones } from "./tombstone.ts";

/** The commit point renames the shards' schemas away, and puts tombstones in their place. */
export async function readyCutover(
  stream: MoveStream,
  subject: Fingerprinted,
): Promise<Omit<Retirement, "confirm">> {
  const { attempt, source } = stream;
  // pg_dump locks the tables under the tombstones too, so those of an earlier attempt could not be dropped.
  await outwaitDumps(source);
  const [[found]] = await Promise.all([
    source.rows<Record<"lockables" | "sequences" | "unlocked", number[]>>(
      `select ${NAMESPACES} || array(select objid from (${MEMBERS}) m where classid <> 'pg_class'::regclass) as lockables,
              array(select oid from (${RELATIONS}) c where relkind = 'S') as sequences,
              array(select oid from (${RELATIONS}) c where relkind not in ('r', 'p', 'S') union all
                    select indexrelid from (${RELATIONS}) c join pg_index on indrelid = c.oid) as unlocked`,
      [subject.schemas],
    ),
    buildTombstones(stream),
    readyTarget(stream, subject),
  ]);
  const retired = stream.shards.map(({ id }) => stream.names.retired(id));
  let accessBeforeTry: SchemaAccess[] = [];
  return {
    // The pause locks the sequences.
    obstacles: onRelations(found?.sequences ?? []),
    // Creating a relation locks its schema until the transaction ends, and other DDL locks its object. The cutover
    // locks the tables, but not their indexes or the views.
    creators: `(locktype = 'object' and objid = any('{${found?.lockables}}')
      or ${onRelations(found?.unlocked ?? [])} and mode not in ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock')
      or ${DUMPS})`,
    sql: `${placeCopiesSql(attempt, "hidden")}; ${recordAnnotationsSql(attempt)}`,
    subject: { ...subject, schemas: retired },
    viewSchemas: subject.schemas,
    async beforeTry() {
      accessBeforeTry = await source.use((client) => readAccess(client, subject.schemas));
      const withheld = await withholdCreate(stream);
      return () => restoreCreate(attempt, source, withheld);
    },
    // The schemas' own owners, grants and comments are in no fingerprint. Renaming them now holds their rows.
    async isUnchanged(client) {
      const retiredNames = new Map(
        shardsOf(attempt).map(({ id, schema }) => [schema, stream.names.retired(id)]),
      );
      const expected = accessBeforeTry.map((access) => ({
        ...access,
        schema: retiredNames.get(access.schema),
        grants: access.grants.filter(({ privilege }) => privilege !== "CREATE"),
      }));
      const byName = (all: { schema: string | undefined }[]) =>
        new Map(all.map((each) => [each.schema, each]));
      return isDeepStrictEqual(byName(await readAccess(client, retired)), byName(expected));
    },
  };
}

async function readyTarget(stream: MoveStream, subject: Fingerprinted): Promise<void> {
  const { attempt, source, target } = stream;
  const objects = await readRecorded(target, stream.key);
  if (stream.kind === "rollback") {
    // Cleanup drops only what is on record, and DDL since the cutover may have added to the source's shards.
    return source.change(`${forgetObjectsSql(stream.key, "all")}; ${recordObjectsSql(stream.key, objects)}`);
  }
  await prepareReverseStream(stream, subject, {
    publish: async (name) => publish(target, name, await readShardTables(attempt, target, name)),
    describe: async (name) => withVersions(objects, await readShardTables(attempt, target, name)),
  });
}

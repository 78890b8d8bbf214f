import { isDeepStrictEqual } from "node:util";
import {
  forgetObjectsSql,
  recordAnnotationsSql,
  recordObjectsSql,
  recordWithheldSql,
  restoreWithheld,
  WITHHELD,
  type Withheld,
} from "@reshard/node";
import {
  type Fingerprinted,
  MEMBERS,
  matchAccessSql,
  NAMESPACES,
  onRelations,
  RELATIONS,
  readAccess,
  revokeSql,
  type SchemaAccess,
} from "@reshard/postgres";
import { type NodeLink, publish, readRecorded, type Stream, withVersions } from "@reshard/replication";
import { prepareReverseStream, type Retirement } from "@reshard/switchover";
import type { LayoutStream } from "../../layout.ts";
import { DUMPS, placeCopiesSql, readShardTables, type SchemasMove, waitOutDumps } from "./copies.ts";
import { buildTombstones } from "./tombstone.ts";

/** The commit point renames the shards' schemas away, and puts tombstones in their place. */
export async function readyCutover(
  move: SchemasMove,
  stream: LayoutStream,
  subject: Fingerprinted,
): Promise<Omit<Retirement, "confirm">> {
  const { source } = stream;
  // pg_dump locks the tables under the tombstones too, so those of an earlier attempt could not be dropped.
  await waitOutDumps(source);
  const [[found]] = await Promise.all([
    source.rows<Record<"lockables" | "sequences" | "unlocked", number[]>>(
      `select ${NAMESPACES} || array(select objid from (${MEMBERS}) m where classid <> 'pg_class'::regclass) as lockables,
              array(select oid from (${RELATIONS}) c where relkind = 'S') as sequences,
              array(select oid from (${RELATIONS}) c where relkind not in ('r', 'p', 'S') union all
                    select indexrelid from (${RELATIONS}) c join pg_index on indrelid = c.oid) as unlocked`,
      [subject.schemas],
    ),
    buildTombstones(move, source),
    readyTarget(move, stream, subject),
  ]);
  const retiredNames = new Map(move.shards.map(({ id, schema }) => [schema, move.names.retired(id)]));
  const retired = [...retiredNames.values()];
  let accessBeforeTry: SchemaAccess[] = [];
  return {
    // The pause locks the sequences.
    obstacles: onRelations(found?.sequences ?? []),
    // Creating a relation locks its schema until the transaction ends, and other DDL locks its object. The cutover
    // locks the tables, but not their indexes or the views.
    creators: `(locktype = 'object' and objid = any('{${found?.lockables}}')
      or ${onRelations(found?.unlocked ?? [])} and mode not in ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock')
      or ${DUMPS})`,
    sql: `${placeCopiesSql(move.id, "hidden")}; ${recordAnnotationsSql(move.id)}`,
    subject: { ...subject, schemas: retired },
    viewSchemas: subject.schemas,
    async beforeTry() {
      accessBeforeTry = await withholdCreate(move, stream);
      return async () => {
        await source.use((client) => restoreWithheld(client, move.attempt.move, null));
        await move.attempt.lease.ledger.remove({
          node: source.name,
          kind: "access",
          name: WITHHELD,
          detail: null,
        });
      };
    },
    // The schemas' own owners, grants and comments are in no fingerprint. Renaming them now holds their rows.
    async isUnchanged(client) {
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

async function readyTarget(move: SchemasMove, stream: LayoutStream, subject: Fingerprinted): Promise<void> {
  const { source, target, key } = stream;
  const objects = await readRecorded(target, key);
  if (stream.kind === "rollback") {
    // Cleanup drops only what is on record, and DDL since the cutover may have added to the source's shards.
    return source.change(`${forgetObjectsSql(key, "all")}; ${recordObjectsSql(key, objects)}`);
  }
  await prepareReverseStream(stream, subject, {
    publish: async (name) => publish(target, name, await readShardTables(move, target, name)),
    describe: async (name) => withVersions(objects, await readShardTables(move, target, name)),
  });
}

/**
 * No lock keeps a new table out of a schema, and one made at the commit point would stay behind. So for the moments of
 * a try, CREATE is revoked on the source. The target's schemas get the privileges as they were, which this returns.
 */
async function withholdCreate(
  { attempt, shards, schemas }: SchemasMove,
  { source, target }: Stream,
): Promise<SchemaAccess[]> {
  const read = (node: NodeLink) => node.use((client) => readAccess(client, schemas));
  const [wanted, current] = await Promise.all([read(source), read(target)]);
  const creators = (access: SchemaAccess) => access.grants.filter((grant) => grant.privilege === "CREATE");
  const withheld: Withheld = shards.map(({ id, schema }) => ({
    shard: id,
    grants: wanted.filter((access) => access.schema === schema).flatMap(creators),
  }));
  const match = current.map((access, i) => matchAccessSql(access, wanted[i] ?? access)).join("");
  // Only the node records the grants: it may give them back during an outage, and the owner revoke them after that.
  await Promise.all([attempt.record(source.name, { access: WITHHELD }), match && target.change(match)]);
  const revoke = wanted.map((access) =>
    revokeSql(
      access.schema,
      "create",
      creators(access).map((grant) => grant.grantee),
    ),
  );
  await source.change(
    `set local synchronous_commit = off; ${recordWithheldSql(attempt.move, withheld)} ${revoke.join("")}`,
  );
  return wanted;
}

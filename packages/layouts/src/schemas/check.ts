import type { SchemaShard } from "@reshard/node";
import {
  type Extension,
  findSchemas,
  IS_USER_SCHEMA,
  ident,
  MEMBERS,
  type Queryable,
  RELATIONS,
  readAccess,
  readDependencies,
  readTables,
  rows,
  TOMBSTONE_COMMENT,
  transaction,
} from "@reshard/postgres";
import { type Finding, finding } from "@reshard/shardmap";
import { checkPrivileges } from "../check/privileges.ts";
import { checkShape } from "../check/shape.ts";
import type { CheckContext, MoveSurvey } from "../layout.ts";
import { checkVacancy } from "./shards.ts";

export async function surveySchemas(
  { move, source, target }: CheckContext,
  shards: SchemaShard[],
): Promise<MoveSurvey> {
  const schemas = shards.map((shard) => shard.schema);
  const tables = await readTables(source, schemas);
  const { crossings, extensions } = await readDependencies(source, schemas);
  const present = new Set((await readAccess(source, schemas)).map(({ schema }) => schema));
  const findings = [
    ...schemas
      .filter((schema) => !present.has(schema))
      .map((schema) =>
        finding(
          "schema-missing",
          schema,
          `Schema ${ident(schema)} does not exist on node ${move.source.name}.`,
        ),
      ),
    ...checkShape(tables, crossings),
    ...(await checkHeldExtensions(source, schemas, extensions)),
    ...(await checkVacancy(target, move.target.name, move.keyspace, shards)),
    ...(await checkPrivileges(source, move.source.name, schemas)),
    ...(await checkSubscriptions(source, schemas)),
  ];
  // A tombstone or an empty schema may have a shard's name on the target.
  const vacateSql = async () =>
    (await findSchemas(target, schemas))
      .map(({ name }) => `alter schema ${ident(name)} rename to ${ident(`reshard_${crypto.randomUUID()}`)};`)
      .join("");
  return {
    schemas,
    tables,
    share: 1,
    findings,
    warnings: [],
    rehearse: (build) => transaction(target, async () => build(await vacateSql()), { end: "rollback" }),
  };
}

/** An extension leaves with its schema. Other schemas may call it by name, which leaves no trace in pg_depend. */
async function checkHeldExtensions(
  client: Queryable,
  schemas: string[],
  extensions: Extension[],
): Promise<Finding[]> {
  if (!extensions.some((extension) => schemas.includes(extension.schema))) return [];
  const found = await rows<{ name: string; other: string | null; hasRows: boolean }>(
    client,
    `select extname as name, extconfig is not null as "hasRows",
            (select min(nspname::text) from pg_namespace n
             where nspname <> all($1) and ${IS_USER_SCHEMA}
               and obj_description(n.oid, 'pg_namespace') is distinct from $2
               and exists (select from pg_class where relnamespace = n.oid and relkind = 'r')) as other
     from pg_extension where oid in (select objid from (${MEMBERS}) m where classid = 'pg_extension'::regclass)`,
    [schemas, TOMBSTONE_COMMENT],
  );
  return found
    .filter(({ other, hasRows }) => other !== null || hasRows)
    .map(({ name, other }) =>
      finding(
        "extension-in-shard",
        name,
        `Extension ${ident(name)} lives in a moving schema, and ${other === null ? "keeps rows in tables of its own" : `schema ${ident(other)} may be using it`}.`,
      ),
    );
}

/** A subscription's apply worker fires no statement triggers, so the fence could not stop its writes. */
async function checkSubscriptions(client: Queryable, schemas: string[]): Promise<Finding[]> {
  const found = await rows<{ object: string }>(
    client,
    `select distinct srrelid::regclass::text as object from pg_subscription_rel join (${RELATIONS}) c on c.oid = srrelid`,
    [schemas],
  );
  return found.map(({ object }) =>
    finding(
      "subscribed-table",
      object,
      `A subscription writes to table ${object}, and would go on writing to the old copy.`,
    ),
  );
}

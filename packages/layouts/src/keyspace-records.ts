import {
  forgetKeyspaceSql,
  hasRecords,
  type Membership,
  type NodeOwnership,
  withInstalled,
} from "@reshard/node";
import { literal, type Queryable, rows } from "@reshard/postgres";
import { type Finding, finding, hashes, ReshardError } from "@reshard/shardmap";

// What both layouts do with a node's records of its keyspaces.

/** Hides the rows that a node holds and does not own, where a keyspace asks for that. */
export const OWNS_POLICY = "reshard_owns";

/** The application's views, columns and the like that call reshard's functions, and would be dropped with them. */
const DEPENDENTS = `
  select distinct pg_describe_object(classid, objid, 0) as object from pg_depend
  where refclassid = 'pg_proc'::regclass and deptype = 'n'
    and refobjid in (select oid from pg_proc where pronamespace = 'reshard'::regnamespace and proname in
      ('enter', 'enter_home', 'owns', 'owns_shard', 'shard_of', ${Object.keys(hashes).map(literal)}))
    and (classid, objid) not in (select tableoid, oid from pg_policy where polname = ${literal(OWNS_POLICY)})
    and (pg_identify_object(classid, objid, 0)).schema is distinct from 'reshard'`;

export async function findDependents(client: Queryable): Promise<string[]> {
  return (await rows<{ object: string }>(client, DEPENDENTS)).map(({ object }) => object);
}

/** Deletes a keyspace's records, and the `reshard` schema too if nothing else needs it. */
export function forgetKeyspace(client: Queryable, keyspace: string): Promise<void> {
  return withInstalled(client, async () => {
    await client.query(forgetKeyspaceSql(keyspace));
    if ((await hasRecords(client)) || (await findDependents(client)).length > 0) return;
    await client.query("drop schema reshard cascade");
  });
}

/** The schemas among `names` that hold another keyspace's shared tables. */
export function checkSharedSchemas(
  node: string,
  memberships: Membership[],
  keyspace: string,
  names: string[],
): Finding[] {
  return memberships
    .filter((other) => other.keyspace.name !== keyspace)
    .flatMap((other) =>
      other.schemas
        .filter((name) => names.includes(name))
        .map((name) => schemaTaken(name, node, other.keyspace.name)),
    );
}

export const schemaTaken = (schema: string, node: string, keyspace: string): Finding =>
  finding(
    "schema-taken",
    schema,
    `Schema ${schema} on node ${node} belongs to keyspace ${keyspace}`,
    "A schema can be in only one keyspace. Use other schemas, or remove that keyspace first.",
  );

export const schemaInUse = (schema: string, node: string): Finding =>
  finding(
    "target-not-empty",
    schema,
    `Schema ${schema} on node ${node} is in use already.`,
    "reshard overwrites nothing. Choose other schemas or nodes, adopt what is there by leaving --from out, or drop it with its reshard_migrations().",
  );

/** `what` is a shard or its schema, and `row` the latest ownership row of it that was found. */
export const ownerMissing = (object: string, what: string, row: NodeOwnership | undefined): Finding =>
  finding(
    "owner-missing",
    object,
    `Node ${row?.node} says that ${what} belongs to node ${row?.owner}, and no node that was searched owns it.`,
    `Register node ${row?.owner} and include it in "nodes". If it was searched, a cutover to it is unfinished, and needs the control database that ran it.`,
  );

export function homeNotReady(keyspace: string, obstacle: string): ReshardError {
  const message = `The home of ${keyspace} cannot change yet: it waits for ${obstacle}`;
  return new ReshardError("home-not-ready", message);
}

/** How long the standbys of a former home get to receive the commit by which it gave the home up. */
export const HOME_STANDBY_TIMEOUT_MS = 2000;

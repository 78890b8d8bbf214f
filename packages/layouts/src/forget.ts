import { isInstalled, readMemberships, readOwnership, withInstalled } from "@reshard/node";
import { dropSchema, findSchemas, literal, one, type Queryable, rows } from "@reshard/postgres";
import { hashes, refuse } from "@reshard/shardmap";
import { removeFence } from "./rows/membership.ts";
import { OWNS_POLICY } from "./rows/policy.ts";

/** The application's views, columns and the like that call reshard's functions, and would be dropped with them. */
const DEPENDENTS = `
  select distinct pg_describe_object(classid, objid, 0) as object from pg_depend
  where refclassid = 'pg_proc'::regclass and deptype = 'n'
    and refobjid in (select oid from pg_proc where pronamespace = 'reshard'::regnamespace and proname in
      ('enter', 'enter_home', 'owns', 'owns_shard', 'shard_of', ${Object.keys(hashes).map(literal)}))
    and (classid, objid) not in (select tableoid, oid from pg_policy where polname = ${literal(OWNS_POLICY)})
    and (pg_identify_object(classid, objid, 0)).schema is distinct from 'reshard'`;

/** `reshard.owns` fails for a keyspace that the node does not have, and a policy that is dropped with it hides nothing. */
export async function confirmUnneeded(client: Queryable, keyspace: string): Promise<void> {
  const members = await readMemberships(client);
  if (members.length === 0 || members.some((member) => member.keyspace.name !== keyspace)) return;
  const found = await rows<{ object: string }>(client, DEPENDENTS);
  const hint = "Change or drop it, and send the request again.";
  refuse(
    found.map(({ object }) => ({
      code: "outside-dependent",
      object,
      message: `${object} calls reshard's functions.`,
      hint,
    })),
  );
}

export async function forgetKeyspace(client: Queryable, keyspace: string): Promise<void> {
  if (!(await isInstalled(client))) return;
  await confirmUnneeded(client, keyspace);
  await removeFence(client, keyspace);
  const known = (await readOwnership(client)).filter((row) => row.keyspace === keyspace);
  const schemas = await findSchemas(
    client,
    known.flatMap((row) => row.schema ?? []),
  );
  for (const schema of schemas) if (schema.tombstone) await dropSchema(client, schema.name);
  await withInstalled(client, async () => {
    for (const table of ["members", "ownership", "counts"])
      await client.query(`delete from reshard.${table} where keyspace = $1`, [keyspace]);
    const { used } = await one<{ used: boolean }>(
      client,
      `select exists (select from reshard.ownership) or exists (select from reshard.attempts)
              or exists (${DEPENDENTS}) as used`,
    );
    if (!used) await client.query("drop schema reshard cascade");
  });
}

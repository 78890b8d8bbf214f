import { one, type Queryable, RELATIONS, rows } from "@reshard/postgres";
import { type Finding, hashes } from "@reshard/shardmap";
import { checkPrivileges } from "../check/source.ts";
import { isTravelling, type Sharding } from "../rows/sharding.ts";

const PROBE = "a key that is longer than one block";

/** What keeps reshard from fencing a keyspace's tables on this server, with this role. */
export async function checkFitness(client: Queryable, node: string, sharding: Sharding): Promise<Finding[]> {
  const { keyspace, schemas, tables } = sharding;
  const server = await one<{ hash: string; bypasses: boolean; creates: boolean }>(
    client,
    `select hashtext($1::text collate "C") & 4294967295 as hash, rolsuper or rolbypassrls as bypasses,
            has_database_privilege(current_database(), 'create') as creates
     from pg_roles where rolname = current_user`,
    [PROBE],
  );
  const sequences = await rows<{ oid: number }>(
    client,
    `select oid from (${RELATIONS}) c where relkind = 'S'`,
    [schemas],
  );
  const travelling = tables.filter(isTravelling);
  const findings = await checkPrivileges(client, node, schemas, [...travelling, ...sequences]);
  const find = (code: string, fault: string, hint: string) =>
    findings.push({ code, object: node, message: `On node ${node}, ${fault}.`, hint });
  if (!server.creates) {
    find("missing-privilege", "the role may not create schemas", "GRANT CREATE ON DATABASE to the role.");
  }
  if (keyspace.layout.policy && !server.bypasses) {
    const hint = 'Give the role BYPASSRLS, or leave "policy" out.';
    find("row-security", "the policy would hide rows from reshard's own role", hint);
  }
  if (
    "hash" in keyspace.routing &&
    keyspace.routing.hash === "hashtext" &&
    Number(server.hash) !== hashes.hashtext(Buffer.from(PROBE))
  ) {
    const hint = 'Choose the hash "murmur3", which is the same on big-endian servers.';
    find("hash-differs", "hashtext gives other values than it does in the router", hint);
  }
  return findings;
}

import { onNode } from "@reshard/node";
import type { Queryable } from "@reshard/postgres";
import { one, RELATIONS, rows } from "@reshard/postgres";
import type { Finding } from "@reshard/shardmap";
import { hashes } from "@reshard/shardmap";
import { checkPrivileges } from "../../check/privileges.ts";
import { checkSharedSchemas, schemaTaken } from "../../keyspace-records.ts";
import { isTravelling } from "../tables/classes.ts";
import { checkSharding, compareTables } from "../tables/fit.ts";
import type { Sharding } from "../tables/sharding.ts";
import type { NodeTables } from "./node-tables.ts";

/** What keeps the layout from working on the nodes, whatever rows they hold. Each is compared with the home. */
export async function checkDefinitions(nodes: NodeTables[], home: NodeTables): Promise<Finding[]> {
  const isHomeFit = home.sharding.findings.length + home.sharding.absent.length === 0;
  const findings: Finding[] = [];
  for (const each of nodes) {
    const { node, sharding } = each;
    const unfit = [
      ...sharding.absent.map((name) => unknownTable(name, node.name)),
      ...checkSharding(sharding),
    ];
    findings.push(...unfit, ...checkNeighbours(each));
    await onNode(node, async (client) => {
      findings.push(...(await checkServer(client, node.name, sharding)));
      if (each === home || unfit.length > 0 || !isHomeFit) return;
      const compare = (model: Queryable) =>
        compareTables({ client: model, sharding: home.sharding }, { client, sharding }, node.name);
      findings.push(...(await onNode(home.node, compare)));
    });
  }
  // A fault in the layout itself is found on every node.
  return [...new Map(findings.map((finding) => [finding.message, finding])).values()];
}

const unknownTable = (name: string, node: string): Finding => ({
  code: "unknown-table",
  object: name,
  message: `Node ${node} has no table ${name}.`,
  hint: 'Write each name as schema.table, and list in "nodes" only those that hold the tables now.',
});

/** The layout's schemas that belong to other keyspaces. */
export function checkNeighbours({
  node,
  sharding: { keyspace, schemas },
  ownership,
  memberships,
}: NodeTables): Finding[] {
  return [
    ...checkSharedSchemas(node.name, memberships, keyspace.name, schemas),
    ...ownership.flatMap(({ schema, keyspace: other }) =>
      schema !== null && schemas.includes(schema) ? schemaTaken(schema, node.name, other) : [],
    ),
  ];
}

const PROBE = "a key that is longer than one block";

/** What keeps reshard from fencing a keyspace's tables on this server, with this role. */
async function checkServer(client: Queryable, node: string, sharding: Sharding): Promise<Finding[]> {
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

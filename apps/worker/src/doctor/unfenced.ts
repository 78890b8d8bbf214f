import { checkUnfencedTables, readSharding } from "@reshard/layouts";
import { cannotConnect, onNode } from "@reshard/node";
import { messageOf, sqlState, transaction } from "@reshard/postgres";
import type { Finding } from "@reshard/shardmap";
import type { Picture, Site } from "./picture.ts";
import type { Problem } from "./problem.ts";

const SCAN_TIMEOUT_MS = 3000;
const QUERY_CANCELED = "57014";

/** Rows of other nodes' shards in tables that are not fenced yet. A move reports those of its own shards. */
export async function checkUnfenced({ sites }: Picture): Promise<Problem[]> {
  return (await Promise.all(sites.map(checkNode))).flat();
}

async function checkNode({ node, memberships }: Site): Promise<Problem[]> {
  const problems: Problem[] = [];
  for (const { keyspace } of memberships.filter(({ founder }) => !founder)) {
    const findings = await onNode(
      node,
      (client) =>
        transaction(
          client,
          async () => checkUnfencedTables(client, node.name, await readSharding(client, keyspace)),
          {
            begin: `begin read only; set local statement_timeout = ${SCAN_TIMEOUT_MS}`,
          },
        ).catch((error): Finding[] => {
          const why = sqlState(error) === QUERY_CANCELED ? "in time" : `(${messageOf(error)})`;
          return [
            {
              code: "unfenced-rows",
              object: node.name,
              message: `On node ${node.name}, the tables of ${keyspace.name} could not be searched ${why} for rows that came past the fence.`,
              hint: "Run `reshard keyspace update`, which searches and fences them.",
            },
          ];
        }),
      // The next picture reports a node that has stopped answering.
    ).catch((error) => (cannotConnect(error) ? [] : Promise.reject(error)));
    if (findings.length > 0) problems.push({ findings, keyspace: keyspace.name });
  }
  return problems;
}

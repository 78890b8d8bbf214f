import {
  dropSchema,
  findSchemas,
  literal,
  lockBriefly,
  type NodeAddress,
  type Queryable,
  RELATIONS,
  rows,
  sqlState,
  transaction,
  withClient,
} from "@reshard/postgres";
import { isInstalled } from "../schema/format.ts";
import { raiseAttempt } from "../stores/attempts.ts";
import { type Ownership, recordOwner } from "../stores/ownership.ts";
import { removeFeed } from "./streams.ts";

const SUPERSEDED = "RS002";

/** Shuts out every worker of an earlier attempt. A node that has seen a later one has done so already. */
export async function shutOut(client: Queryable, id: string, attempt: number): Promise<void> {
  if (!(await isInstalled(client))) return;
  await raiseAttempt(client, { id, attempt }).catch((error) => {
    if (sqlState(error) !== SUPERSEDED) throw error;
  });
}

/** Removes what holds no data of a move that has neither a copy nor a fence on the node. */
export async function sweep(node: NodeAddress, id: string, schemas: string[]): Promise<void> {
  await withClient(node, async (client) => {
    for (const { name, holdsObjects, tombstone } of await findSchemas(client, schemas)) {
      if (tombstone || !holdsObjects) await dropSchema(client, name);
    }
  });
  await removeFeed(node, id);
}

/** Makes a node refuse writes to a shard that another owns at a later epoch. Its data stays. */
export async function depose(
  client: Queryable,
  stale: Ownership,
  owner: string,
  epoch: number,
): Promise<void> {
  const { keyspace, shard, schema } = stale;
  // Outside a move, a shard's schema has no triggers. They come first, so a run that is cut short is repeated.
  const tables = await rows<{ oid: number; name: string }>(
    client,
    `select oid, oid::regclass::text as name from (${RELATIONS}) c where relkind in ('r', 'p')`,
    [schema === null ? [] : [schema]],
  );
  for (const table of tables) {
    await lockBriefly(
      client,
      table,
      `create or replace trigger reshard_deposed before insert or update or delete or truncate on ${table.name}
         for each statement execute function reshard.fence(${[keyspace, shard, 0].map(literal)});
       alter table only ${table.name} enable always trigger reshard_deposed`,
    );
  }
  await transaction(client, async () => {
    await recordOwner(client, keyspace, [{ id: shard, epoch }], { owner, owned: false });
    await client.query("update reshard.members set has_strays = true where keyspace = $1", [keyspace]);
    // It may hold writes that the owner lacks, so no move's cleanup may take it for its copy.
    await client.query(
      `with forgotten as (delete from reshard.copies where keyspace = $1 and shard = $2 returning move)
       delete from reshard.streams where move in (select move from forgotten)`,
      [keyspace, shard],
    );
  });
}

import {
  checkSharding,
  fromItem,
  holdsRows,
  isRoot,
  isSharded,
  labelOf,
  readSharding,
  referenceTables,
  type Sharding,
  sumRows,
} from "@reshard/layouts";
import { onNode, type RowsKeyspace, readMemberships } from "@reshard/node";
import {
  BECOME_MOVER,
  type Migration,
  type NodeAddress,
  type Queryable,
  readRecords,
  readTables,
} from "@reshard/postgres";
import { ReshardError, refuse } from "@reshard/shardmap";
import { mustSplit } from "../rows/references.ts";
import { findLayoutSchemas } from "../rows/schemas.ts";
import { isOfFiles, type Lot, occupied } from "./lot.ts";

/** A lot for each node. Refuses if any has other tables in the layout's schemas. */
export function rowsLots(
  keyspace: RowsKeyspace,
  nodes: NodeAddress[],
  home: NodeAddress,
  migrations: Migration[],
  tried: Migration[],
) {
  const schemas = (client: Queryable) => findLayoutSchemas(client, keyspace.layout);
  const survey = async (client: Queryable, node: NodeAddress) => {
    const names = await schemas(client);
    const records = await readRecords(client, names);
    const [record] = records.values();
    const others = (await readMemberships(client)).filter((member) => member.keyspace.name !== keyspace.name);
    const filled = isOfFiles(record, tried)
      ? []
      : [...records.keys(), ...(await readTables(client, names)).map(({ schema }) => schema)];
    const used = new Set([...others.flatMap((other) => other.schemas), ...filled]);
    refuse(names.filter((name) => used.has(name)).map((name) => occupied(name, node.name)));
    return record ?? [];
  };
  const lots = nodes.map(
    async (node): Promise<Lot> => ({
      keyspace: keyspace.name,
      name: node.name,
      node,
      schemas,
      record: await onNode(node, (client) => survey(client, node)),
      async enter() {},
      async watch(client, migration, run, isLast) {
        await run();
        const sharding = await readSharding(client, keyspace);
        // Registration would refuse these too, but only when the tables have been made.
        if (nodes.length > 1) await confirmNoShardRows(client, sharding);
        if (migration !== migrations.at(-1) || !isLast) return;
        confirmFit(sharding);
        if (node !== home) await yieldToHome(client, sharding, home);
      },
    }),
  );
  return Promise.all(lots);
}

function confirmFit(sharding: Sharding): void {
  refuse(checkSharding(sharding));
  const [absent] = sharding.absent;
  if (absent === undefined) return;
  const hint = "Make it in the file, or take it out of the layout. Write each name as schema.table.";
  throw new ReshardError("unknown-table", `it does not make table ${absent}.`, hint);
}

async function confirmNoShardRows(client: Queryable, { tables }: Sharding): Promise<void> {
  for (const table of tables.filter(isRoot).filter(isSharded)) {
    if (!(await holdsRows(client, table))) continue;
    const hint = "Insert them afterward through the router, which finds each row's node.";
    throw mustSplit(`it would put the same rows of ${labelOf(table)} on every node.`, hint);
  }
}

/** Rows with a time or a random id come out differently on each node. Then those of the home are streamed instead. */
async function yieldToHome(client: Queryable, sharding: Sharding, home: NodeAddress): Promise<void> {
  for (const table of referenceTables(sharding).filter(isRoot)) {
    if ((await sumRows(client, table)) === (await onNode(home, (there) => sumRows(there, table)))) continue;
    await client.query(`${BECOME_MOVER}; delete from ${fromItem(table)}; reset session_replication_role`);
  }
}

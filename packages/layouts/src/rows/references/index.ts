import { atLength, type RowsKeyspace, readMembership } from "@reshard/node";
import { refuse } from "@reshard/shardmap";
import type { ReferenceTables } from "../../layout.ts";
import { armTables } from "../fence/membership.ts";
import { checkDefinitions } from "../registration/check.ts";
import { readNodeTables } from "../registration/node-tables.ts";
import { readSharding, referenceTables } from "../tables/sharding.ts";
import { Home } from "./change-home.ts";
import { adoptHome, checkHomeRecord, refuseAtHomeSql } from "./home.ts";
import { referenceStream } from "./stream.ts";

export function rowsReferences(keyspace: RowsKeyspace): ReferenceTables {
  return {
    stream: (attempt) => referenceStream(keyspace, attempt),
    refuseAtHomeSql: (node) => refuseAtHomeSql(keyspace.name, node),
    checkHome: async (client, node) =>
      checkHomeRecord(keyspace, node, await readMembership(client, keyspace.name)),

    async changeHome({ source, target, ...change }, run) {
      const [ours, theirs] = await readNodeTables([source, target], keyspace);
      if (!ours || !theirs) throw new Error("A node is missing from the reading");
      refuse(await checkDefinitions([ours, theirs], ours));
      return atLength(source, (onSource) =>
        atLength(target, async (onTarget) => {
          using home = await Home.open({
            ...change,
            source: { address: source, client: onSource, sharding: ours.sharding },
            target: { address: target, client: onTarget, sharding: theirs.sharding },
          });
          return await run(home);
        }),
      );
    },

    adoptHome: (client, node, homeEpoch = 0) => adoptHome(client, { ...keyspace, homeEpoch }, node),

    // Dropping the disabled triggers blocks readers too, so it is done table by table.
    async tidyHome(client, node) {
      const sharding = await readSharding(client, keyspace);
      await armTables(client, sharding, node, referenceTables(sharding));
    },
  };
}

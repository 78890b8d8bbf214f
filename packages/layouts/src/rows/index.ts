import { type RowsKeyspace, readMembership } from "@reshard/node";
import { nothingToClaim } from "../keyspace-records.ts";
import type { Layout } from "../layout.ts";
import { rowsChecks } from "./check.ts";
import { checkUnfencedTables } from "./fence/unfenced.ts";
import { rowsMigrations } from "./migrations/index.ts";
import { rowsMove } from "./move/index.ts";
import { rowsReferences } from "./references/index.ts";
import { rowsRegistration } from "./registration/index.ts";
import { rowsRules } from "./rules/index.ts";
import { probeRows } from "./stats.ts";
import { readSharding } from "./tables/sharding.ts";

/** A shard is the rows of shared tables whose key routes to it. The fence is there from registration on. */
export function rowsLayout(keyspace: RowsKeyspace): Layout {
  return {
    registration: rowsRegistration(keyspace),
    checks: rowsChecks(keyspace),
    move: (attempt) => rowsMove(keyspace, attempt),
    references: rowsReferences(keyspace),
    migrations: rowsMigrations(keyspace),
    stats: { probe: (client, node, shards) => probeRows(client, node, keyspace, shards) },
    rules: rowsRules(keyspace),
    recovery: {
      // The ownership rows alone decide what the fence lets through.
      async claim(client, { node }) {
        if ((await readMembership(client, keyspace.name))?.firstMove !== null)
          throw nothingToClaim(node, `lacks the tables of keyspace ${keyspace.name}`);
      },
      findUnfencedRows: async (client, node) =>
        checkUnfencedTables(client, node, await readSharding(client, keyspace)),
    },
  };
}

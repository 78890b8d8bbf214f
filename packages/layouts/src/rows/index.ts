import { type RowsKeyspace, readMembership } from "@reshard/node";
import { ReshardError } from "@reshard/shardmap";
import type { Layout } from "../layout.ts";
import { surveyRows } from "./check.ts";
import { confirmRemovable, removeKeyspace } from "./fence/membership.ts";
import { checkUnfencedTables } from "./fence/unfenced.ts";
import { rowsMigrations } from "./migrations/index.ts";
import { rowsMove } from "./move/index.ts";
import { rowsReferences } from "./references/index.ts";
import { planChange, planRegistration } from "./registration/index.ts";
import { rowsRules } from "./rules/index.ts";
import { probeRows } from "./stats.ts";
import { readSharding } from "./tables/sharding.ts";

/** A shard is the rows of shared tables whose key routes to it. The fence is there from registration on. */
export function rowsLayout(keyspace: RowsKeyspace): Layout {
  return {
    registration: {
      plan: (request) => planRegistration(keyspace, request),
      planChange: (wanted, fleet) => planChange(keyspace, wanted, fleet),
      confirmRemovable: (client) => confirmRemovable(client, keyspace.name),
      remove: (client) => removeKeyspace(client, keyspace.name),
    },
    checks: {
      schemasToBuild: () => null,
      survey: (check) => surveyRows(check, keyspace),
      seenBySubscribers: "cleanup as deletes, and until then the new owner's writes",
    },
    move: (attempt) => rowsMove(keyspace, attempt),
    references: rowsReferences(keyspace),
    migrations: rowsMigrations(keyspace),
    probe: (client, node, shards) => probeRows(client, node, keyspace, shards),
    rules: rowsRules(keyspace),
    recovery: {
      // The ownership rows alone decide what the fence lets through.
      async claim(client, { node }) {
        if ((await readMembership(client, keyspace.name))?.firstMove !== null)
          throw new ReshardError(
            "nothing-to-claim",
            `Node ${node} lacks the tables of keyspace ${keyspace.name}.`,
          );
      },
      findUnfencedRows: async (client, node) =>
        checkUnfencedTables(client, node, await readSharding(client, keyspace)),
    },
  };
}

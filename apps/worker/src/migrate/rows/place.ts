import type { Control } from "@reshard/control";
import {
  holdsRows,
  isRoot,
  isTravelling,
  labelOf,
  readSequenceStates,
  readSharding,
  referenceTables,
  type Sharding,
} from "@reshard/layouts";
import type { Place, RowsKeyspace } from "@reshard/node";
import { type Migration, type Queryable, rows } from "@reshard/postgres";
import type { RowsLayout } from "@reshard/shardmap";
import { findCopies, standsInTheWay } from "../node/copies.ts";
import type { Target } from "../survey.ts";
import { evictCopies } from "./evict.ts";
import { readFitting } from "./fit.ts";
import { atHomeOnly, dropStaleRows, isIdle, mustSplit, writesAny } from "./references.ts";
import { findLayoutSchemas } from "./schemas.ts";

export interface Fleet {
  keyspace: RowsKeyspace;
  wanted: RowsLayout | undefined;
  /** More than one node has the tables. */
  isSpread: boolean;
}

/** A node's shared tables. Copies stay unless their rows make the migration fail. */
export function rowsPlace(
  control: Control,
  { keyspace, wanted, isSpread }: Fleet,
  { name, node }: Target,
): Place {
  const isHome = name === keyspace.layout.home;
  let holdsCopies = false;
  let evict = false;
  return {
    keyspace: keyspace.name,
    name,
    node,
    schemas: (client) => findLayoutSchemas(client, keyspace.layout),
    async enter(client) {
      // Should the hold lapse, the gates still keep a cutover off until this transaction ends.
      await client.query(
        `select pg_advisory_xact_lock_shared(reshard.gate_class(), gate)
         from (select distinct gate from reshard.copies where keyspace = $1) gates`,
        [keyspace.name],
      );
    },
    async watch(client, migration, run) {
      const before = await readSharding(client, keyspace);
      const sequences = (await readSequenceStates(client, before)).map(({ oid }) => oid);
      const idle = !isHome && (await isIdle(client, keyspace.name));
      holdsCopies = idle || (await findCopies(client, keyspace.name)).length > 0;
      if (evict)
        await (idle ? dropStaleRows(client, before) : evictCopies(control, client, name, keyspace.name));
      const references = isSpread ? referenceTables(before) : [];
      await run(references.length > 0 ? atHomeOnly(client, before, isHome) : undefined);
      const after = await readFitting(client, keyspace, wanted);
      if (!isSpread) return;
      confirmReferencesFlow(migration, before, after);
      await confirmUnused(client, before, sequences, after);
    },
    reconsider(state) {
      if (evict || !holdsCopies || !standsInTheWay(state)) return false;
      evict = true;
      return true;
    },
  };
}

/** The stream of reference tables stops while their columns differ between nodes, so the others would wait for ever. */
function confirmReferencesFlow(migration: Migration, before: Sharding, after: Sharding): void {
  const shapeOf = (sharding: Sharding) => {
    const known = new Set(referenceTables(before).map(({ oid }) => oid));
    const tables = sharding.tables.filter(({ oid }) => known.has(oid));
    return JSON.stringify(tables.map((table) => [labelOf(table), table.stamp, table.key]).sort());
  };
  if (writesAny(migration, referenceTables(before)) && shapeOf(before) !== shapeOf(after)) {
    throw mustSplit(
      "it both alters reference tables and writes to them.",
      "Put the two in separate files, so that the rows can reach the other nodes in between.",
    );
  }
}

/** Until every node has it, a new table has no fence, and a new sequence gives the same values everywhere. */
async function confirmUnused(client: Queryable, before: Sharding, sequences: number[], after: Sharding) {
  const hint =
    "Make it in this file and fill it in the next, when it is fenced and each node has its own values.";
  const known = new Set([...before.tables.map(({ oid }) => oid), ...sequences]);
  for (const table of after.tables.filter(isRoot)) {
    if (!known.has(table.oid) && isTravelling(table) && (await holdsRows(client, table)))
      throw mustSplit(`it both makes table ${labelOf(table)} and fills it.`, hint);
  }
  for (const { oid, name, shared } of await readSequenceStates(client, after)) {
    if (!known.has(oid) && shared && (await rows(client, `select from ${name} where is_called`)).length > 0)
      throw mustSplit(`it both makes sequence ${name} and draws from it.`, hint);
  }
}

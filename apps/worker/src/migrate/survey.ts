import type { Control } from "@reshard/control";
import { cannotConnect, onNode, readMembership, readOwnership } from "@reshard/node";
import type { NodeAddress } from "@reshard/postgres";
import { type Entry, readRecord, readRecords } from "@reshard/postgres";
import {
  ReshardError,
  type RowsLayout,
  type SchemasLayout,
  type ShardMap,
  schemaOf,
} from "@reshard/shardmap";
import { findCopies } from "./node/copies.ts";
import { findLayoutSchemas } from "./rows/schemas.ts";

/** A shard's schema on its owner, or a node that has a keyspace's shared tables, with what it has had. */
export interface Target {
  name: string;
  node: NodeAddress;
  /** Null in the rows layout. */
  shard: number | null;
  schemas: string[];
  record: Entry[];
  holdsCopies: boolean;
}

export function survey(control: Control, map: ShardMap): Promise<Target[]> {
  const { layout } = map;
  return layout.kind === "rows" ? surveyRows(control, map, layout) : surveySchemas(control, map, layout);
}

export const notOwner = (node: string, schema: string) =>
  new ReshardError(
    "ownership-mismatch",
    `Node ${node} does not own schema ${schema}, though the map says so.`,
    "Try again, as a cutover may have been under way. If this lasts, run reshard doctor.",
  );

async function surveySchemas(control: Control, map: ShardMap, layout: SchemasLayout): Promise<Target[]> {
  const surveys = [...Map.groupBy(map.shards, ({ node }) => node)].map(async ([name, shards]) => {
    const node = await control.nodeAddress(name);
    return onNode(node, async (client) => {
      const records = await readRecords(
        client,
        shards.map(({ id }) => schemaOf(layout, id)),
      );
      const owned = new Set((await readOwnership(client)).flatMap((row) => (row.owned && row.schema) || []));
      return shards.map(({ id }) => {
        const schema = schemaOf(layout, id);
        if (!owned.has(schema)) throw notOwner(name, schema);
        const record = records.get(schema) ?? [];
        return { name: schema, node, shard: id, schemas: [schema], record, holdsCopies: false };
      });
    });
  });
  return (await Promise.all(surveys)).flat().sort((a, b) => a.shard - b.shard);
}

/** A node whose tables a move is still making gets the migrations from that move, record included. */
async function surveyRows(
  control: Control,
  { keyspace, shards }: ShardMap,
  layout: RowsLayout,
): Promise<Target[]> {
  const moves = await control.moves.unfinished(keyspace);
  const owners = new Set([layout.home, ...shards.map(({ node }) => node)]);
  const needed = new Set([...owners, ...moves.flatMap(({ from, to }) => [from, to])]);
  const surveys = (await control.nodes.addresses()).map((node) =>
    onNode(node, async (client): Promise<Target[]> => {
      const member = await readMembership(client, keyspace);
      if (!member || (member.founder && member.makesTables)) {
        if (!owners.has(node.name)) return [];
        const message = `Node ${node.name} has no finished record of keyspace ${keyspace}.`;
        throw new ReshardError("ownership-mismatch", message, "Run reshard doctor.");
      }
      const schemas = await findLayoutSchemas(client, layout);
      const [record, copies] = [await readRecord(client, schemas), await findCopies(client, keyspace)];
      return [{ name: node.name, node, shard: null, schemas, record, holdsCopies: copies.length > 0 }];
    }).catch((error) => (cannotConnect(error) && !needed.has(node.name) ? [] : Promise.reject(error))),
  );
  return (await Promise.all(surveys)).flat();
}

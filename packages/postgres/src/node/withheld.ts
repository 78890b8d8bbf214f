import { grantSql, type SchemaGrant } from "../catalog/access.ts";
import type { MoveIdentity } from "../names.ts";
import { type Queryable, rows } from "../sql.ts";
import { checkAttempt } from "./attempt.ts";

/** The grants that a cutover takes from the shards' schemas for the moments of a try. */
export type Withheld = { shard: number; grants: SchemaGrant[] }[];

/** Grants them again, under whatever names the move's copies have on this node by now. */
export async function restoreWithheld(
  client: Queryable,
  move: MoveIdentity,
  withheld: Withheld,
): Promise<void> {
  const sql = "select shard, schema_name as schema from reshard.copies where move = $1";
  const copies = await rows<{ shard: number; schema: string }>(client, sql, [move.id]);
  const byShard = new Map(withheld.map(({ shard, grants }) => [shard, grants]));
  const grants = copies.map(({ shard, schema }) => grantSql(schema, byShard.get(shard) ?? []));
  await client.query(`${checkAttempt(move)}; ${grants.join("")}`);
}

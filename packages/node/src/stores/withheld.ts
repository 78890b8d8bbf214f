import type { SchemaGrant } from "@reshard/postgres";
import { literal, type Queryable } from "@reshard/postgres";
import type { MoveIdentity } from "../names.ts";
import { checkAttempt } from "./attempts.ts";

/** The grants that a cutover takes from the shards' schemas for the moments of a try. */
export type Withheld = { shard: number; grants: SchemaGrant[] }[];

/** The name of their entry in the ledger. */
export const WITHHELD = "CREATE on the shards' schemas";

/** For the transaction that revokes them. */
export function recordWithheldSql(move: MoveIdentity, withheld: Withheld): string {
  const grants = withheld.flatMap(({ shard, grants }) => grants.map((grant) => ({ shard, ...grant })));
  return `insert into reshard.withheld select ${literal(move.id)}, ${move.attempt}, shard, grantee, grantable
    from jsonb_to_recordset(${literal(JSON.stringify(grants))}) g(shard integer, grantee text, grantable boolean);`;
}

/** Grants again what the node has on record. A try made before node format 4 has its record in the ledger instead. */
export async function restoreWithheld(
  client: Queryable,
  move: MoveIdentity,
  inLedger: Withheld | null,
): Promise<void> {
  await client.query(`${checkAttempt(move)}; ${inLedger ? recordWithheldSql(move, inLedger) : ""}
    select reshard.restore_withheld(${literal(move.id)})`);
}

// What moves have changed of the application's objects and must undo, with the table that records each: replica
// identities (`identities`), undropped fence triggers (`disarmed`), sequences' ranges (`blocks`) and grants (`withheld`).
import { literal, type Queryable, rows, type SchemaGrant, tableKey } from "@reshard/postgres";
import type { MoveIdentity } from "../names.ts";
import { checkAttempt } from "./attempts.ts";

/** The tables that were given REPLICA IDENTITY FULL for a publication, and are now in none. */
export function findWidened(client: Queryable): Promise<{ oid: number; name: string }[]> {
  return rows(
    client,
    `select c.oid, c.oid::regclass::text as name
     from reshard.identities join pg_class c on c.oid = to_regclass(format('%I.%I', schema_name, table_name))
     where not reshard.needs_identity(c.oid)`,
  );
}

export const FORGET_DROPPED_IDENTITIES =
  "delete from reshard.identities where to_regclass(format('%I.%I', schema_name, table_name)) is null";

/** By table key, the statement that records on another node what the table's replica identity was before it was widened. */
export async function readIdentityRecords(client: Queryable): Promise<Map<string, string>> {
  const found = await rows<{ schema: string; name: string; earlier: string }>(
    client,
    "select schema_name as schema, table_name as name, earlier from reshard.identities",
  );
  const recordSql = ({ schema, name, earlier }: (typeof found)[number]) =>
    `insert into reshard.identities values (${[schema, name, earlier].map(literal)}) on conflict do nothing;`;
  return new Map(found.map((row) => [tableKey(row), recordSql(row)]));
}

/** The fence triggers that cancelled moves could not drop, and that do nothing any more. */
export function findDisarmed(
  client: Queryable,
): Promise<{ oid: number; name: string; fenceArguments: Buffer }[]> {
  return rows(
    client,
    `select tgrelid as oid, tgname as name, tgargs as "fenceArguments"
     from reshard.disarmed join pg_trigger on tgname = trigger_name`,
  );
}

export const recordDisarmedSql = (trigger: string): string =>
  `insert into reshard.disarmed values (${literal(trigger)}) on conflict do nothing`;

export const FORGET_DROPPED_TRIGGERS =
  "delete from reshard.disarmed where not exists (select from pg_trigger where tgname = trigger_name)";

/** A block of a sequence's values that a move's source has set aside for its target, as statements. */
interface GivenBlock {
  /** Run on the target. */
  take: string;
  /** Run on the source after a cancel. Null if other moves may come to rely on the block. */
  giveBack: string | null;
}

export function readGivenBlocks(client: Queryable, move: string) {
  const sql = "select sequence, to_regclass(sequence)::oid as oid, block from reshard.blocks where move = $1";
  return rows<{ sequence: string; oid: number | null; block: GivenBlock }>(client, sql, [move]);
}

export const recordGivenBlockSql = (move: string, sequence: string, block: GivenBlock): string =>
  `insert into reshard.blocks values (${[move, sequence, JSON.stringify(block)].map(literal)});`;

/** The grants that a cutover takes from the shards' schemas for the length of each try, so that no object is created in it. */
export type Withheld = { shard: number; grants: SchemaGrant[] }[];

/** The name of the withheld grants' entry in the ledger. */
export const WITHHELD = "CREATE on the shards' schemas";

/** Records the grants, in the transaction that revokes them. */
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

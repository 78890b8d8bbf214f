import type { LedgerEntry } from "@reshard/contract";
import { recordWithheldSql, restoreWithheld, WITHHELD, type Withheld } from "@reshard/node";
import { matchAccessSql, readAccess, revokeSql, type SchemaAccess } from "@reshard/postgres";
import type { NodeLink } from "@reshard/replication";
import type { Attempt } from "../../attempt.ts";
import type { MoveStream } from "../../stream.ts";
import { schemasOf, shardsOf } from "./shards.ts";

/**
 * No lock keeps a new table out of a schema, and one made at the commit point would stay behind. So for
 * the moments of a try nobody may create there. The target's schemas get the grants as they were.
 */
export async function withholdCreate(stream: MoveStream): Promise<LedgerEntry> {
  const read = (node: NodeLink) => node.use((client) => readAccess(client, schemasOf(stream.attempt)));
  const [wanted, current] = await Promise.all([read(stream.source), read(stream.target)]);
  const creators = (access: SchemaAccess) => access.grants.filter((grant) => grant.privilege === "CREATE");
  const withheld: Withheld = shardsOf(stream.attempt).map(({ id, schema }) => ({
    shard: id,
    grants: wanted.filter((access) => access.schema === schema).flatMap(creators),
  }));
  // The grants are not in it: the node may give them back during an outage, and the owner revoke them after that.
  const entry: LedgerEntry = { node: stream.source.name, kind: "access", name: WITHHELD, detail: null };
  const match = current.map((access, i) => matchAccessSql(access, wanted[i] ?? access)).join("");
  await Promise.all([stream.lease.ledger.add([entry]), match && stream.target.change(match)]);
  const revoke = wanted.map((access) =>
    revokeSql(
      access.schema,
      "create",
      creators(access).map((grant) => grant.grantee),
    ),
  );
  await stream.source.change(
    `set local synchronous_commit = off; ${recordWithheldSql(stream.move, withheld)} ${revoke.join("")}`,
  );
  return entry;
}

export async function restoreCreate(attempt: Attempt, node: NodeLink, entry: LedgerEntry): Promise<void> {
  await node.use((client) => restoreWithheld(client, attempt.move, entry.detail as Withheld | null));
  await attempt.lease.ledger.remove(entry);
}

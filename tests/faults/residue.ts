import { type Bank, leftovers } from "@reshard/testkit";
import { MOVING_SHARDS } from "./rig.ts";

const RECORDS = ["attempts", "copies", "streams", "objects", "chunks", "proofs"];

/** Who may do what in each moving shard's schema, on the shard's owner. */
export async function readGrants({ fleet, shards, map }: Bank): Promise<string[]> {
  const places = (await map()).shards.filter(({ id }) => MOVING_SHARDS.includes(id));
  const lists = places.map(({ id, node }) =>
    fleet.node(node).query(
      `select format('shard %s: %s for %s', $2::int, privilege_type, grantee::regrole) as text
       from pg_namespace, aclexplode(coalesce(nspacl, acldefault('n', nspowner)))
       where oid = $1::regnamespace order by 1`,
      [shards[id]?.schema, id],
    ),
  );
  return (await Promise.all(lists)).flat().map(({ text }) => text);
}

/** All that differs from a fleet in which no move is under way. */
export async function findResidue(bank: Bank, grants: string[]): Promise<string[]> {
  const found: string[] = [];
  for (const node of bank.fleet.nodes) {
    const rows = await node.query(
      RECORDS.map((table) => `select 'a row of reshard.${table}' as text from reshard.${table}`).join(
        " union ",
      ),
    );
    const things = [...(await leftovers(node)), ...rows.map(({ text }) => text)];
    found.push(...things.map((thing) => `${thing} on ${node.name}`));
  }
  const changed = new Set(await readGrants(bank)).symmetricDifference(new Set(grants));
  return [...found, ...[...changed].map((grant) => `a changed grant in ${grant}`)];
}

import { type Bank, leftovers } from "@reshard/testkit";
import { MOVING_SHARDS } from "./sizes.ts";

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

const PERMANENT_FENCE = /^trigger reshard_(insert|update|delete|truncate|reference) /;
const FEEDS = "select id from reshard_control.moves where kind = 'reference' and finished_at is null";

/** In shared tables: rows of shards that a node does not own, and reference rows that are not their home's. */
async function findStrayRows({ fleet, shards, map }: Bank): Promise<string[]> {
  const places = (await map()).shards;
  const [{ rate }] = await fleet.node("pg1").query("select rate from bank.currencies where code = 'EUR'");
  const found = fleet.nodes.map(async (node) => {
    const owned = places
      .filter((place) => place.node === node.name)
      .flatMap(({ id }) => shards[id]?.key ?? []);
    if ((await node.query("select from pg_namespace where nspname = 'bank'")).length === 0) return [];
    const rows = await node.query(
      `select 'an account' as text from bank.accounts where tenant <> all($1)
       union select 'an append' from bank.appends where tenant <> all($1)
       union select 'a transfer' from bank.transfers where not exists (select from bank.accounts a where a.id = payer)
       union select 'an old rate' from bank.currencies where code = 'EUR' and rate <> $2 and cardinality($1::text[]) > 0`,
      [owned, rate],
    );
    return rows.map(({ text }) => `${text} on ${node.name}`);
  });
  return (await Promise.all(found)).flat();
}

/** All that differs from a fleet in which no move is under way. */
export async function findResidue(bank: Bank, grants: string[]): Promise<string[]> {
  const found = bank.layout === "rows" ? await findStrayRows(bank) : [];
  const feeds: string[] = (await bank.fleet.control.query(FEEDS)).map(({ id }) => id);
  const stays = (thing: string) =>
    PERMANENT_FENCE.test(thing) || feeds.some((id) => thing.includes(id.slice(-12)));
  for (const node of bank.fleet.nodes) {
    const rows = await node.query(
      RECORDS.map(
        (table) => `select 'a row of reshard.${table} for ' || move as text from reshard.${table}`,
      ).join(" union "),
    );
    const things = [...(await leftovers(node)), ...rows.map(({ text }) => text)].filter(
      (thing) => !stays(thing),
    );
    found.push(...things.map((thing) => `${thing} on ${node.name}`));
  }
  const changed = new Set(await readGrants(bank)).symmetricDifference(new Set(grants));
  return [...found, ...[...changed].map((grant) => `a changed grant in ${grant}`)];
}

import {
  armTables,
  checkNoRows,
  findTransactions,
  ident,
  joinSql,
  literal,
  type Queryable,
  type RowsKeyspace,
  readAccess,
  readMemberships,
  readOwnership,
  readTables,
  recordOwner,
  type Sharding,
  withInstalled,
} from "@reshard/postgres";
import { refuse } from "@reshard/shardmap";
import type { Leg } from "../../runtime/leg.ts";
import { waitOut, waitUntil } from "../../runtime/locks.ts";
import { readFitting, readMember } from "./member.ts";

export async function enlist(leg: Leg, keyspace: RowsKeyspace): Promise<void> {
  const { attempt, giver, taker, names } = leg;
  const own = { copy: names.prefix, identity: names.prefix };
  await Promise.all([leg.record(giver, own), leg.record(taker, own)]);
  if (leg.kind !== "forward") return;
  const enlisted = await taker.rows(`select from reshard.copies where move = ${leg.id} limit 1`);
  if (enlisted.length > 0) return;

  // Whoever may still take the shards for settled must be gone before the gate can be relied on.
  await giver.change(copiesSql(leg));
  await waitOut(attempt, giver, "arm the gate", findTransactions);

  const sharding = await readFitting(giver, keyspace);
  await waitUntil(attempt, `another move to finish setting up ${taker.name}`, () => join(leg, sharding));
  const member = await readMember(taker, keyspace.name);
  if (!member?.founder || !member.makesTables) {
    const theirs = await readFitting(taker, keyspace);
    const shards = member?.founder ? "any" : leg.shards.map(({ id }) => id);
    await taker.use(async (client) => {
      if (member?.founder) await armTables(client, theirs, taker.name);
      refuse(await checkNoRows(client, taker.name, theirs, shards));
    });
  }
  // From here on, whatever rows of these shards the taker has are the move's.
  await taker.use((client) =>
    withInstalled(client, async () => {
      await client.query(
        `${taker.guard}; ${copiesSql(leg)}; insert into reshard.streams (move) values (${leg.id})`,
      );
      await recordOwner(client, keyspace.name, leg.shards, { owner: giver.name, owned: false });
    }),
  );
}

function copiesSql({ move, names, id }: Leg): string {
  return `insert into reshard.copies (keyspace, shard, move, gate)
    select ${literal(move.keyspace)}, unnest('{${move.shards.map((shard) => shard.id)}}'::integer[]), ${id}, ${names.gate}
    on conflict do nothing`;
}

/** Makes the taker a member of the keyspace, with this move as its founder, unless it is one. False if it must wait. */
async function join(leg: Leg, sharding: Sharding): Promise<boolean> {
  const { giver, taker, move } = leg;
  const known = (await giver.use(readOwnership)).filter((row) => row.keyspace === move.keyspace);
  const found = async (client: Queryable) => {
    await client.query(taker.guard);
    const member = (await readMemberships(client)).find(({ keyspace }) => keyspace.name === move.keyspace);
    if (member) return member.founder === null || member.founder === move.id;
    const makesTables = (await readTables(client, sharding.schemas)).length === 0;
    const earlierAccess = await readAccess(client, sharding.schemas);
    await client.query(joinSql(sharding, { founder: move.id, makesTables, earlierAccess }));
    await client.query(
      sharding.schemas.map((schema) => `create schema if not exists ${ident(schema)};`).join(""),
    );
    // A refusal names the owner, as far as this node knows it.
    for (const [owner, rows] of Map.groupBy(known, (row) => row.owner)) {
      const shards = rows.map(({ shard, epoch }) => ({ id: shard, epoch }));
      await recordOwner(client, move.keyspace, shards, { owner, owned: false });
    }
    return true;
  };
  return taker.use((client) => withInstalled(client, () => found(client)));
}

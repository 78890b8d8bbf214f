import { isDeepStrictEqual } from "node:util";
import {
  adoptRule,
  armTables,
  checkNoRows,
  checkUnfencedTables,
  ensureSchemaSql,
  findTransactions,
  joinSql,
  literal,
  type Queryable,
  type RowsKeyspace,
  readAccess,
  readLeaves,
  readMembership,
  readOwnership,
  readTables,
  recordKnownSql,
  recordOwner,
  type Sharding,
  withInstalled,
} from "@reshard/postgres";
import { ReshardError, refuse } from "@reshard/shardmap";
import type { Leg } from "../../runtime/leg.ts";
import { waitOut, waitUntil } from "../../runtime/locks.ts";
import { readFitting, readMember } from "./member.ts";

export async function enlist(leg: Leg, keyspace: RowsKeyspace): Promise<void> {
  const { attempt, giver, taker, names } = leg;
  const own = { copy: names.prefix, identity: names.prefix };
  await Promise.all([leg.record(giver, own), leg.record(taker, own)]);
  if (leg.kind !== "forward") return;
  // A promoted standby may lack these though the taker has its own.
  await giver.change(copiesSql(leg));
  const enlisted = await taker.rows(`select from reshard.copies where move = ${leg.id} limit 1`);
  if (enlisted.length > 0) return;

  const generation = await agreeOnRule(leg, keyspace);
  // Whoever may still take the shards for settled must be gone before the gate can be relied on.
  await waitOut(attempt, giver, "arm the gate", findTransactions);

  const sharding = await readFitting(giver, { ...keyspace, ...(generation > 1 && { generation }) });
  await waitUntil(attempt, `another move to finish setting up ${taker.name}`, () => join(leg, sharding));
  const member = await readMember(taker, keyspace.name);
  const leaves = await taker.use((client) => readLeaves(client, sharding.schemas, leg.move.id));
  if (!member?.founder || !member.makesTables) {
    const theirs = await readFitting(taker, keyspace);
    const shards = member?.founder ? "any" : leg.shards.map(({ id }) => id);
    await taker.use(async (client) => {
      if (member?.founder) await armTables(client, theirs, taker.name);
      else refuse(await checkUnfencedTables(client, taker.name, theirs));
      refuse(await checkNoRows(client, taker.name, theirs, shards));
    });
  }
  // From here on, whatever rows of these shards the taker has are the move's.
  await taker.use((client) =>
    withInstalled(client, async () => {
      await client.query(
        `${taker.guard}; ${copiesSql(leg)}; insert into reshard.streams (move) values (${leg.id});
         ${recordKnownSql(leg.move.id, leaves)}`,
      );
      await recordOwner(client, keyspace.name, leg.shards, { owner: giver.name, owned: false });
    }),
  );
}

/** The rule's generation. A taker that had no shards may have been out of reach when the rule changed. */
async function agreeOnRule({ giver, taker }: Leg, { name, routing }: RowsKeyspace): Promise<number> {
  const [ours, theirs] = await Promise.all([readMember(giver, name), readMember(taker, name)]);
  const generation = ours?.keyspace.generation ?? 1;
  const behind = theirs ? generation - (theirs.keyspace.generation ?? 1) : 0;
  if (behind < 0 || !isDeepStrictEqual(ours?.keyspace.routing, routing)) {
    const message = `Node ${giver.name} does not have the latest routing of keyspace ${name}, or the map does not.`;
    throw new ReshardError("ownership-mismatch", message, "Run reshard doctor.");
  }
  if (behind > 0) {
    const after = (await giver.use(readOwnership))
      .filter((row) => row.keyspace === name)
      .map(({ shard, owner, epoch }) => ({ id: shard, node: owner, epoch }));
    await taker.use((client) =>
      adoptRule(client, taker.name, { keyspace: name, routing, generation, before: [], after }),
    );
  }
  return generation;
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
    const member = await readMembership(client, move.keyspace);
    if (member) return member.founder === null || member.founder === move.id;
    const makesTables = (await readTables(client, sharding.schemas)).length === 0;
    const earlierAccess = await readAccess(client, sharding.schemas);
    await client.query(joinSql(sharding, { founder: move.id, makesTables, earlierAccess }));
    await client.query(sharding.schemas.map((schema) => ensureSchemaSql(schema)).join(""));
    // A refusal names the owner, as far as this node knows it.
    for (const [owner, rows] of Map.groupBy(known, (row) => row.owner)) {
      const shards = rows.map(({ shard, epoch }) => ({ id: shard, epoch }));
      await recordOwner(client, move.keyspace, shards, { owner, owned: false });
    }
    return true;
  };
  return taker.use((client) => withInstalled(client, () => found(client)));
}

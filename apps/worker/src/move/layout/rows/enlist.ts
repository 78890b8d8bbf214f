import { isDeepStrictEqual } from "node:util";
import {
  adoptRule,
  armTables,
  checkNoRows,
  checkUnfencedTables,
  joinSql,
  readLeaves,
  recordKnownSql,
  type Sharding,
} from "@reshard/layouts";
import { type RowsKeyspace, readMembership, readOwnership, recordOwner, withInstalled } from "@reshard/node";
import {
  ensureSchemaSql,
  findTransactions,
  literal,
  type Queryable,
  readAccess,
  readTables,
} from "@reshard/postgres";
import { waitOut, waitUntil } from "@reshard/replication";
import { ReshardError, refuse } from "@reshard/shardmap";
import type { MoveStream } from "../../stream.ts";
import { readFitting, readMember } from "./member.ts";

export async function enlist(stream: MoveStream, keyspace: RowsKeyspace): Promise<void> {
  const { source, target, names } = stream;
  const own = { copy: names.prefix, identity: names.prefix };
  await Promise.all([stream.record(source, own), stream.record(target, own)]);
  if (stream.kind !== "forward") return;
  // A promoted standby may lack these though the target has its own.
  await source.change(copiesSql(stream));
  const enlisted = await target.rows(`select from reshard.copies where move = ${stream.id} limit 1`);
  if (enlisted.length > 0) return;

  const generation = await agreeOnRule(stream, keyspace);
  // Whoever may still take the shards for settled must be gone before the gate can be relied on.
  await waitOut(source, "arm the gate", findTransactions);

  const sharding = await readFitting(source, { ...keyspace, ...(generation > 1 && { generation }) });
  await waitUntil(target, `another move to finish setting up ${target.name}`, () => join(stream, sharding));
  const member = await readMember(target, keyspace.name);
  const leaves = await target.use((client) => readLeaves(client, sharding.schemas, stream.move.id));
  if (!member?.founder || !member.makesTables) {
    const theirs = await readFitting(target, keyspace);
    const shards = member?.founder ? "any" : stream.shards.map(({ id }) => id);
    await target.use(async (client) => {
      if (member?.founder) await armTables(client, theirs, target.name);
      else refuse(await checkUnfencedTables(client, target.name, theirs));
      refuse(await checkNoRows(client, target.name, theirs, shards));
    });
  }
  // From here on, whatever rows of these shards the target has are the move's.
  await target.use((client) =>
    withInstalled(client, async () => {
      await client.query(
        `${target.guard}; ${copiesSql(stream)}; insert into reshard.streams (move) values (${stream.id});
         ${recordKnownSql(stream.move.id, leaves)}`,
      );
      await recordOwner(client, keyspace.name, stream.shards, { owner: source.name, owned: false });
    }),
  );
}

/** The rule's generation. A target that had no shards may have been out of reach when the rule changed. */
async function agreeOnRule({ source, target }: MoveStream, { name, routing }: RowsKeyspace): Promise<number> {
  const [ours, theirs] = await Promise.all([readMember(source, name), readMember(target, name)]);
  const generation = ours?.keyspace.generation ?? 1;
  const behind = theirs ? generation - (theirs.keyspace.generation ?? 1) : 0;
  if (behind < 0 || !isDeepStrictEqual(ours?.keyspace.routing, routing)) {
    const message = `Node ${source.name} does not have the latest routing of keyspace ${name}, or the map does not.`;
    throw new ReshardError("ownership-mismatch", message, "Run reshard doctor.");
  }
  if (behind > 0) {
    const after = (await source.use(readOwnership))
      .filter((row) => row.keyspace === name)
      .map(({ shard, owner, epoch }) => ({ id: shard, node: owner, epoch }));
    await target.use((client) =>
      adoptRule(client, target.name, { keyspace: name, routing, generation, before: [], after }),
    );
  }
  return generation;
}

function copiesSql({ move, names, id }: MoveStream): string {
  return `insert into reshard.copies (keyspace, shard, move, gate)
    select ${literal(move.keyspace)}, unnest('{${move.shards.map((shard) => shard.id)}}'::integer[]), ${id}, ${names.gate}
    on conflict do nothing`;
}

/** Makes the target a member of the keyspace, with this move as its founder, unless it is one. False if it must wait. */
async function join(stream: MoveStream, sharding: Sharding): Promise<boolean> {
  const { source, target, move } = stream;
  const known = (await source.use(readOwnership)).filter((row) => row.keyspace === move.keyspace);
  const found = async (client: Queryable) => {
    await client.query(target.guard);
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
  return target.use((client) => withInstalled(client, () => found(client)));
}

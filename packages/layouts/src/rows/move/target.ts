import { isDeepStrictEqual } from "node:util";
import type { Move } from "@reshard/contract";
import {
  createStreamSql,
  forgetKeyspaceSql,
  forgetMoveSql,
  generationOf,
  HAS_ENTERED,
  type Membership,
  type RowsKeyspace,
  readCopyRows,
  readLeaves,
  readMembership,
  readOwnership,
  recordCopiesSql,
  recordKnownSql,
  recordOwner,
  withInstalled,
} from "@reshard/node";
import {
  ensureSchemaSql,
  findHolders,
  findTransactions,
  ident,
  literal,
  matchAccessSql,
  type Queryable,
  readAccess,
  readTables,
} from "@reshard/postgres";
import {
  dropSql,
  type NodeLink,
  readRecorded,
  removeRows,
  type Stream,
  waitOut,
  waitUntil,
} from "@reshard/replication";
import { ReshardError, refuse, type ShardMap } from "@reshard/shardmap";
import type { LayoutStream, MoveAttempt } from "../../layout.ts";
import { checkNoRows } from "../check.ts";
import { armTables, joinSql, recordOwners, removeFence } from "../fence/membership.ts";
import { checkNewTables, checkUnfencedTables } from "../fence/unfenced.ts";
import { adoptRule } from "../rules/transition.ts";
import type { Sharding } from "../tables/sharding.ts";
import { confirmUnparted } from "./cutover.ts";
import { movingTables, readFitting, readMember, restoreIdentities } from "./tables.ts";

// How the target of a move comes to have the keyspace and a copy of the shards, and how a cleanup takes a copy away.

export async function registerMove(
  keyspace: RowsKeyspace,
  attempt: MoveAttempt,
  stream: LayoutStream,
): Promise<void> {
  const { source, target, names, shards, key } = stream;
  const own = { copy: names.prefix, identity: names.prefix };
  await Promise.all([attempt.record(source.name, own), attempt.record(target.name, own)]);
  if (stream.kind !== "forward") return;
  // A promoted standby of the source may lack these rows though the target has its own.
  const copiesSql = recordCopiesSql(attempt.move, shards);
  await source.change(copiesSql);
  if (await hasCopy(target, key)) return;

  const generation = await agreeOnRule(stream, keyspace);
  // An older transaction may still have the fence compiled without these shards' gate.
  await waitOut(source, "arm the gate", findTransactions);
  const sharding = await readFitting(source, { ...keyspace, ...(generation > 1 && { generation }) });
  await waitUntil(target, `another move to finish setting up ${target.name}`, () => join(stream, sharding));

  const member = await readMember(target, keyspace.name);
  const leaves = await target.use((client) => readLeaves(client, sharding.schemas, key));
  if (!member?.firstMove || !member.makesTables) {
    const existing = await readFitting(target, keyspace);
    await target.use(async (client) => {
      if (member?.firstMove) await armTables(client, existing, target.name);
      else refuse(await checkUnfencedTables(client, target.name, existing));
      refuse(
        await checkNoRows(
          client,
          target.name,
          existing,
          member?.firstMove ? "any" : shards.map(({ id }) => id),
        ),
      );
    });
  }
  // From here on, whatever rows of these shards the target has are the move's.
  await target.use((client) =>
    withInstalled(client, async () => {
      await client.query(
        `${target.guard}; ${copiesSql}; ${createStreamSql(key)}; ${recordKnownSql(key, leaves)}`,
      );
      await recordOwner(client, keyspace.name, shards, { owner: source.name, owned: false });
    }),
  );
}

async function hasCopy(node: NodeLink, move: string): Promise<boolean> {
  return (await node.use((client) => readCopyRows(client, { move }))).length > 0;
}

/** Each shard's owner, as far as the node knows. */
async function readPlacements(node: NodeLink, keyspace: string): Promise<ShardMap["shards"]> {
  return (await node.use(readOwnership))
    .filter((row) => row.keyspace === keyspace)
    .map(({ shard, owner, epoch }) => ({ id: shard, node: owner, epoch }));
}

/** Returns the rule's generation. A target that had no shards may have missed changes of the rule, and gets them now. */
async function agreeOnRule({ source, target }: Stream, { name, routing }: RowsKeyspace): Promise<number> {
  const [ours, theirs] = await Promise.all([readMember(source, name), readMember(target, name)]);
  const generation = ours?.keyspace.generation ?? 1;
  const behind = theirs ? generation - generationOf(theirs.keyspace) : 0;
  if (behind < 0 || !isDeepStrictEqual(ours?.keyspace.routing, routing))
    throw new ReshardError(
      "ownership-mismatch",
      `Node ${source.name} does not have the latest routing of keyspace ${name}, or the map does not.`,
    );
  if (behind > 0) {
    const transition = {
      keyspace: name,
      routing,
      generation,
      before: [],
      after: await readPlacements(source, name),
    };
    await target.use((client) => adoptRule(client, target.name, transition));
  }
  return generation;
}

/** Records the keyspace on the target, unless it has it. False while another move is the first there, and unfinished. */
async function join({ source, target, key }: Stream, sharding: Sharding): Promise<boolean> {
  const { keyspace, schemas } = sharding;
  const placements = await readPlacements(source, keyspace.name);
  const record = async (client: Queryable) => {
    await client.query(target.guard);
    const member = await readMembership(client, keyspace.name);
    if (member) return member.firstMove === null || member.firstMove === key;
    const makesTables = (await readTables(client, schemas)).length === 0;
    const earlierAccess = await readAccess(client, schemas);
    await client.query(joinSql(sharding, { firstMove: key, makesTables, earlierAccess }));
    await client.query(schemas.map((schema) => ensureSchemaSql(schema)).join(""));
    await recordOwners(client, keyspace.name, placements);
    return true;
  };
  return target.use((client) => withInstalled(client, () => record(client)));
}

/** Refuses if the move's copy on the node has rows that the move may not have put there. */
export async function confirmOnlyCopies({ id, keyspace }: Move, node: NodeLink): Promise<void> {
  refuse(await node.use((client) => checkNewTables(client, node.name, keyspace, id)));
}

/**
 * Deletes the shards' rows from the node that does not own them. If this was its first move, it loses the keyspace
 * too.
 */
export async function dropCopy(
  keyspace: RowsKeyspace,
  { move, brakes }: MoveAttempt,
  node: NodeLink,
): Promise<void> {
  const member = await readMember(node, keyspace.name);
  const isFirst = member?.firstMove === move.id;
  if (isFirst && member.makesTables) {
    await confirmOnlyCopies(move, node);
    await dropBuilt(node, move.id);
  } else if (member && (await hasCopy(node, move.id))) {
    const sharding = await readFitting(node, keyspace);
    if (move.switchedAt) {
      // A reader that entered a shard before the cutover must not see its rows vanish.
      await waitOut(node, "delete the old rows", (client) => findHolders(client, HAS_ENTERED));
      await confirmUnparted(move, node, sharding);
    }
    await confirmOnlyCopies(move, node);
    const shards = move.shards.map(({ id }) => id);
    await removeRows(node, movingTables(sharding, { shards, shared: !isFirst, existing: undefined }), brakes);
    // Deleting can take hours, in which a table may have been attached.
    await confirmOnlyCopies(move, node);
  }
  if (isFirst) await leave(node, move.id, member);
}

/** Drops the objects that the move has on record. */
export async function dropBuilt(node: NodeLink, move: string): Promise<void> {
  for (const drops of dropSql(await readRecorded(node, move)))
    await node.rows(`${node.receiverGuard}; ${drops}`);
}

/** Undoes `join`. */
async function leave(
  node: NodeLink,
  move: string,
  { keyspace, schemas, earlierAccess }: Membership,
): Promise<void> {
  // Once the fence is gone, no row here may be taken for the move's.
  await node.change(forgetMoveSql(move, ["copies"]));
  await node.use((client) => removeFence(client, keyspace.name));
  await restoreIdentities(node);
  const restore = (await node.use((client) => readAccess(client, schemas))).map((current) => {
    const earlier = earlierAccess.find(({ schema }) => schema === current.schema);
    const drop = `begin drop schema ${ident(current.schema)}; exception when dependent_objects_still_exist then null; end`;
    return earlier ? matchAccessSql(current, earlier) : `do ${literal(drop)};`;
  });
  await node.change(restore.join("") + forgetKeyspaceSql(keyspace.name));
}

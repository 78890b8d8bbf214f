import { removeFence } from "@reshard/layouts";
import type { Membership, RowsKeyspace } from "@reshard/node";
import { findHolders, ident, literal, matchAccessSql, readAccess } from "@reshard/postgres";
import { dropSql, type NodeLink, readRecorded, removeRows, waitOut } from "@reshard/replication";
import type { Attempt } from "../../attempt.ts";
import { restoreIdentities } from "./identities.ts";
import { readFitting, readMember } from "./member.ts";
import { confirmUnparted } from "./retirement.ts";
import { movingTables } from "./tables.ts";
import { confirmOnlyCopies } from "./unfenced.ts";

/** Transactions that have entered a shard hold a lock on this until they end. */
const ENTERED = "locktype = 'relation' and relation = 'reshard.ownership'::regclass";

/** Takes the shards' rows off the node that does not own them. A node that the move was to found is left as it was. */
export async function dropRows(attempt: Attempt, node: NodeLink, keyspace: RowsKeyspace): Promise<void> {
  const { move } = attempt;
  if (node !== attempt.owner) await dropCopy(attempt, node, keyspace);
  await node.change(`delete from reshard.known_tables where move = ${literal(move.id)}`);
}

async function dropCopy(attempt: Attempt, node: NodeLink, keyspace: RowsKeyspace): Promise<void> {
  const { move } = attempt;
  const id = literal(move.id);
  const member = await readMember(node, keyspace.name);
  const founded = member?.founder === move.id;
  const enlisted = (await node.rows(`select from reshard.copies where move = ${id} limit 1`)).length > 0;
  if (founded && member.makesTables) {
    await confirmOnlyCopies(attempt, node);
    await dropBuilt(node, move.id);
  } else if (member && enlisted) {
    const sharding = await readFitting(node, keyspace);
    if (move.switchedAt) {
      // A reader that entered a shard before the cutover must not see its rows vanish.
      await waitOut(node, "delete the old rows", (client) => findHolders(client, ENTERED));
      await confirmUnparted(attempt, node, sharding);
    }
    await confirmOnlyCopies(attempt, node);
    const shards = move.shards.map((shard) => shard.id);
    await removeRows(
      node,
      movingTables(sharding, { shards, shared: !founded, twins: undefined }),
      attempt.brakes,
    );
    // Deleting can take hours.
    await confirmOnlyCopies(attempt, node);
  }
  if (founded) await leave(attempt, node, member);
}

/** Drops the objects that the move has on record. */
export async function dropBuilt(node: NodeLink, id: string): Promise<void> {
  for (const drops of dropSql(await readRecorded(node, id)))
    await node.rows(`${node.receiverGuard}; ${drops}`);
}

async function leave(
  attempt: Attempt,
  node: NodeLink,
  { keyspace, schemas, earlierAccess }: Membership,
): Promise<void> {
  const [name, id] = [literal(keyspace.name), literal(attempt.move.id)];
  // Once the fence is gone, no row here may be taken for the move's.
  await node.change(`delete from reshard.copies where move = ${id}`);
  await node.use((client) => removeFence(client, keyspace.name));
  await restoreIdentities(attempt, node);
  const restore = (await node.use((client) => readAccess(client, schemas))).map((current) => {
    const earlier = earlierAccess.find(({ schema }) => schema === current.schema);
    const drop = `begin drop schema ${ident(current.schema)}; exception when dependent_objects_still_exist then null; end`;
    return earlier ? matchAccessSql(current, earlier) : `do ${literal(drop)};`;
  });
  await node.change(`${restore.join("")}
    delete from reshard.members where keyspace = ${name}; delete from reshard.ownership where keyspace = ${name}`);
}

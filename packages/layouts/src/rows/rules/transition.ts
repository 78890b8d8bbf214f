import { isDeepStrictEqual } from "node:util";
import {
  lockMember,
  readCopiedShards,
  readOwned,
  recordTransition,
  refuseEarlierGeneration,
  replaceOwnership,
  type Transition,
  withInstalled,
} from "@reshard/node";
import { findTransactions, type Holder, outlastUntil, type Queryable, rows } from "@reshard/postgres";
import { ReshardError, type ShardMap } from "@reshard/shardmap";
import { dropRulesSql, ruleSql, ruleTemplate } from "../tables/rule.ts";

interface AdoptOptions {
  /** Go on admitting clients of the generation before, until `endOverlap`. */
  overlap?: boolean;
  end?: "commit" | "rollback";
}

/** Gives a node the rule and its shards' numbers in one transaction, which locks none of the application's tables. */
export function adoptRule(
  client: Queryable,
  node: string,
  transition: Transition,
  { overlap = false, end }: AdoptOptions = {},
) {
  const { keyspace, routing, generation, after } = transition;
  const adopt = async () => {
    const member = await lockMember(client, keyspace, "update");
    const known = member && (member.generation ?? 1);
    if (known && known >= generation) return;
    await confirmShards(client, node, transition, known);
    if (!member) return;
    await client.query(ruleSql(routing));
    await recordTransition(client, transition, ruleTemplate(routing), overlap);
    await replaceOwnership(client, keyspace, node, after);
    await client.query("select reshard.compile_rules()");
  };
  return withInstalled(client, adopt, end);
}

/**
 * Refuses unless the node has exactly its shards from before the change, or it would come to own keys without their
 * rows.
 */
async function confirmShards(
  client: Queryable,
  node: string,
  transition: Transition,
  known: number | undefined,
) {
  const { keyspace, generation, before, after } = transition;
  const owned = await readOwned(client, keyspace);
  const isInMove = (await readCopiedShards(client, keyspace)).length > 0;
  const own = (shards: ShardMap["shards"]) =>
    shards.flatMap((shard) => (shard.node === node ? [[shard.id, shard.epoch]] : []));
  const fits =
    owned.length === 0
      ? own(after).length === 0
      : known === generation - 1 &&
        isDeepStrictEqual(
          owned.map(({ shard, epoch }) => [shard, epoch]),
          own(before),
        );
  if (fits && !isInMove) return;
  throw new ReshardError(
    "ownership-mismatch",
    `Node ${node} does not hold the shards of ${keyspace} that the map gave it before generation ${generation}.`,
  );
}

const OVERLAP_TIMEOUT_MS = 2000;

/** Refuses the older generation from now on. False if a transaction that may have begun under it is still open. */
export async function endOverlap(client: Queryable, transition: Transition): Promise<boolean> {
  const earlier = await refuseEarlierGeneration(client, transition);
  const timeout = AbortSignal.timeout(OVERLAP_TIMEOUT_MS);
  const open = async () => (await findTransactions(client)).filter(({ id }) => earlier.includes(id));
  // A prepared transaction has no session any more, and can still commit. So these are looked for afterward.
  const prepared = () =>
    rows<Holder>(
      client,
      "select gid as id, null as pid from pg_prepared_xacts where database = current_database()",
    );
  for (const find of [open, prepared]) await outlastUntil(find, timeout);
  // The old rule's function is then left for the next change to drop.
  if (timeout.aborted) return false;
  await withInstalled(client, () => client.query(dropRulesSql()));
  return true;
}

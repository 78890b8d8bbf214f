import { type Transition, withInstalled } from "@reshard/node";
import { findTransactions, type Holder, outlast, type Queryable, rows } from "@reshard/postgres";
import { ReshardError, type ShardMap, shardCount } from "@reshard/shardmap";
import { dropRulesSql, ruleSql, ruleTemplate } from "../rows/rule.ts";

interface Manner {
  /** Go on admitting clients of the generation before, until `endOverlap`. */
  overlap?: boolean;
  end?: "commit" | "rollback";
}

/** Gives a node the rule and its shards' numbers in one transaction, which locks none of the application's tables. */
export function adoptRule(
  client: Queryable,
  node: string,
  transition: Transition,
  manner: Manner = {},
): Promise<void> {
  const { keyspace, routing, generation, after } = transition;
  const adopt = async () => {
    const [member] = await rows<{ generation: number }>(
      client,
      "select generation from reshard.members where keyspace = $1 for update",
      [keyspace],
    );
    if (member && member.generation >= generation) return;
    await confirmBefore(client, node, transition, member?.generation);
    if (!member) return;
    await client.query(ruleSql(routing));
    await client.query(
      `update reshard.members set generation = $2, rule = $3, shards = $4, transition = $5,
         earlier = case when $6 then settled end, settled = null, stragglers = null,
         definition = definition || jsonb_build_object('routing', $5::jsonb -> 'routing', 'generation', $2::integer)
       where keyspace = $1`,
      [
        keyspace,
        generation,
        ruleTemplate(routing),
        shardCount(routing),
        JSON.stringify(transition),
        manner.overlap,
      ],
    );
    await client.query("delete from reshard.ownership where keyspace = $1", [keyspace]);
    await client.query(
      `insert into reshard.ownership (keyspace, shard, owned, owner, epoch)
       select $1, id, node = $2, node, epoch from jsonb_to_recordset($3) s(id integer, node text, epoch integer)`,
      [keyspace, node, JSON.stringify(after)],
    );
    await client.query("select reshard.compile_rules()");
  };
  return withInstalled(client, adopt, manner.end);
}

/** Otherwise the node would come to own keys whose rows it does not have. */
async function confirmBefore(client: Queryable, node: string, transition: Transition, known?: number) {
  const { keyspace, generation, before, after } = transition;
  const found = await rows<{ id: number; epoch: number; moving: boolean }>(
    client,
    `select shard as id, epoch, c.move is not null as moving
     from reshard.ownership left join reshard.copies c using (keyspace, shard)
     where keyspace = $1 and (owned or c.move is not null) order by shard`,
    [keyspace],
  );
  const own = (shards: ShardMap["shards"]) => shards.filter((shard) => shard.node === node);
  const listed = (shards: { id: number; epoch: number }[]) =>
    shards.map(({ id, epoch }) => `${id}@${epoch}`).join();
  const fits =
    found.length === 0
      ? own(after).length === 0
      : known === generation - 1 &&
        listed(found) === listed(own(before)) &&
        !found.some(({ moving }) => moving);
  if (fits) return;
  throw new ReshardError(
    "ownership-mismatch",
    `Node ${node} does not hold the shards of ${keyspace} that the map gave it before generation ${generation}.`,
    "Run reshard doctor.",
  );
}

const PATIENCE_MS = 2000;

/** Refuses the older generation from now on. False if a transaction that may have begun under it is still open. */
export async function endOverlap(client: Queryable, { keyspace, generation }: Transition): Promise<boolean> {
  const own = "where keyspace = $1 and generation = $2";
  await client.query(`update reshard.members set earlier = null ${own}`, [keyspace, generation]);
  // They are kept, or each new try would also wait for the transactions that began since the last.
  const [member] = await rows<{ stragglers: string[] }>(
    client,
    `update reshard.members set stragglers = coalesce(stragglers, $3) ${own} returning stragglers`,
    [keyspace, generation, (await findTransactions(client)).map(({ id }) => id)],
  );
  const patience = AbortSignal.timeout(PATIENCE_MS);
  const open = async () =>
    (await findTransactions(client)).filter(({ id }) => member?.stragglers.includes(id));
  // One that is prepared has no session any more, and can still commit. So these are looked for afterward.
  const prepared = () =>
    rows<Holder>(
      client,
      "select gid as id, null as pid from pg_prepared_xacts where database = current_database()",
    );
  for (const look of [open, prepared])
    await outlast(look, patience, () => {}).catch((error) => patience.aborted || Promise.reject(error));
  // The old rule's function is then left for the next change to drop.
  if (patience.aborted) return false;
  await withInstalled(client, () => client.query(dropRulesSql()));
  return true;
}

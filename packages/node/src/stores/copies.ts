// `reshard.copies`: the shards that are in a move on this node, whether it owns them or keeps a copy of them.
import { literal, type Queryable, rows } from "@reshard/postgres";
import { type MoveIdentity, moveNames } from "../names.ts";

interface CopyRow {
  shard: number;
  move: string;
  /** The shard's own schema name. Null in the `rows` layout. */
  schema: string | null;
}

/** The shards that one move keeps on a node while another node owns them. */
export interface Copy {
  move: string;
  shards: number[];
  /** The node gave them up at a cutover, and nothing of them has been dropped since. */
  complete: boolean;
}

export function readCopyRows(
  client: Queryable,
  of: { move: string } | { keyspace: string },
): Promise<CopyRow[]> {
  const [column, value] = "move" in of ? ["move", of.move] : ["keyspace", of.keyspace];
  return rows(client, `select shard, move, schema_name as schema from reshard.copies where ${column} = $1`, [
    value,
  ]);
}

export async function readCopiedShards(client: Queryable, keyspace: string): Promise<number[]> {
  return (await readCopyRows(client, { keyspace })).map(({ shard }) => shard);
}

export function readUnownedCopies(client: Queryable, keyspace: string): Promise<Copy[]> {
  return rows(
    client,
    `select c.move, array_agg(c.shard order by c.shard) as shards,
            coalesce(bool_and(s.given_at is not null and s.built_for is not null and not s.condemned), false) as complete
     from reshard.copies c join reshard.ownership o using (keyspace, shard) left join reshard.streams s using (move)
     where keyspace = $1 and not o.owned group by c.move`,
    [keyspace],
  );
}

/** Writers to the shards take the move's gate from then on. Only the `schemas` layout gives a `schema`. */
export function recordCopiesSql(
  move: Pick<MoveIdentity, "id" | "keyspace">,
  shards: { id: number; schema?: string }[],
): string {
  const names = moveNames(move.id);
  const values = shards.map(({ id, schema }) => {
    const schemas = schema ? [schema, names.retired(id), names.aside(id)] : [];
    return `(${[move.keyspace, id, move.id, names.gate, ...schemas].map(literal)})`;
  });
  return `insert into reshard.copies values ${values} on conflict do nothing`;
}

/** The node that a refusal names while the shards are being handed over. */
export const setDestinationSql = (move: string, node: string): string =>
  `update reshard.copies set destination = ${literal(node)} where move = ${literal(move)}`;

/** Keeps off the cutover of any move of the keyspace, or of one shard of it, until this transaction ends. */
export async function shareGates(client: Queryable, keyspace: string, shard?: number): Promise<void> {
  await client.query(
    `select pg_advisory_xact_lock_shared(reshard.gate_class(), gate)
     from (select distinct gate from reshard.copies where keyspace = $1 and coalesce(shard = $2, true)) gates`,
    [keyspace, shard],
  );
}

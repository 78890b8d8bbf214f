import pg from "pg";

/** Anything that runs a statement: a client or a pool. */
export type Queryable = Pick<pg.ClientBase, "query">;

/** Quotes a name, or the parts of a qualified one. */
export function ident(...parts: string[]): string {
  return parts.map((part) => pg.escapeIdentifier(part)).join(".");
}

/** Quotes a value, for utility statements and multi-statement messages, which take no parameters. */
export function literal(value: string | number): string {
  return pg.escapeLiteral(String(value));
}

export async function rows<Row>(client: Queryable, text: string, values?: unknown[]): Promise<Row[]> {
  return lastResult(await client.query(text, values)).rows;
}

export async function exists(client: Queryable, text: string, values?: unknown[]): Promise<boolean> {
  return (await rows(client, text, values)).length > 0;
}

export async function one<Row>(client: Queryable, text: string, values?: unknown[]): Promise<Row> {
  const [row] = await rows<Row>(client, text, values);
  if (!row) throw new Error(`No row came back from: ${text}`);
  return row;
}

/** pg answers a multi-statement message with an array, though its types don't say so. */
function lastResult(result: pg.QueryResult | pg.QueryResult[]): pg.QueryResult {
  return Array.isArray(result) ? (result.at(-1) as pg.QueryResult) : result;
}

/** Runs `work` after `begin`, then ends the transaction with `end`, or rolls it back on an error. */
export async function transaction<T>(
  client: Queryable,
  work: () => Promise<T>,
  { begin = "begin", end = "commit" } = {},
): Promise<T> {
  try {
    await client.query(begin);
    const result = await work();
    await client.query(end);
    return result;
  } catch (error) {
    await client.query("rollback").catch(() => {});
    throw error;
  }
}

/** A log sequence number: a byte offset in the WAL. */
export type Lsn = bigint;

export function parseLsn(text: string): Lsn {
  const [high, low] = text.split("/");
  return (BigInt(`0x${high}`) << 32n) | BigInt(`0x${low}`);
}

export function formatLsn(lsn: Lsn): string {
  return `${(lsn >> 32n).toString(16)}/${(lsn & 0xffffffffn).toString(16)}`.toUpperCase();
}

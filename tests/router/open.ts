import { createRouter } from "@reshard/router";

/** Router options for a fleet's keyspace. */
export const optionsFor = (fleet, keyspace, settings = {}) => ({
  url: fleet.url,
  token: fleet.readToken,
  keyspace,
  // A busy machine can stretch a handover.
  deadlineMs: 60_000,
  connection({ name }) {
    const { username, password } = new URL(fleet.node(name).url);
    return { user: username, password: decodeURIComponent(password), ...settings };
  },
});

export const open = (fleet, keyspace, settings = {}, more = {}) =>
  createRouter({ ...optionsFor(fleet, keyspace, settings), ...more });

export const SHARDS = 4;

/** Registers a keyspace on pg1 whose tables are `ddl`'s and are keyed by `keys`, and opens a router on it. */
export async function createKeyspace(fleet, kind, ddl, keys, name = `app_${kind}`) {
  const schemas = kind === "rows" ? [name] : Array.from({ length: SHARDS }, (_, id) => `${name}_${id}`);
  for (const [id, schema] of schemas.entries()) {
    const own = typeof ddl === "function" ? ddl(schema, id) : ddl;
    await fleet.node("pg1").query(`create schema ${schema}; set local search_path = ${schema}; ${own}`);
  }
  const tables = Object.fromEntries(Object.entries(keys).map(([table, key]) => [`${name}.${table}`, key]));
  const layout = kind === "rows" ? { kind, tables } : { kind, names: schemas };
  await fleet.must("POST", "/keyspaces", {
    name,
    nodes: ["pg1"],
    layout,
    routing: { kind: "hash", shards: SHARDS },
  });
  const settings = { options: `-c search_path=${name}` };
  return { name, settings, router: await open(fleet, name, settings) };
}

export type App = Awaited<ReturnType<typeof createKeyspace>>;

// How far a copy has come: the `objects` that were made, the `chunks` of rows that were copied, and the `proofs`
// of verified tables. Each row commits together with what it describes, so writes are given as SQL text.
import { literal, one, type Queryable, rows, type SchemaObject } from "@reshard/postgres";
import { updateStreamSql } from "./streams.ts";

export interface RecordedObject extends SchemaObject {
  /** For a table: which incarnation of the source's table its rows came from. */
  version: string | null;
}

export interface CopiedChunk {
  key: string;
  /** Block numbers. A table's last chunk has no end, and also covers whatever the table grows by. */
  first: number;
  end: number | null;
  /** The table's file on the source. Block numbers mean nothing in another. */
  filenode: number;
  rows: number;
  bytes: number;
}

type Keys = string[] | "all";

const matching = (move: string, keys: Keys) =>
  `move = ${literal(move)}${keys === "all" ? "" : ` and key = any(array[${keys.map(literal)}]::text[])`}`;

/** In the order in which they were made. */
export async function readObjects(client: Queryable, move: string): Promise<RecordedObject[]> {
  const sql = "select definition, version from reshard.objects where move = $1 order by made";
  const found = await rows<{ definition: SchemaObject; version: string | null }>(client, sql, [move]);
  return found.map(({ definition, version }) => ({ ...definition, version }));
}

export const recordObjectsSql = (move: string, objects: SchemaObject[]): string =>
  `insert into reshard.objects (move, key, definition, version)
    select ${literal(move)}, object ->> 'key', object - 'version', object ->> 'version'
    from jsonb_array_elements(${literal(JSON.stringify(objects))}) object`;

/** Forgets that the tables' rows were copied and verified. */
export const forgetRowsSql = (move: string, keys: Keys): string =>
  `delete from reshard.chunks where ${matching(move, keys)}; delete from reshard.proofs where ${matching(move, keys)}`;

export const forgetObjectsSql = (move: string, keys: Keys): string =>
  `delete from reshard.objects where ${matching(move, keys)}; ${forgetRowsSql(move, keys)}`;

/** Gives the tables a version that no source has, so the next attempt copies them again. */
export const invalidateTablesSql = (move: string, keys: Keys): string =>
  `update reshard.objects set version = 'distrusted' where version is not null and ${matching(move, keys)};
    ${updateStreamSql(move, { builtFor: null })}; ${forgetRowsSql(move, keys)}`;

export function readCopiedChunks(client: Queryable, move: string): Promise<CopiedChunk[]> {
  return rows(
    client,
    `select key, first_block::float8 as first, end_block::float8 as end, filenode,
            row_count::float8 as rows, byte_count::float8 as bytes
     from reshard.chunks where move = $1`,
    [move],
  );
}

export function recordChunksSql(move: string, chunks: CopiedChunk[]): string {
  const values = chunks.map(
    ({ key, first, end, filenode, rows, bytes }) =>
      `(${literal(move)}, ${literal(key)}, ${first}, ${end}, ${filenode}, ${rows}, ${bytes})`,
  );
  return `insert into reshard.chunks values ${values}`;
}

/** Records the objects as a finished copy, as an old owner's are at the start of the reverse stream. */
export function recordFinishedCopySql(
  move: string,
  objects: RecordedObject[],
  builtFor: string,
  lineages: string,
) {
  return `${forgetObjectsSql(move, "all")}; ${recordObjectsSql(move, objects)};
    insert into reshard.chunks select move, key, 0, null, 0, 0, 0 from reshard.objects
      where move = ${literal(move)} and version is not null;
    insert into reshard.streams (move, built_for, lineages) values (${[move, builtFor, lineages].map(literal)})
      on conflict (move) do update set built_for = excluded.built_for, lineages = excluded.lineages`;
}

export function recordProofsSql(move: string, proofs: { key: string; rows: number; ms: number }[]): string {
  const values = proofs.map(({ key, rows, ms }) => `(${literal(move)}, ${literal(key)}, ${rows}, ${ms})`);
  return `insert into reshard.proofs values ${values}`;
}

/** The keys of the verified tables. If the proofs took less than `keepFromMs` in all, they are deleted first. */
export async function readKeptProofs(client: Queryable, guard: string, move: string, keepFromMs: number) {
  const own = `reshard.proofs where move = ${literal(move)}`;
  const kept = await rows<{ key: string }>(
    client,
    `${guard}; delete from ${own} and (select sum(took_ms) from ${own}) < ${keepFromMs}; select key from ${own}`,
  );
  return new Set(kept.map(({ key }) => key));
}

export function sumProofs(client: Queryable, move: string): Promise<{ tables: number; rows: string }> {
  return one(
    client,
    "select count(*)::integer as tables, coalesce(sum(row_count), 0)::text as rows from reshard.proofs where move = $1",
    [move],
  );
}

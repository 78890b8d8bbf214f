import type { SchemaObject } from "@reshard/postgres";
import { sum } from "@reshard/units";
import pMap from "p-map";
import pg from "pg";
import { RetryableError } from "./errors.ts";
import { build, orRebuild } from "./prepare/build.ts";
import { type Chunks, readChunks, readCopyState, setState } from "./records.ts";
import type { PreparedTables, TargetBuilder } from "./source-tables.ts";
import type { Stream } from "./stream.ts";
import { bundles, type MovingTable, needsOwnTransaction } from "./table.ts";

const FOREIGN_KEY_VIOLATION = "23503";

/** Below this, building each index in a transaction of its own costs more than a crash could lose. */
const SMALL_TABLE_BYTES = 1024 * 1024;

/** Builds keys and indexes, several tables at a time, then the constraints and triggers, and takes statistics. */
export async function index(stream: Stream, prepared: PreparedTables): Promise<void> {
  if ((await readCopyState(stream)).builtFor === prepared.fingerprint) return;
  await stream.enter("index");
  const chunks = await readChunks(stream);
  if (prepared.builder) await buildUnbuilt(stream, prepared.builder, prepared, chunks);
  await analyze(stream, prepared, chunks);
  await setState(stream, { builtFor: prepared.fingerprint });
}

async function buildUnbuilt(
  stream: Stream,
  builder: TargetBuilder,
  prepared: PreparedTables,
  chunks: Chunks,
): Promise<void> {
  // A hidden copy takes its own name for each transaction, which only one can do at a time.
  const concurrency = builder.hidden ? 1 : stream.limits.connections;
  const bytesOf = (key: string) => sum(chunks.get(key) ?? [], (chunk) => chunk.bytes);
  const leaves = new Set(prepared.tables.map((table) => table.id));
  const tableOf = ({ type, needs }: SchemaObject) =>
    (["INDEX", "CONSTRAINT"].includes(type) && needs.find((key) => leaves.has(key))) || "";
  const byTable = Map.groupBy(prepared.unbuilt, tableOf);
  const rest = byTable.get("") ?? [];
  const biggestFirst = prepared.tables.toSorted((a, b) => bytesOf(b.id) - bytesOf(a.id));

  await orRebuild(stream, prepared.partlyBuilt, async () => {
    const indexTable = async ({ id }: { id: string }) => {
      for (const object of byTable.get(id) ?? []) await build(stream, builder, [object]);
    };
    const { big = [], small = [] } = Object.groupBy(biggestFirst, ({ id }) =>
      bytesOf(id) < SMALL_TABLE_BYTES ? "small" : "big",
    );
    await pMap(big, indexTable, { concurrency });
    const shares = Map.groupBy(small, (_, i) => i % concurrency).values();
    const objectsOf = (tables: MovingTable[]) => tables.flatMap(({ id }) => byTable.get(id) ?? []);
    await Promise.all(shares.map((tables) => build(stream, builder, objectsOf(tables))));
    await build(stream, builder, rest).catch(async (error) => {
      if (!(error instanceof pg.DatabaseError && error.code === FOREIGN_KEY_VIOLATION)) throw error;
      // Once the row has been corrected on the source, only a newer snapshot can bring that here.
      await setState(stream, { needsRefresh: true });
      throw new RetryableError("foreign-key-crosses", `${error.message}: ${error.detail}`);
    });
  });
}

/** The new owner must not meet its first queries without statistics. */
async function analyze(stream: Stream, prepared: PreparedTables, chunks: Chunks): Promise<void> {
  const copied = prepared.tables.map(({ id }) => sum(chunks.get(id) ?? [], (chunk) => chunk.rows));
  // Analyzing a partitioned table analyzes its partitions too.
  const fresh = await stream.target.rows<{ name: string; bytes: number }>(
    `select case when relispartition and pg_stat_get_last_analyze_time(pg_partition_root(oid)) is null
              then pg_partition_root(oid) else oid::regclass end::text as name,
            sum(pg_relation_size(oid))::float8 as bytes
     from unnest($1::text[], $2::float8[]) t (name, copied) join pg_class on oid = name::regclass
     where pg_stat_get_last_analyze_time(oid) is null or reltuples < copied / 2
     group by 1 order by sum(copied) desc`,
    [prepared.tables.map((table) => table.onTarget.name), copied],
  );
  const isAlone = prepared.tables.some(needsOwnTransaction);
  await pMap(
    bundles(fresh, ({ bytes }) => (isAlone ? Infinity : bytes)),
    (tables) =>
      stream.target.change(`set local synchronous_commit = off; analyze ${tables.map(({ name }) => name)}`),
    { concurrency: stream.limits.connections },
  );
}

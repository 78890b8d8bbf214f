import { literal, type SchemaObject } from "@reshard/postgres";
import { sum } from "@reshard/units";
import pMap from "p-map";
import pg from "pg";
import { build, orStartOver } from "../../build.ts";
import { bundles, goesAlone } from "../../bundles.ts";
import { demandRefresh, readReceiver } from "../../receiver.ts";
import { Setback } from "../../runtime/faults.ts";
import type { Stream } from "../../runtime/stream.ts";
import type { Shape } from "../../shape.ts";
import { type DoneChunk, readChunks } from "../copy/plan.ts";

const FOREIGN_KEY_VIOLATION = "23503";

/** Below this, building each index in a transaction of its own costs more than a crash could lose. */
const SMALL_TABLE_BYTES = 1024 * 1024;

/** Builds keys and indexes, several tables at a time, then the constraints and triggers, and takes statistics. */
export async function index(stream: Stream, shape: Shape): Promise<void> {
  if ((await readReceiver(stream)).builtFor === shape.fingerprint) return;
  await stream.enter("index");
  // A hidden copy takes its own name for each transaction, which only one can do at a time.
  const concurrency = stream.kind === "retained" ? 1 : stream.move.options.connections;
  const chunks = await readChunks(stream);
  const bytesOf = (key: string) => sum(chunks.get(key) ?? [], (chunk) => chunk.bytes);
  const leaves = new Set(shape.tables.map((table) => table.id));
  const tableOf = ({ type, needs }: SchemaObject) =>
    (["INDEX", "CONSTRAINT"].includes(type) && needs.find((key) => leaves.has(key))) || "";
  const byTable = Map.groupBy(shape.unbuilt, tableOf);
  const rest = byTable.get("") ?? [];
  const biggestFirst = shape.tables.toSorted((a, b) => bytesOf(b.id) - bytesOf(a.id));

  await orStartOver(stream, shape.partlyBuilt, async () => {
    const indexTable = async ({ id }: { id: string }) => {
      for (const object of byTable.get(id) ?? []) await build(stream, [object]);
    };
    const { big = [], small = [] } = Object.groupBy(biggestFirst, ({ id }) =>
      bytesOf(id) < SMALL_TABLE_BYTES ? "small" : "big",
    );
    await pMap(big, indexTable, { concurrency });
    const shares = Map.groupBy(small, (_, i) => i % concurrency).values();
    await Promise.all(
      shares.map((tables) =>
        build(
          stream,
          tables.flatMap(({ id }) => byTable.get(id) ?? []),
        ),
      ),
    );
    await build(stream, rest).catch(async (error) => {
      if (!(error instanceof pg.DatabaseError && error.code === FOREIGN_KEY_VIOLATION)) throw error;
      // Once the row has been corrected on the source, only a newer snapshot can bring that here.
      await demandRefresh(stream);
      const hint =
        "Correct the row, move the shards of both rows together, or drop the foreign key. Then resume.";
      throw new Setback("foreign-key-crosses", `${error.message}: ${error.detail}`, hint);
    });
  });
  await analyze(stream, shape, chunks);
  await stream.target.change(
    `update reshard.streams set built_for = ${literal(shape.fingerprint)} where move = ${stream.id}`,
  );
}

/** The new owner must not meet its first queries without statistics. */
async function analyze(stream: Stream, shape: Shape, chunks: Map<string, DoneChunk[]>): Promise<void> {
  const copied = shape.tables.map(({ id }) => sum(chunks.get(id) ?? [], (chunk) => chunk.rows));
  // Analyzing a partitioned table analyzes its partitions too.
  const fresh = await stream.target.rows<{ name: string; bytes: number }>(
    `select case when relispartition and pg_stat_get_last_analyze_time(pg_partition_root(oid)) is null
              then pg_partition_root(oid) else oid::regclass end::text as name,
            sum(pg_relation_size(oid))::float8 as bytes
     from unnest($1::text[], $2::float8[]) t (name, copied) join pg_class on oid = name::regclass
     where pg_stat_get_last_analyze_time(oid) is null or reltuples < copied / 2
     group by 1 order by sum(copied) desc`,
    [shape.tables.map((table) => table.onTarget.name), copied],
  );
  const isAlone = shape.tables.some(goesAlone);
  await pMap(
    bundles(fresh, ({ bytes }) => (isAlone ? Infinity : bytes)),
    (tables) =>
      stream.target.change(`set local synchronous_commit = off; analyze ${tables.map(({ name }) => name)}`),
    { concurrency: stream.move.options.connections },
  );
}

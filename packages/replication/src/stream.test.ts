import { randomUUID } from "node:crypto";
import { createStreamSql, dropSlot, moveNames, recordFinishedCopySql, startStreamAtSql } from "@reshard/node";
import { parseLsn, readFingerprint, readTables } from "@reshard/postgres";
import { createDatabase, sharedNodes } from "@reshard/testkit";
import { expect, onTestFinished, test } from "vitest";
import { catchUp } from "./apply/index.ts";
import { copy } from "./copy/index.ts";
import { index } from "./indexes.ts";
import { Brakes } from "./link/brakes.ts";
import { NodeLink } from "./link/node-link.ts";
import { prepare } from "./prepare/index.ts";
import { publish } from "./prepare/publication.ts";
import { asRecord } from "./prepare/reuse.ts";
import { createSlot } from "./prepare/slot.ts";
import { wholeTable } from "./table.ts";
import { verify } from "./verify/index.ts";

const TABLE = "create schema app; create table app.t (id integer primary key, v text)";
const ROWS = "insert into app.t select i, 'first' from generate_series(1, 1000) i";
const CHANGES = `update app.t set v = 'second' where id % 7 = 0; delete from app.t where id % 11 = 0;
  insert into app.t values (2000, 'third')`;
const nothing = async () => {};

/** One attempt with no control database, lease or layout: a source, and a stream to each of some targets. */
async function startStreams(targetCount) {
  const databases = await Promise.all(
    Array.from({ length: 1 + targetCount }, (_, i) => createDatabase(sharedNodes()[Math.min(i, 1)])),
  );
  await Promise.all(databases.map((database) => database.query(TABLE)));
  const ending = new AbortController();
  const supervisor = {
    id: randomUUID(),
    number: 1,
    signal: ending.signal,
    limits: { connections: 2, maxPauseMs: 500, maxSnapshotAgeMs: 600_000, maxRetainedWal: String(2 ** 40) },
    progress: { addCopied() {}, addChunk() {}, addApplied() {}, waitFor() {} },
    record: nothing,
    nodeOf: async () => ({ identity: null, timeline: 0, capacity: null }),
    interrupt: (reason) => ending.abort(reason),
    shielded: (work) => work(),
  };
  const role = { isInUse: () => true, blocksKeyChecks: false };
  const [source, ...targets] = databases.map(
    ({ url }, i) => new NodeLink({ name: `pg${i}`, url }, supervisor, role),
  );
  const brakes = new Brakes(supervisor);
  const streams = targets.map((target, i) => {
    const steps = [];
    return {
      ...{ source, target, brakes, steps, signal: ending.signal, database: databases[i + 1] },
      key: randomUUID(),
      slot: `${moveNames(supervisor.id).prefix}_${i}`,
      lineages: "unchanged",
      limits: supervisor.limits,
      progress: supervisor.progress,
      enter: async (step) => void steps.push(step),
      event: nothing,
      reportMismatches: (found) => Promise.reject(new Error(JSON.stringify(found))),
      isOutOfRetries: () => true,
      background: (work) => work.catch(supervisor.interrupt),
    };
  });
  onTestFinished(async () => {
    ending.abort();
    const client = await databases[0].connect();
    for (const { slot } of streams) await dropSlot(client, slot);
    for (const database of databases) await database[Symbol.asyncDispose]();
  });
  return { original: databases[0], streams };
}

async function readWholeTables({ source, slot }) {
  const allTables = await source.use((client) => readTables(client, ["app"], { publication: slot }));
  return {
    subject: { schemas: ["app"], publication: slot, blocks: false },
    allTables,
    tables: allTables.map((table) => wholeTable(table)),
    isArmed: allTables.every((table) => table.published),
    arm: () => publish(source, slot, allTables),
    builder: null,
    fenceTarget: nothing,
  };
}

async function follow(stream) {
  const tables = await prepare(stream, {
    readTables: () => readWholeTables(stream),
    armed: nothing,
    afterFailover: nothing,
    beforeTargetChanges: nothing,
  });
  await copy(stream, tables);
  await index(stream, tables);
  return { tables, applier: await catchUp(stream, tables) };
}

const rowsOf = (database) => database.query("select * from app.t order by id");

test("one attempt keeps two targets current, with no move around it", async () => {
  const { original, streams } = await startStreams(2);
  await original.query(ROWS);
  const following = [];
  for (const stream of streams) {
    await stream.target.change(createStreamSql(stream.key));
    following.push({ stream, ...(await follow(stream)) });
  }
  await original.query(CHANGES);

  for (const { stream, tables, applier } of following) {
    expect(await verify(stream, tables, applier)).toMatchObject({ tables: 1, rows: "911" });
    expect(await rowsOf(stream.database)).toEqual(await rowsOf(original));
    expect(stream.steps).toEqual(["copy", "index", "catch-up", "verify"]);
  }
});

test("a target that has the rows as of some LSN follows from there, and nothing is copied", async () => {
  const { original, streams } = await startStreams(1);
  const [stream] = streams;
  const { source, target, key, slot, database } = stream;
  await (await readWholeTables(stream)).arm();
  const { tables, subject } = await readWholeTables(stream);
  await createSlot(source, slot);
  // The slot has these inserts too, and applying them again would break the key.
  await Promise.all([original.query(ROWS), database.query(ROWS)]);
  const [{ lsn }] = await source.rows("select pg_current_wal_lsn() as lsn");
  await original.query(CHANGES);
  const fingerprint = await source.use((client) => readFingerprint(client, subject));
  await target.change(`${recordFinishedCopySql(key, tables.map(asRecord), fingerprint, stream.lineages)};
    ${startStreamAtSql(key, parseLsn(lsn))}`);

  await follow(stream);

  expect(await rowsOf(database)).toEqual(await rowsOf(original));
  expect(stream.steps).toEqual(["catch-up"]);
});

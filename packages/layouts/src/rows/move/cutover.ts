import type { Move } from "@reshard/contract";
import {
  emitMarker,
  forgetMoveSql,
  hasConfirmed,
  moveNames,
  readGivenBlocks,
  readLeaves,
  readReferenceStreams,
  recordGivenBlockSql,
  recordKnownSql,
} from "@reshard/node";
import {
  type Fingerprinted,
  literal,
  matchAccessSql,
  readAccess,
  readRecord,
  tableKey,
  withClient,
} from "@reshard/postgres";
import { asRecord, changeTables, type NodeLink, Restart, type Stream, waitUntil } from "@reshard/replication";
import { ReshardError, refuse } from "@reshard/shardmap";
import { prepareReverseStream, type Retirement } from "@reshard/switchover";
import type { LayoutStream, MoveAttempt } from "../../layout.ts";
import { type Block, type Sequence, takeBlockSql } from "../sequences/blocks.ts";
import { planBlocks } from "../sequences/index.ts";
import { isReference } from "../tables/classes.ts";
import { checkParting, looseKeys } from "../tables/crossings.ts";
import type { Sharding } from "../tables/sharding.ts";
import { byKey, movingTables, publishTables, readTablesOn, type Selection, travelling } from "./tables.ts";

/**
 * A scan for rows that the move would part is not repeated until it has been left for this many times as long as it
 * took.
 */
const SCAN_BACKOFF = 5;
const HOME_TIMEOUT_MS = 10_000;

/** The commit point changes only the ownership rows: the source's tables stay, and its fence refuses the shards. */
export async function readyCutover(
  attempt: MoveAttempt,
  stream: LayoutStream,
  ours: Sharding,
  selection: Selection,
  subject: Fingerprinted,
): Promise<Retirement> {
  const { source, target, key } = stream;
  const { keyspace, schemas } = ours;
  const { shared, existing } = selection;
  // The source's tables as they are now become the old copy. Later DDL there calls this cutover off.
  await source.change(recordKnownSql(key, await source.use((client) => readLeaves(client, schemas, key))));
  if (shared) await awaitReferences(attempt, stream, ours);
  if (!existing) await copySchemaAccess(stream, schemas);
  const theirs = await readTablesOn(target, keyspace);
  await shareSequences(attempt, stream, ours, selection);
  if (stream.kind === "forward") {
    const reverse = { ...selection, shared: true, existing: ours };
    await prepareReverseStream(stream, subject, {
      publish: async (name) =>
        publishTables(target, name, travelling(await readTablesOn(target, keyspace, name), true)),
      describe: async (name) =>
        movingTables(await readTablesOn(target, keyspace, name), reverse).map(asRecord),
    });
  }

  const stamps = byKey(existing ?? theirs);
  let nextScanAt = 0;
  return {
    obstacles: "false",
    creators: "false",
    sql: "",
    subject,
    viewSchemas: existing ? [] : schemas,
    async confirm() {
      await confirmSameMigrations(stream, schemas);
      // A slow scan cannot run before every try, as the quiet moment that the try has waited for would be over.
      if (performance.now() > nextScanAt) {
        const started = performance.now();
        await confirmUnparted(attempt.move, source, ours);
        nextScanAt = performance.now() + (performance.now() - started) * SCAN_BACKOFF;
      }
      const now = byKey(await readTablesOn(target, keyspace));
      const keys = travelling(ours, shared).map(tableKey);
      if (keys.some((key) => now.get(key)?.stamp !== stamps.get(key)?.stamp))
        throw new Restart(`the tables on ${target.name} changed`);
    },
    beforeTry: async () => async () => {},
    isUnchanged: async () => true,
  };
}

/** Refuses if a foreign key ties a row of the moving shards to one that stays. */
export function confirmUnparted(move: Move, node: NodeLink, sharding: Sharding): Promise<void> {
  const shards = move.shards.map(({ id }) => id);
  return node.use(async (client) => {
    for (const loose of looseKeys(sharding)) {
      await client.query(`begin; set local statement_timeout = ${move.options.maxSnapshotAgeMs}`);
      const findings = await checkParting(client, sharding, loose, shards);
      await client.query("commit");
      refuse(findings);
    }
  });
}

async function copySchemaAccess({ source, target }: Stream, schemas: string[]): Promise<void> {
  const read = (node: NodeLink) => node.use((client) => readAccess(client, schemas));
  const [wanted, current] = await Promise.all([read(source), read(target)]);
  await target.change(current.map((access, i) => matchAccessSql(access, wanted[i] ?? access)).join(""));
}

/**
 * A node's record stands for all its shards. Rows that went between unequal records would miss a migration, or get it
 * twice.
 */
async function confirmSameMigrations({ source, target }: Stream, schemas: string[]): Promise<void> {
  const read = async (node: NodeLink) => {
    const record = await node.use((client) => readRecord(client, schemas));
    return new Set(
      record.map(({ name, steps }) => (steps === undefined ? name : `${name} up to step ${steps}`)),
    );
  };
  const [ours, theirs] = await Promise.all([read(source), read(target)]);
  const [odd] = ours.symmetricDifference(theirs);
  if (odd === undefined) return;
  throw new ReshardError(
    "tables-differ",
    `Node ${ours.has(odd) ? source.name : target.name} has migration ${odd}, and the other node has not.`,
    "Run `reshard migrate` again. If a node's tables were made by hand, record that with --mark-applied.",
  );
}

/** The shards' rows refer to the reference tables, so the target must have all that their home has committed by now. */
async function awaitReferences(
  attempt: MoveAttempt,
  { target, signal }: Stream,
  { keyspace, tables }: Sharding,
) {
  const { name, layout } = keyspace;
  if (!layout.home || target.name === layout.home || !tables.some(isReference)) return;
  const home = await attempt.control.nodes.address(layout.home);
  const bounded = () => ({ signal: AbortSignal.any([signal, AbortSignal.timeout(HOME_TIMEOUT_MS)]) });
  const marker = await withClient(home, emitMarker, bounded());
  await waitUntil(target, `the reference tables to reach ${target.name}`, async () => {
    const stream = (await target.use((client) => readReferenceStreams(client, name))).find(
      ({ built }) => built,
    );
    if (!stream) return false;
    const slot = moveNames(stream.move).stream("forward");
    return withClient(home, (client) => hasConfirmed(client, slot, marker), bounded());
  });
}

type Bounds = Pick<Block, "min" | "max">;

/** Changes a sequence's bounds only if they are still `from`, and then runs `also`. ALTER takes the lock first. */
function reboundSql({ name }: Sequence, from: Bounds, to: Bounds, also = ""): string {
  return `do ${literal(`begin
    alter sequence ${name} no cycle;
    if exists (select from pg_sequence where seqrelid = ${literal(name)}::regclass
               and seqmin = ${from.min} and seqmax = ${from.max}) then
      alter sequence ${name} minvalue ${to.min} maxvalue ${to.max}; ${also}
    end if;
  exception when undefined_table then null; end`)};`;
}

/** Gives the target a block of each sequence for which it has none, from the far end of the source's. */
async function shareSequences(
  attempt: MoveAttempt,
  { source, target, key, names }: LayoutStream,
  ours: Sharding,
  { shards, shared, existing }: Selection,
): Promise<void> {
  const { sequences, findings, blocks } = await source.use((from) =>
    target.use((to) => planBlocks(from, to, ours, existing, shards.length)),
  );
  const readGiven = async () =>
    new Map(
      (await source.use((client) => readGivenBlocks(client, key))).map(({ sequence, block }) => [
        sequence,
        block.take,
      ]),
    );
  const earlier = await readGiven();
  refuse(findings.filter(({ object }) => !earlier.has(object)));
  if (blocks.length > 0) await attempt.record(source.name, { sequence: names.prefix });

  for (const { sequence, kept, given } of blocks.filter((block) => !earlier.has(block.sequence.name))) {
    const record = recordGivenBlockSql(key, sequence.name, {
      take: takeBlockSql(sequence.name, given),
      giveBack: shared ? null : reboundSql(sequence, kept, sequence),
    });
    await changeTables(
      source,
      `divide ${sequence.name}`,
      [sequence.oid],
      reboundSql(sequence, sequence, kept, record),
    );
  }

  const given = await readGiven();
  const needy = [...blocks.map(({ sequence }) => sequence.name), ...findings.map(({ object }) => object)];
  if (needy.some((name) => !given.has(name))) throw new Restart("another move has divided a sequence");
  // The sequences of reference and local tables need no block, but were made without their bounds.
  const unshared = existing ? [] : sequences.filter((sequence) => !sequence.shared);
  await target.change(
    [
      ...needy.map((name) => given.get(name)),
      ...unshared.map((sequence) => takeBlockSql(sequence.name, { ...sequence, start: sequence.reached })),
      ...unshared.map(({ name, reached }) => `select setval(${literal(name)}, ${reached});`),
    ].join(""),
  );
}

/** After a cancel, the source gets back the blocks that nobody has drawn from. */
export async function returnBlocks({ id, switchedAt }: Move, node: NodeLink): Promise<void> {
  for (const { oid, block } of switchedAt ? [] : await node.use((client) => readGivenBlocks(client, id)))
    if (oid && block.giveBack) await changeTables(node, "restore a sequence", [oid], block.giveBack);
  await node.change(forgetMoveSql(id, ["blocks"]));
}

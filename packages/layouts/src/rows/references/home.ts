import {
  isHomeSql,
  lockReferenceStreamsSql,
  type Membership,
  type RowsKeyspace,
  setHomeSql,
} from "@reshard/node";
import { evictAutovacuum, ident, literal, lockBriefly, one, type Queryable } from "@reshard/postgres";
import { type Finding, finding } from "@reshard/shardmap";
import { referenceFenceSql } from "../fence/triggers.ts";
import { areApart, roomOf, type Sequence } from "../sequences/blocks.ts";
import { readSequenceStates } from "../sequences/index.ts";
import { byOid, type ClassedTable, labelOf } from "../tables/classes.ts";
import type { ConnectedTables } from "../tables/fit.ts";
import { readSharding, referenceTables, type Sharding } from "../tables/sharding.ts";

/** SHARE ROW EXCLUSIVE stops writers, and neither readers nor the checks of foreign keys. */
export const stopWritersSql = (tables: ClassedTable[]): string =>
  tables.length > 0
    ? `lock table ${tables.map(({ schema, name }) => ident(schema, name))} in share row exclusive mode;`
    : "";

/** Makes a node act on the home that the keyspace names. It fails on one that knows of a later home. */
export function recordHomeSql(sharding: Sharding, node: string): string {
  const fences = referenceTables(sharding).map((table) => referenceFenceSql(sharding.keyspace, node, table));
  return `${fences.join("")} ${setHomeSql(sharding.keyspace)};`;
}

/** Lets writers into the new home's reference tables, or has another node's refusals name it. */
export async function adoptHome(client: Queryable, keyspace: RowsKeyspace, node: string): Promise<void> {
  const sharding = await readSharding(client, keyspace);
  const tables = referenceTables(sharding);
  await evictAutovacuum(
    client,
    tables.map(({ oid }) => oid),
  );
  // A transaction of the reference stream locks its attempt row, and only then checks whether the node is the home.
  await lockBriefly(
    client,
    { oid: tables[0]?.oid ?? 0, name: `${tables.map(labelOf).join(", ")} on node ${node}` },
    `${lockReferenceStreamsSql(keyspace.name)}; ${stopWritersSql(tables)}${recordHomeSql(sharding, node)}`,
  );
}

/**
 * What a reference stream brings is older than what a home has. The error is a transient one, as that stream is about
 * to end.
 */
export function refuseAtHomeSql(keyspace: string, node: string): string {
  return `do ${literal(`begin
    if ${isHomeSql(keyspace, node)} then
      raise exception 'this node has become the home' using errcode = 'serialization_failure';
    end if; end`)}`;
}

/**
 * Moves and new layouts fence reference tables by the map. If that has missed a change of home, as after a restore of
 * the control database, they would make the former home writable, and its older rows would replace the newer.
 */
export function checkHomeRecord(
  { name, layout }: RowsKeyspace,
  node: string,
  member: Membership | undefined,
): Finding[] {
  const home = member?.keyspace.layout.home ?? layout.home;
  if (!layout.reference?.length || (home === node) === (layout.home === node)) return [];
  const message = `Node ${node} has ${home} on record as the home of ${name}, and the map has ${layout.home}.`;
  return [finding("ownership-mismatch", node, message)];
}

/** How many values the old home keeps, at most. */
const SEQUENCE_GAP = 1000n;

/** A sequence that only the home draws from, and the sequence of that name on the next home. */
export interface HomeSequence {
  ours: Sequence;
  theirs: Sequence | undefined;
}

/**
 * The sequences of reference tables. One that sharded tables use too, or once did, is left out: each node has a block
 * of it.
 */
export async function findHomeSequences(
  home: ConnectedTables,
  next: ConnectedTables,
): Promise<HomeSequence[]> {
  const [onHome, onNext] = await Promise.all([
    readSequenceStates(home.client, home.sharding),
    readSequenceStates(next.client, next.sharding),
  ]);
  const references = byOid(referenceTables(home.sharding));
  return onHome
    .filter(({ drawers, shared }) => !shared && drawers.some((oid) => references.has(oid)))
    .map((ours) => ({ ours, theirs: onNext.find(({ name }) => name === ours.name) }))
    .filter(({ ours, theirs }) => !theirs || !areApart(ours, theirs));
}

/** LOCK TABLE refuses a sequence. An ALTER that changes nothing holds back nextval, and lets SELECT through. */
export function stopDrawingSql(sequences: HomeSequence[]): string {
  return sequences.map(({ ours }) => `alter sequence ${ours.name} increment ${ours.increment};`).join("");
}

/**
 * Puts the next home's sequences past the home's, while another session holds `stopDrawingSql` there. No trigger fences
 * nextval, so this returns the statements by which that session ends the home's sequences where the next home's begin.
 */
export async function carrySequences(home: Queryable, next: Queryable, sequences: HomeSequence[]) {
  let endSql = "";
  for (const { ours, theirs } of sequences) {
    const { name, increment } = ours;
    const isPast = (a: bigint, b: bigint) => (a - b) * increment > 0n;
    const bound = increment > 0n ? "max" : "min";
    const state = await one<{ reached: string }>(home, `select last_value as reached from ${name}`);
    const reached = BigInt(state.reached);
    const last = reached + increment * gapOf(roomOf({ ...ours, reached }));
    if (last !== reached) endSql += endAtSql(ours, last);
    // If the next home was the home before, its sequence was ended then, and needs its bound back.
    if (theirs && isPast(ours[bound], theirs[bound]) && !isPast(theirs[bound], last))
      await next.query(`alter sequence ${name} ${bound}value ${ours[bound]}`);
    if (!theirs || !isPast(theirs.reached, last))
      await next.query("select setval($1, $2)", [name, String(last)]);
  }
  return endSql;
}

/**
 * How many values the old home keeps: a hundredth of what is left, but at least one, as MAXVALUE must be above
 * MINVALUE.
 */
function gapOf(room: bigint): bigint {
  if (room <= 0n) return 0n;
  return room / 100n < SEQUENCE_GAP ? room / 100n || 1n : SEQUENCE_GAP;
}

/** Makes `last` the sequence's final value. START must lie within the bounds too. One that cycles is left as it is. */
function endAtSql({ oid, increment }: Sequence, last: bigint): string {
  const [bound, nearer] = increment > 0n ? ["maxvalue", "least"] : ["minvalue", "greatest"];
  return `do ${literal(`declare s pg_sequence; begin
    select * into strict s from pg_sequence where seqrelid = ${oid};
    if not s.seqcycle then
      execute format('alter sequence %s ${bound} ${last} start %s', s.seqrelid::regclass, ${nearer}(s.seqstart, ${last}));
    end if; end`)};`;
}

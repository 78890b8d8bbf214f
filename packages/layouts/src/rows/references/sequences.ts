import type { Queryable } from "@reshard/postgres";
import { literal, one, rows } from "@reshard/postgres";
import type { Sequence } from "../sequences/blocks.ts";
import { areApart, roomOf } from "../sequences/blocks.ts";
import { readSequenceStates } from "../sequences/states.ts";
import type { ConnectedTables } from "../tables/fit.ts";
import { referenceTables } from "../tables/sharding.ts";

/** How many values the old home keeps, at most. */
const SEQUENCE_GAP = 1000n;

/** A sequence that follows the home, and the sequence of that name on the next home. */
export interface HomeSequence {
  ours: Sequence;
  theirs: Sequence | undefined;
}

/** Those that reference tables draw from. Any that sharded tables use too, or once did, has a block on each node. */
export async function findHomeSequences(
  home: ConnectedTables,
  heir: ConnectedTables,
): Promise<HomeSequence[]> {
  const [onHome, onHeir] = await Promise.all([
    readSequenceStates(home.client, home.sharding),
    readSequenceStates(heir.client, heir.sharding),
  ]);
  const drawn = await rows<{ oid: number }>(
    home.client,
    `select objid as oid from pg_depend where classid = 'pg_class'::regclass and refobjid = any($1::oid[])
     union select refobjid from pg_depend join pg_attrdef d on classid = 'pg_attrdef'::regclass and d.oid = objid
     where adrelid = any($1::oid[])`,
    [referenceTables(home.sharding).map(({ oid }) => oid)],
  );
  return onHome
    .filter(({ oid, shared }) => !shared && drawn.some((other) => other.oid === oid))
    .map((ours) => ({ ours, theirs: onHeir.find(({ name }) => name === ours.name) }))
    .filter(({ ours, theirs }) => !theirs || !areApart(ours, theirs));
}

/** LOCK TABLE refuses a sequence. An ALTER that changes nothing holds back nextval, and lets SELECT through. */
export function stopDrawingSql(sequences: HomeSequence[]): string {
  return sequences.map(({ ours }) => `alter sequence ${ours.name} increment ${ours.increment};`).join("");
}

/**
 * Puts the heir's sequences past the home's, while another session holds `stopDrawingSql` there. No trigger fences
 * nextval, so this returns the statements by which that session ends the home's sequences where the heir's begin.
 */
export async function carrySequences(home: Queryable, heir: Queryable, sequences: HomeSequence[]) {
  let endSql = "";
  for (const { ours, theirs } of sequences) {
    const { name, increment } = ours;
    const isPast = (a: bigint, b: bigint) => (a - b) * increment > 0n;
    const bound = increment > 0n ? "max" : "min";
    const state = await one<{ reached: string }>(home, `select last_value as reached from ${name}`);
    const reached = BigInt(state.reached);
    const last = reached + increment * gapOf(roomOf({ ...ours, reached }));
    if (last !== reached) endSql += endAtSql(ours, last);
    // A former home's sequence was ended in the same way.
    if (theirs && isPast(ours[bound], theirs[bound]) && !isPast(theirs[bound], last))
      await heir.query(`alter sequence ${name} ${bound}value ${ours[bound]}`);
    if (!theirs || !isPast(theirs.reached, last))
      await heir.query("select setval($1, $2)", [name, String(last)]);
  }
  return endSql;
}

/** A hundredth of what is left, but at least one value, as MAXVALUE must be above MINVALUE. */
function gapOf(room: bigint): bigint {
  if (room <= 0n) return 0n;
  return room / 100n < SEQUENCE_GAP ? room / 100n || 1n : SEQUENCE_GAP;
}

/** START must lie within the bounds. A sequence that cycles may repeat itself, and would only do so sooner. */
function endAtSql({ oid, increment }: Sequence, last: bigint): string {
  const [bound, nearer] = increment > 0n ? ["maxvalue", "least"] : ["minvalue", "greatest"];
  return `do ${literal(`declare s pg_sequence; begin
    select * into strict s from pg_sequence where seqrelid = ${oid};
    if not s.seqcycle then
      execute format('alter sequence %s ${bound} ${last} start %s', s.seqrelid::regclass, ${nearer}(s.seqstart, ${last}));
    end if; end`)};`;
}

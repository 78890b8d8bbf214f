import { findTransactions, ident, literal, messageOf, outlast, sqlState } from "@reshard/postgres";
import type { Attempt } from "../../runtime/attempt.ts";
import type { Leg } from "../../runtime/leg.ts";
import type { NodeLink } from "../../runtime/node-link.ts";
import { shardsOf } from "./shards.ts";

// A GRANT, REVOKE or COMMENT that found its object before the commit point can still change the old copy after it.
// Only an event trigger can refuse that. So the commit point records the privileges and comments, and whatever
// differs while transactions from before it are open is repeated on the new owner.

const MOST_NAMED = 20;
/** A missing object, role or privilege. */
const CANNOT_REPEAT = /^(42|3F|0L|2B)/;

/** For the cutover's transaction, once it has renamed the schemas. */
export function recordAnnotationsSql({ move }: Attempt): string {
  const id = literal(move.id);
  return `update reshard.streams set annotations = reshard.annotations(${id}) where move = ${id}`;
}

/** From here on, a change of the old copy is reshard's own or the operator's, and is not meant for the owner. */
export function forgetAnnotationsSql({ move }: Attempt): string {
  return `update reshard.streams set annotations = null where move = ${literal(move.id)} and annotations is not null`;
}

export async function carryLateDdl(attempt: Attempt, old: NodeLink): Promise<void> {
  const { owner, names, move, lease } = attempt;
  const [late] = await old.rows<{ statements: [command: string, rest: string][]; now: string }>(
    `select reshard.annotation_changes(annotations, now) as statements, now::text
     from (select annotations, reshard.annotations(move) as now from reshard.streams
           where move = $1 and annotations is not null offset 0) s`,
    [move.id],
  );
  if (!late?.statements.length) return;
  const ownNames = new Map(shardsOf(attempt).map(({ id, schema }) => [names.retired(id), ident(schema)]));
  const retired = new RegExp(`${names.prefix}_retired_\\d+`, "g");
  const outcomes: string[] = [];
  for (const [command, rest] of late.statements) {
    const sql = `${command.replace(retired, (name) => ownNames.get(name) ?? name)} ${rest}`;
    const failure = await owner.change(sql).catch((error) => {
      if (!CANNOT_REPEAT.test(sqlState(error) ?? "")) throw error;
      return ` (which failed: ${messageOf(error)})`;
    });
    outcomes.push(sql + (failure ?? ""));
  }
  await lease.event(
    "late-ddl",
    `${outcomes.length} change(s) reached the old copy on ${old.name} after the cutover, and were repeated on ` +
      `${owner.name}: ${outcomes.slice(0, MOST_NAMED).join("; ")}`,
  );
  await old.change(`update reshard.streams set annotations = ${literal(late.now)}
    where move = ${literal(move.id)} and annotations is not null`);
}

/** Looks now, and again whenever one of the transactions that are open on the old owner has ended. */
export async function watchForLateDdl(leg: Leg): Promise<void> {
  const { attempt, taker, signal, id } = leg;
  const recorded = await taker.rows(
    `select from reshard.streams where move = ${id} and annotations is not null`,
  );
  if (recorded.length === 0) return;
  let open = await taker.use(findTransactions);
  await carryLateDdl(attempt, taker);
  const stillOpen = async () => {
    const present = new Set((await taker.use(findTransactions)).map(({ id }) => id));
    const left = open.filter(({ id }) => present.has(id));
    if (left.length < open.length) await carryLateDdl(attempt, taker);
    open = left;
    return left;
  };
  leg.background(
    outlast(stillOpen, signal, () => {}).then(() => taker.change(forgetAnnotationsSql(attempt))),
  );
}

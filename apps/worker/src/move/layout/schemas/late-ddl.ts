import { findTransactions, ident, literal, messageOf, outlast, sqlState } from "@reshard/postgres";
import type { NodeLink } from "@reshard/replication";
import type { Attempt } from "../../attempt.ts";
import type { MoveStream } from "../../stream.ts";
import { shardsOf } from "./shards.ts";

// A GRANT, COMMENT or setval that found its object before the commit point can still change the old copy after it.
// So the commit point records the privileges and comments, and whatever differs while transactions from before it are
// open is repeated on the new owner. Other DDL can do so only in the moment of the commit, and is reported.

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

interface Changes {
  statements: [command: string, rest: string][];
  /** Those that changed in a way which cannot be repeated. */
  objects: string[];
  sequences: string | null;
  now: string;
}

export async function carryLateDdl(attempt: Attempt, old: NodeLink): Promise<void> {
  const { owner, lease } = attempt;
  const id = literal(attempt.move.id);
  const [late] = await old.rows<Changes>(
    `${old.receiverGuard};
     select reshard.annotation_changes(annotations, now) as statements, reshard.changed_objects(annotations, now) as objects,
            reshard.revived_sequences(${id})::text as sequences, now::text
     from (select annotations, reshard.annotations(move) as now from reshard.streams
           where move = ${id} and annotations is not null offset 0) s`,
  );
  if (!late) return;
  const { repeated, failed } = await repeatOnOwner(attempt, late);
  const lost = [...failed, ...late.objects];
  if (repeated.length + lost.length === 0) return;
  const list = (what: string, all: string[]) =>
    all.length > 0 ? ` ${all.length} ${what}: ${all.slice(0, MOST_NAMED).join("; ")}.` : "";
  await lease.event(
    "late-ddl",
    `Changes reached the old copy on ${old.name} after the cutover.${list(`were repeated on ${owner.name}`, repeated)}${list(
      "could not be repeated, and must be made there by hand",
      lost,
    )}`,
  );
  await old.change(
    `update reshard.streams set annotations = ${literal(late.now)} where move = ${id} and annotations is not null`,
  );
}

async function repeatOnOwner(attempt: Attempt, { statements, sequences }: Changes) {
  const { owner, names, move } = attempt;
  const ownNames = new Map(shardsOf(attempt).map(({ id, schema }) => [names.retired(id), ident(schema)]));
  const retired = new RegExp(`${names.prefix}_retired_\\d+`, "g");
  const [repeated, failed]: [string[], string[]] = [[], []];
  for (const [command, rest] of statements) {
    const sql = `${command.replace(retired, (name) => ownNames.get(name) ?? name)} ${rest}`;
    try {
      await owner.change(sql);
      repeated.push(sql);
    } catch (error) {
      if (!CANNOT_REPEAT.test(sqlState(error) ?? "")) throw error;
      failed.push(`${sql} (${messageOf(error)})`);
    }
  }
  if (sequences !== null) {
    const advance = `select call from reshard.advance_sequences(${literal(move.id)}, ${literal(sequences)}) call`;
    const calls = await owner.rows<{ call: string }>(`${owner.guard}; ${advance}`);
    repeated.push(...calls.map(({ call }) => call));
  }
  return { repeated, failed };
}

/** Looks now, and again whenever one of the transactions that are open on the old owner has ended. */
export async function watchForLateDdl(stream: MoveStream): Promise<void> {
  const { attempt, target, signal, id } = stream;
  const recorded = await target.rows(
    `select from reshard.streams where move = ${id} and annotations is not null`,
  );
  if (recorded.length === 0) return;
  let open = await target.use(findTransactions);
  await carryLateDdl(attempt, target);
  const stillOpen = async () => {
    const present = new Set((await target.use(findTransactions)).map(({ id }) => id));
    const left = open.filter(({ id }) => present.has(id));
    if (left.length < open.length) await carryLateDdl(attempt, target);
    open = left;
    return left;
  };
  stream.background(
    outlast(stillOpen, signal, () => {}).then(() => target.change(forgetAnnotationsSql(attempt))),
  );
}

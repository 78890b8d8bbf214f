import { hasAnnotations, type LateChanges, readLateChanges, replaceAnnotationsSql } from "@reshard/node";
import { findTransactions, ident, literal, messageOf, outlast, sqlState } from "@reshard/postgres";
import type { NodeLink, Stream } from "@reshard/replication";
import type { SchemasMove } from "./copies.ts";

// A GRANT, COMMENT or setval that found its object before the commit point can still change the old copy after it.
// So the commit point records the privileges and comments, and whatever differs while transactions from before it are
// open is repeated on the new owner. Other DDL can do so only in the moment of the commit, and is reported.

const MOST_NAMED = 20;
/** A missing object, role or privilege. */
const CANNOT_REPEAT = /^(42|3F|0L|2B)/;

export async function carryLateDdl(move: SchemasMove, old: NodeLink): Promise<void> {
  const { owner, lease } = move.attempt;
  const late = await old.use((client) => readLateChanges(client, old.receiverGuard, move.id));
  if (!late) return;
  const { repeated, failed } = await repeatOnOwner(move, late);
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
  await old.change(replaceAnnotationsSql(move.id, late.now));
}

async function repeatOnOwner(move: SchemasMove, { statements, sequences }: LateChanges) {
  const { names, shards } = move;
  const { owner } = move.attempt;
  const ownNames = new Map(shards.map(({ id, schema }) => [names.retired(id), ident(schema)]));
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

/**
 * Carries late changes over now, and again whenever one of the transactions that are open on the old owner has ended.
 */
export async function watchForLateDdl(move: SchemasMove, stream: Stream): Promise<void> {
  const { target, signal } = stream;
  if (!(await target.use((client) => hasAnnotations(client, move.id)))) return;
  let open = await target.use(findTransactions);
  await carryLateDdl(move, target);
  const stillOpen = async () => {
    const present = new Set((await target.use(findTransactions)).map(({ id }) => id));
    const left = open.filter(({ id }) => present.has(id));
    if (left.length < open.length) await carryLateDdl(move, target);
    open = left;
    return left;
  };
  stream.background(
    outlast(stillOpen, signal, () => {}).then(() => target.change(replaceAnnotationsSql(move.id, null))),
  );
}

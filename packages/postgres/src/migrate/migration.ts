import { createHash } from "node:crypto";
import type { Finding } from "@reshard/shardmap";
import { copyRefusal, invalidMigration, type Parsed, split } from "./split.ts";
import { describeStatement, type Statement } from "./statement.ts";
import { classifyNames } from "./undo-names.ts";
import { type Ambiguity, upPartOf } from "./undo-sections.ts";

interface MigrationFile {
  name: string;
  sql: string;
}

export interface Migration {
  name: string;
  checksum: string;
  /** Each is one transaction, or one statement that cannot be in any. Only a refused file has none. */
  steps: Statement[][];
  /** Set if running the file might run an undo script. A shard that has it in its record is not held up by that. */
  refusal?: Finding;
}

const MAX_STEPS = 1000;
const UNCLEAR_NAME: Ambiguity = {
  line: null,
  fault: "its name may be that of an undo script, which must not run.",
  hint: "If it is one, leave it out. If it is a migration, end its name in .up.sql.",
};
const SERVER_WIDE = [
  "CreatedbStmt",
  "DropdbStmt",
  "CreateTableSpaceStmt",
  "DropTableSpaceStmt",
  "AlterSystemStmt",
  "DiscardStmt",
];
const collator = new Intl.Collator("en", { numeric: true });

/** Numbers count as numbers, so 9_x comes before 10_x. */
export const byName = (a: { name: string }, b: { name: string }): number =>
  collator.compare(a.name, b.name) || Number(a.name > b.name) - Number(a.name < b.name);

export const checksumOf = (text: string): string =>
  createHash("sha256").update(text).digest("hex").slice(0, 32);

/**
 * The files in the order in which they are applied, without undo scripts and undo sections.
 * Refuses any that could not be applied exactly once.
 */
export async function readMigrations(files: MigrationFile[]): Promise<Migration[]> {
  const sorted = files.toSorted(byName);
  const kinds = classifyNames(sorted.map(({ name }) => name));
  const migrations: Migration[] = [];
  for (const [index, file] of sorted.entries()) {
    if (kinds[index] === "undo") continue;
    if (file.name === migrations.at(-1)?.name)
      throw invalidMigration(file.name, null, "two files have this name.", "Rename one of them.");
    migrations.push(await readMigration(file, kinds[index] === "unclear"));
  }
  if (sorted[0] && migrations.length === 0) {
    const hint = "To take a change back, write a new migration.";
    throw invalidMigration(sorted[0].name, null, "it is an undo script, and those are never run.", hint);
  }
  return migrations;
}

async function readMigration({ name, sql }: MigrationFile, hasUnclearName: boolean): Promise<Migration> {
  // A checkout on another system must have the same checksum, and make the same functions.
  const text = sql.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
  if (text.includes("\0") || !text.isWellFormed())
    throw invalidMigration(name, null, "it is not UTF-8 text.", "Save it as UTF-8.");
  const checksum = checksumOf(text.trim());
  const up = hasUnclearName ? UNCLEAR_NAME : upPartOf(text);
  if (typeof up === "string") return { name, checksum, steps: await readSteps(name, up) };
  const { code, message, hint } = invalidMigration(name, up.line, up.fault, up.hint);
  return { name, checksum, steps: [], refusal: { code, object: name, message, hint } };
}

async function readSteps(name: string, text: string): Promise<Statement[][]> {
  const parsed = unwrap(await split(name, text));
  if (parsed.length === 0) {
    const hint = "Write the migration or delete the file. If it is to do nothing, write `select;`.";
    throw invalidMigration(name, null, "it has no statement.", hint);
  }
  const steps: Statement[][] = [];
  for (const one of parsed) {
    confirmAllowed(name, one);
    const [statement, last] = [describeStatement(one), steps.at(-1)];
    if (last && !last[0]?.standalone && !statement.standalone) last.push(statement);
    else steps.push([statement]);
  }
  if (steps.length > MAX_STEPS)
    throw invalidMigration(name, null, `it needs over ${MAX_STEPS} transactions.`, "Split the file.");
  return steps;
}

const transactionKind = (parsed: Parsed | undefined) =>
  (parsed && "TransactionStmt" in parsed.node && parsed.node.TransactionStmt.kind) || "";

/** A BEGIN and COMMIT around the whole file ask for what it gets anyway. */
function unwrap(parsed: Parsed[]): Parsed[] {
  const wrapped =
    /BEGIN|START/.test(transactionKind(parsed[0])) && /COMMIT$/.test(transactionKind(parsed.at(-1)));
  return wrapped ? parsed.slice(1, -1) : parsed;
}

function confirmAllowed(file: string, parsed: Parsed): void {
  const { node, line, sql } = parsed;
  const head = () => sql.split(/\s+/, 2).join(" ");
  if ("TransactionStmt" in node && !/SAVEPOINT|RELEASE|ROLLBACK_TO/.test(transactionKind(parsed))) {
    const hint = "Take it out, as each file is one transaction. For several, write several files.";
    throw invalidMigration(file, line, `${head()} would part the migration from its record.`, hint);
  }
  if ("CopyStmt" in node && !node.CopyStmt.filename) throw copyRefusal(file, line);
  if (SERVER_WIDE.some((kind) => kind in node))
    throw invalidMigration(file, line, `${head()} is no change to a shard.`, "Take it out.");
}

import { ReshardError } from "@reshard/shardmap";
import type { Node, RawStmt, SqlError } from "libpg-query";

export interface Parsed {
  sql: string;
  line: number;
  node: Node;
}

/** pg_dump writes one pair of these, for psql. */
const RESTRICT = /^\\(un)?restrict \w+[ \t]*$/;
const MAX_RESTRICTS = 8;

export function invalidMigration(file: string, line: number | null, fault: string, hint: string) {
  return new ReshardError("invalid-migration", `${file}${line ? `, line ${line}` : ""}: ${fault}`, hint);
}

/** A file's statements, as PostgreSQL's own parser divides them. */
export async function split(file: string, text: string): Promise<Parsed[]> {
  if (text.trim() === "") return [];
  const { source, statements } = await parseAround(file, text, MAX_RESTRICTS);
  // A statement's place is counted in bytes.
  const bytes = Buffer.from(source);
  let [line, counted] = [1, 0];
  return statements.map(({ stmt, stmt_location: start = 0, stmt_len: length }) => {
    for (; counted < start; counted++) if (bytes[counted] === 10) line++;
    return { sql: bytes.toString("utf8", start, length && start + length), line, node: stmt as Node };
  });
}

async function parseAround(
  file: string,
  source: string,
  triesLeft: number,
): Promise<{ source: string; statements: RawStmt[] }> {
  // Only a process that migrates pays for loading the parser.
  const { parse } = await import("libpg-query");
  try {
    return { source, statements: (await parse(source)).stmts ?? [] };
  } catch (error) {
    const { message, sqlDetails } = error as SqlError;
    // An error's place is counted in characters.
    const head = [...source].slice(0, sqlDetails?.cursorPosition ?? 0).join("");
    const [rest = ""] = source.slice(head.length).split("\n", 1);
    if (RESTRICT.test(rest) && triesLeft > 0)
      return parseAround(file, `${head} ${source.slice(head.length + rest.length)}`, triesLeft - 1);
    const line = head.split("\n").length;
    if (/from stdin;$/im.test(head)) throw copyRefusal(file, line);
    if (rest.startsWith("\\")) {
      const hint = "Take it out, as a migration is plain SQL.";
      throw invalidMigration(file, line, `${rest.split(/\s/, 1)} is a command of psql.`, hint);
    }
    throw invalidMigration(file, line, `${message.slice(0, 200)}.`, "Correct the SQL.");
  }
}

export const copyRefusal = (file: string, line: number) =>
  invalidMigration(
    file,
    line,
    "COPY cannot read from STDIN or write to STDOUT here.",
    "Use INSERT. pg_dump does with --inserts, and leaves the rows out with --schema-only.",
  );

import { stat } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { ReshardError } from "@reshard/shardmap/error";
import { glob } from "tinyglobby";
import { readText } from "./text.ts";

interface SqlFile {
  name: string;
  sql: string;
}

const MAX_MB = 2;
/** Some tools give each migration a folder, and its file always the same name. */
const UNNAMED = /^(migration|up)\.sql$/i;

const invalid = (message: string, hint: string) => new ReshardError("invalid-file", message, hint);

/** The SQL files among `paths`, and in those that are folders. A file's name is the same by either way. */
export async function readSqlFiles(paths: string[]): Promise<SqlFile[]> {
  const files: SqlFile[] = [];
  let room = MAX_MB * 1_000_000;
  const found = (await Promise.all(paths.map(expand))).flat();
  // The orchestrator leaves undo scripts out too, but is not told which folder a file is in.
  const { classifyNames } = await import("@reshard/postgres");
  const kinds = classifyNames(found.map((path) => resolve(path)));
  for (const path of found.filter((_, index) => kinds[index] !== "undo")) {
    const base = basename(path);
    const sql = await readText(path, MAX_MB).catch(unreadable(path));
    room -= Buffer.byteLength(sql);
    if (room < 0)
      throw invalid(`The files come to over ${MAX_MB} MB`, "Give only the newer ones, or fewer at a time.");
    const name = UNNAMED.test(base) ? `${basename(dirname(resolve(path)))}/${base}` : base;
    files.push({ name: name.normalize(), sql });
  }
  if (files.length > 0) return files;
  if (found.length > 0) {
    const message = `There are only undo scripts in ${paths.join(", ")}, and those are never run`;
    throw invalid(message, "To take a change back, write a new migration.");
  }
  throw invalid(
    `There is no migration in ${paths.join(", ")}`,
    "Give files or a folder of files that end in .sql.",
  );
}

async function expand(path: string): Promise<string[]> {
  if (!(await stat(path).catch(unreadable(path))).isDirectory()) return [path];
  const found = await glob(["*.[sS][qQ][lL]", "*/{migration,up}.sql"], {
    cwd: path,
    onlyFiles: false,
    expandDirectories: false,
  });
  return found.map((file) => join(path, file));
}

const unreadable =
  (path: string) =>
  (error: Error): never => {
    throw invalid(`Cannot read ${path}: ${error.message}`, "Give SQL files in UTF-8, or a folder of them.");
  };

import { ReshardError } from "@reshard/shardmap";

/** An entry of a pg_dump archive's table of contents. */
export interface ArchiveEntry {
  id: number;
  tag: string;
  type: string;
  section: "none" | "pre-data" | "data" | "post-data";
  create: string;
  drop: string;
  schema: string;
  tablespace: string | null;
  accessMethod: string | null;
  partitioned: boolean;
  owner: string;
  dependencies: number[];
}

const SECTIONS = ["none", "pre-data", "data", "post-data"] as const;
const OLDEST_MINOR = 14;
const NEWEST_MINOR = 16;

/**
 * Reads the table of contents of a custom-format archive. Unlike a SQL script, it keeps each object's
 * statements apart and says what the object depends on.
 */
export function readArchive(archive: Buffer): ArchiveEntry[] {
  const [major, minor = 0, , intSize = 0, offsetSize = 0] = archive.subarray(5);
  if (
    archive.toString("latin1", 0, 5) !== "PGDMP" ||
    major !== 1 ||
    minor < OLDEST_MINOR ||
    minor > NEWEST_MINOR
  ) {
    throw new ReshardError(
      "pg-dump-unsupported",
      `pg_dump wrote archive format ${major}.${minor}, which this release cannot read.`,
    );
  }
  let at = 11;
  const int = () => {
    const value = archive.readUIntLE(at + 1, intSize) * (archive[at] ? -1 : 1);
    at += 1 + intSize;
    return value;
  };
  const text = () => {
    const length = int();
    if (length < 0) return null;
    at += length;
    return archive.toString("utf8", at - length, at);
  };
  const skipTexts = (count: number) => {
    for (let i = 0; i < count; i++) text();
  };

  const compressionSize = minor >= 15 ? 1 : 1 + intSize;
  const timestampSize = 7 * (1 + intSize);
  at += compressionSize + timestampSize;
  skipTexts(3); // database name, server version, pg_dump version

  return Array.from({ length: int() }, (): ArchiveEntry => {
    const id = int();
    int(); // whether it has data
    skipTexts(2); // catalog and OID
    const head = { id, tag: text() ?? "", type: text() ?? "", section: SECTIONS[int() - 1] ?? "none" };
    const statements = { create: text() ?? "", drop: text() ?? "" };
    skipTexts(1); // COPY statement
    const place = { schema: text() ?? "", tablespace: text(), accessMethod: text() };
    const partitioned = minor >= 16 && int() === "p".charCodeAt(0);
    const owner = text() ?? "";
    skipTexts(1); // WITH OIDS
    const dependencies: number[] = [];
    for (let next = text(); next !== null; next = text()) dependencies.push(Number(next));
    at += 1 + offsetSize;
    return { ...head, ...statements, ...place, partitioned, owner, dependencies };
  });
}

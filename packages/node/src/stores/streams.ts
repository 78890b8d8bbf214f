// `reshard.streams`: one row for each move or reference stream that has a copy on this node.
import { exists, formatLsn, type Lsn, literal, parseLsn, type Queryable, rows } from "@reshard/postgres";

export interface StreamRow {
  /** The copy holds every transaction of the source whose commit starts before this LSN. */
  position: Lsn | null;
  /** Which servers and timelines the two nodes were when the stream began. With others, `position` means nothing. */
  lineages: string | null;
  /** The source's schema fingerprint when the copy's definition was last complete. */
  builtFor: string | null;
  /** The copy is to be dropped and made again from nothing. */
  needsRebuild: boolean;
  /** The stream has met something that it cannot apply, so the copy must be refreshed from a snapshot. */
  needsRefresh: boolean;
  /** The LSN of this node at which it became the owner. */
  openedAt: Lsn | null;
  /** Written on the source at the commit point: the pause's marker, and the target's server and timeline. */
  givenAt: Lsn | null;
  givenTo: string | null;
  /** The source's marker, written on the target once it is applied. A standby that has this has the whole copy. */
  sealedAt: Lsn | null;
}

const COLUMNS: Record<keyof StreamRow, string> = {
  position: "position",
  lineages: "lineages",
  builtFor: "built_for",
  needsRebuild: "condemned",
  needsRefresh: "needs_refresh",
  openedAt: "opened_at",
  givenAt: "given_at",
  givenTo: "given_to",
  sealedAt: "sealed_at",
};

type LsnField = "position" | "openedAt" | "givenAt" | "sealedAt";

export async function readStream(client: Queryable, move: string): Promise<StreamRow | undefined> {
  const columns = Object.entries(COLUMNS).map(([field, column]) => `${column} as "${field}"`);
  const [row] = await rows<Omit<StreamRow, LsnField> & Record<LsnField, string | null>>(
    client,
    `select ${columns} from reshard.streams where move = $1`,
    [move],
  );
  if (!row) return undefined;
  const lsn = (field: LsnField) => (row[field] === null ? null : parseLsn(row[field]));
  return {
    ...row,
    position: lsn("position"),
    openedAt: lsn("openedAt"),
    givenAt: lsn("givenAt"),
    sealedAt: lsn("sealedAt"),
  };
}

function sqlValue(value: Lsn | string | boolean | null): string {
  if (typeof value === "bigint") return literal(formatLsn(value));
  return typeof value === "string" ? literal(value) : String(value);
}

export function updateStreamSql(move: string, changes: Partial<StreamRow>): string {
  const assignments = Object.entries(changes).map(
    ([field, value]) => `${COLUMNS[field as keyof StreamRow]} = ${sqlValue(value)}`,
  );
  return `update reshard.streams set ${assignments.join(", ")} where move = ${literal(move)}`;
}

/** `feeds` is the keyspace whose reference tables the stream carries, if it is no move's. An existing row stays. */
export const createStreamSql = (move: string, feeds: string | null = null): string =>
  `insert into reshard.streams (move, feeds) values (${literal(move)}, ${sqlValue(feeds)}) on conflict do nothing`;

/** Sets the position unless there is one. It returns a row if the node has the stream. */
export const startStreamAtSql = (move: string, position: Lsn): string =>
  `update reshard.streams set position = coalesce(position, ${sqlValue(position)}) where move = ${literal(move)} returning 1`;

/** Records that the copy's definition is incomplete. It locks the row only if that is news. */
export const markUnbuiltSql = (move: string): string =>
  `${updateStreamSql(move, { builtFor: null })} and built_for is not null`;

/** The statements that put the tables into the operator's publications when this node next becomes the owner. */
export function setPublicationJoinsSql(
  move: string,
  column: "joins" | "rejoins",
  statements: string[],
): string {
  const array = `array[${statements.map(literal)}]::text[]`;
  return `update reshard.streams set ${column} = ${array} where move = ${literal(move)} and ${column} <> ${array}`;
}

/** The streams that bring a keyspace's reference tables to this node. */
export function readReferenceStreams(
  client: Queryable,
  keyspace: string,
): Promise<{ move: string; built: boolean }[]> {
  return rows(client, "select move, built_for is not null as built from reshard.streams where feeds = $1", [
    keyspace,
  ]);
}

/** Forgets the sequences' states that the commit point recorded. */
export const forgetSequencesSql = (move: string): string =>
  `update reshard.streams set sequences = null where move = ${literal(move)}`;

/** Annotations are the privileges and comments of a move's schemas. The commit point records the source's. */
export const recordAnnotationsSql = (move: string): string =>
  `update reshard.streams set annotations = reshard.annotations(${literal(move)}) where move = ${literal(move)}`;

/** Replaces the recorded annotations, if there are any. With null, later changes of the old copy are ignored. */
export const replaceAnnotationsSql = (move: string, annotations: string | null): string =>
  `update reshard.streams set annotations = ${sqlValue(annotations)} where move = ${literal(move)} and annotations is not null`;

export async function hasAnnotations(client: Queryable, move: string): Promise<boolean> {
  return exists(client, "select from reshard.streams where move = $1 and annotations is not null", [move]);
}

/** How an old copy differs from the annotations that are on record. */
export interface LateChanges {
  statements: [command: string, rest: string][];
  /** Those that changed in a way which cannot be repeated. */
  objects: string[];
  /** The states of the sequences that were set again after the commit point had exhausted them. */
  sequences: string | null;
  /** The annotations as they are now. */
  now: string;
}

export async function readLateChanges(
  client: Queryable,
  guard: string,
  move: string,
): Promise<LateChanges | undefined> {
  const [changes] = await rows<LateChanges>(
    client,
    `${guard};
     select reshard.annotation_changes(annotations, now) as statements, reshard.changed_objects(annotations, now) as objects,
            reshard.revived_sequences(${literal(move)})::text as sequences, now::text
     from (select annotations, reshard.annotations(move) as now from reshard.streams
           where move = ${literal(move)} and annotations is not null offset 0) s`,
  );
  return changes;
}

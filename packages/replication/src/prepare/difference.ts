import type { RecordedObject } from "@reshard/node";
import type { SchemaObject } from "@reshard/postgres";

interface Difference {
  /** What changed or went on the source, or has rows that were invalidated. */
  changed: RecordedObject[];
  /** Those and all that depends on them, in the order in which they were made. Null if the whole copy must be rebuilt. */
  toDrop: RecordedObject[] | null;
}

/** A comment can simply be stated again, and so can grants that only grew. */
function canRestate(have: RecordedObject, want: RecordedObject): boolean {
  return have.type === "COMMENT" || (have.type === "ACL" && want.create.startsWith(have.create));
}

/** What must go from the target so that making the missing objects gives it the wanted definition. */
export function difference(have: RecordedObject[], want: RecordedObject[]): Difference {
  const wanted = new Map(want.map((object) => [object.key, object]));
  const held = new Map(have.map((object) => [object.key, object]));
  const dependents = Map.groupBy(
    have.flatMap((object) => object.needs.map((need) => ({ need, object }))),
    ({ need }) => need,
  );
  const toDrop = new Set<RecordedObject>();
  const dropWithDependents = (root: RecordedObject) => {
    const reached = new Set([root]);
    for (const object of reached) {
      if (toDrop.has(object)) continue;
      toDrop.add(object);
      for (const dependent of dependents.get(object.key) ?? []) reached.add(dependent.object);
    }
  };

  const changed = have.filter((object) => {
    const now = wanted.get(object.key);
    return now?.create !== object.create || now.version !== object.version;
  });
  const attached = attachedIndexes(have);
  for (const object of changed) if (object.drop && !attached.has(object.key)) dropWithDependents(object);
  for (const object of changed) {
    if (toDrop.has(object)) continue;
    const now = wanted.get(object.key);
    // What has no DROP of its own is undone by dropping the thing that it is about.
    const needs = object.needs.flatMap((key) => held.get(key) ?? []);
    const subject =
      now && canRestate(object, now) ? object : (needs.find((need) => isSubject(object, need)) ?? needs[0]);
    if (!subject || (subject !== object && !subject.drop)) return { changed, toDrop: null };
    dropWithDependents(subject);
  }
  return { changed, toDrop: have.filter((object) => toDrop.has(object)) };
}

/** Those that have a DROP, with attached indexes after their parents. */
export function inDropOrder(toDrop: RecordedObject[]): RecordedObject[] {
  const attached = attachedIndexes(toDrop);
  const rank = ({ key }: RecordedObject) => Number(attached.has(key));
  return toDrop.filter((object) => object.drop).sort((a, b) => rank(a) - rank(b));
}

/** The keys of partitions' indexes and constraints that cannot be dropped, but with their parent or their table. */
function attachedIndexes(objects: RecordedObject[]): Set<string> {
  const byKey = new Map(objects.map((object) => [object.key, object]));
  return new Set(
    objects
      .filter(({ type }) => type === "INDEX ATTACH")
      .flatMap((attach) => attach.needs.filter((key) => isSubject(attach, byKey.get(key)))),
  );
}

/** An ATTACH has the name of what it attaches. A constraint's name is its table's and then its index's. */
function isSubject(attach: RecordedObject, object: RecordedObject | undefined): boolean {
  return (
    object?.name === attach.name || (object?.type === "CONSTRAINT" && object.name.endsWith(` ${attach.name}`))
  );
}

const LISTED = 12;

function list(verb: string, objects: SchemaObject[]): string[] {
  if (objects.length === 0) return [];
  const names = objects
    .slice(0, LISTED)
    .map(({ type, schema, name }) => `${type.toLowerCase()} ${schema}.${name}`);
  return [
    `${verb}: ${names.join(", ")}${objects.length > LISTED ? ` and ${objects.length - LISTED} more` : ""}.`,
  ];
}

/** The difference in words, or "" if there is none. */
export function describe(
  have: RecordedObject[],
  want: RecordedObject[],
  { changed, toDrop }: Difference,
): string {
  const wanted = new Set(want.map((object) => object.key));
  const held = new Set(have.map((object) => object.key));
  // While the first build is unfinished, the target lacks objects that are not new.
  const built = have.some((object) => object.afterData);
  return [
    ...list(
      "New",
      want.filter(({ key, afterData }) => !held.has(key) && (built || !afterData)),
    ),
    ...list(
      "Changed",
      changed.filter(({ key, version }) => wanted.has(key) && version !== "distrusted"),
    ),
    ...list(
      "Gone",
      changed.filter(({ key }) => !wanted.has(key)),
    ),
    ...list(
      "To copy again",
      (toDrop ?? have).filter(({ key, version }) => version !== null && wanted.has(key)),
    ),
  ].join(" ");
}

import { type Drift, type Page, somePlaces } from "@reshard/contract";
import { type Fleet, layoutOf, type MigratedPlace } from "@reshard/layouts";
import { atLength, inStages } from "@reshard/node";
import { byName, catalogQuery, ident, literal, type Queryable, rows, transaction } from "@reshard/postgres";

const NODES_AT_ONCE = 8;
const MAX_VARIANTS = 20;

/** How the shards differ from each other: in what they have recorded, and in what they are. */
export async function reportDrift(fleet: Fleet, keyspace: string, { limit, offset }: Page): Promise<Drift> {
  const map = await fleet.keyspaces.map(keyspace);
  const places = await layoutOf(keyspace, map).migrations.findPlaces(map, fleet);
  const migrations = compareRecords(places);
  const differing = await compareDefinitions(places);
  const level = migrations.every(
    (one) => one.lacking.count + one.unfinished.count + one.otherText.count === 0,
  );
  return {
    places: places.length,
    inStep: level && differing.length === 0,
    migrations,
    differing: differing.length,
    objects: differing.slice(offset, offset + limit).map(({ object, variants }) => {
      const present = new Set([...variants.values()].flat());
      const missing = places.filter((place) => !present.has(place));
      return {
        object,
        variants: [...variants, ...(missing.length > 0 ? [[null, missing] as const] : [])]
          .sort(commonestFirst)
          .slice(0, MAX_VARIANTS)
          .map(([definition, on]) => ({ definition, on: named(on) })),
      };
    }),
  };
}

const commonestFirst = (a: readonly [unknown, MigratedPlace[]], b: readonly [unknown, MigratedPlace[]]) =>
  b[1].length - a[1].length;
const named = (places: MigratedPlace[]) => somePlaces(places.toSorted(byName).map(({ name }) => name));

function compareRecords(places: MigratedPlace[]): Drift["migrations"] {
  const entries = places.flatMap((place) => place.record.map((entry) => ({ ...entry, place })));
  const found = [...Map.groupBy(entries, ({ name }) => name)].map(([name, own]) => {
    const begun = new Set(own.map(({ place }) => place));
    const finished = own.filter(({ steps }) => steps === undefined);
    const [, ...rarer] = [...Map.groupBy(finished, ({ checksum }) => checksum).values()].sort(
      (a, b) => b.length - a.length,
    );
    return {
      name,
      lacking: named(places.filter((place) => !begun.has(place))),
      unfinished: named(own.filter(({ steps }) => steps !== undefined).map(({ place }) => place)),
      otherText: named(rarer.flat().map(({ place }) => place)),
    };
  });
  return found.sort(byName);
}

async function compareDefinitions(places: MigratedPlace[]) {
  const objects = new Map<string, Map<string, MigratedPlace[]>>();
  await inStages([[...Map.groupBy(places, ({ node }) => node)]], NODES_AT_ONCE, ([node, own]) =>
    atLength(node, async (client) => {
      for (const place of own) {
        for (const [object, definition] of await readDefinitions(client, place.schemas)) {
          const variants = objects.get(object) ?? new Map<string, MigratedPlace[]>();
          const alike = variants.get(definition) ?? [];
          alike.push(place);
          objects.set(object, variants.set(definition, alike));
        }
      }
    }),
  );
  return [...objects]
    .filter(([, variants]) => [...variants.values()][0]?.length !== places.length)
    .map(([object, variants]) => ({ object, name: object, variants }))
    .sort(byName);
}

const DEFINITIONS = catalogQuery(new URL("definitions.sql", import.meta.url));

/** Each object in the schemas with its definition, in words that are the same for shards that are alike. */
async function readDefinitions(client: Queryable, schemas: string[]): Promise<Map<string, string>> {
  // PostgreSQL leaves out the schema of whatever the path finds. Printing a view locks its tables.
  const path = literal(schemas.length === 1 ? ident(...schemas) : "");
  const begin = `begin read only; select set_config('search_path', ${path}, true); set local lock_timeout = '10s'`;
  const found = await transaction(
    client,
    () => rows<{ object: string; definition: string }>(client, DEFINITIONS, [schemas]),
    { begin },
  );
  return new Map(found.map(({ object, definition }) => [object, definition]));
}

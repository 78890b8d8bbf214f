import type { Placement } from "@reshard/control";
import type { Membership, readOwnership } from "@reshard/node";
import type { findSchemas } from "@reshard/postgres";
import { type Finding, refuse } from "@reshard/shardmap";
import { type Eligible, preferring } from "./regions.ts";

export interface Survey {
  node: string;
  schemas: Awaited<ReturnType<typeof findSchemas>>;
  ownership: Awaited<ReturnType<typeof readOwnership>>;
  memberships: Membership[];
}

/** What one node has under one schema name. */
interface Sighting {
  node: string;
  schema: Survey["schemas"][number] | undefined;
  row: Survey["ownership"][number] | undefined;
}

type Verdict = { node: string; epoch: number } | Omit<Finding, "object">;

/** Says where each shard is, given its schema's name. It never assigns a shard away from its data. */
export function placeShards(
  keyspace: string,
  names: string[],
  surveys: Survey[],
  eligible: Eligible,
): Placement[] {
  refuse(
    surveys.flatMap((survey) => [
      ...otherLayout(keyspace, names, survey),
      ...sharedTables(keyspace, names, survey),
    ]),
  );
  const indexed = surveys.map(({ node, schemas, ownership }) => ({
    node,
    schemas: new Map(schemas.map((schema) => [schema.name, schema])),
    rows: new Map(ownership.map((row) => [row.schema, row])),
  }));
  let turn = 0;
  const placements: Placement[] = [];
  const findings: Finding[] = [];
  for (const [id, name] of names.entries()) {
    const sightings = indexed.map(({ node, schemas, rows }) => ({
      node,
      schema: schemas.get(name),
      row: rows.get(name),
    }));
    const nextOf = (candidates: Sighting[]) => {
      const allowed = preferring(candidates, ({ node }) => eligible(id, node));
      return allowed[turn++ % allowed.length];
    };
    const recorded = sightings.filter(({ row }) => row?.keyspace === keyspace);
    const verdict = recorded.length ? followRows(name, recorded) : followData(name, sightings, nextOf);
    if ("code" in verdict) findings.push({ ...verdict, object: name });
    else placements.push({ id, ...verdict });
  }
  refuse(findings);
  return placements;
}

function otherLayout(keyspace: string, names: string[], { node, ownership }: Survey): Finding[] {
  return ownership
    .filter((row) => row.keyspace === keyspace && names[row.shard] !== row.schema)
    .map(({ shard, schema }) => ({
      code: "layout-mismatch",
      object: schema ?? keyspace,
      message: `Node ${node} already knows ${schema === null ? "shared tables' rows" : `schema ${schema}`} as shard ${shard} of ${keyspace}, and this layout does not`,
      hint: "Register the keyspace with the layout that it had before.",
    }));
}

/** The schemas in which another keyspace, of the `rows` layout, has its tables. */
export function sharedTables(
  keyspace: string,
  names: string[],
  { node, memberships }: Pick<Survey, "node" | "memberships">,
): Finding[] {
  return memberships
    .filter((other) => other.keyspace.name !== keyspace)
    .flatMap((other) =>
      other.schemas
        .filter((name) => names.includes(name))
        .map((name) => schemaTaken(name, node, other.keyspace.name)),
    );
}

export const schemaTaken = (schema: string, node: string, keyspace: string): Finding => ({
  code: "schema-taken",
  object: schema,
  message: `Schema ${schema} on node ${node} belongs to keyspace ${keyspace}`,
  hint: "A schema can be in only one keyspace. Use other schemas, or remove that keyspace first.",
});

function followRows(name: string, recorded: Sighting[]): Verdict {
  const epoch = Math.max(...recorded.map(({ row }) => row?.epoch ?? 0));
  const latest = recorded.filter(({ row }) => row?.epoch === epoch);
  const [owner, ...rivals] = latest.filter(({ row }) => row?.owned);
  if (owner) return rivals.length ? ambiguous(name, [owner, ...rivals]) : { node: owner.node, epoch };
  // Opening a target here would skip the sequences that a handover carries, so that is refused too.
  const heir = latest[0]?.row?.owner;
  return {
    code: "owner-missing",
    message: `Node ${latest[0]?.node} says that schema ${name} belongs to node ${heir}, and no node that was searched owns it`,
    hint: `Register node ${heir} and include it in "nodes". If it was searched, a cutover to it is unfinished, and needs the control database that ran it.`,
  };
}

function followData(
  name: string,
  all: Sighting[],
  nextOf: (sightings: Sighting[]) => Sighting | undefined,
): Verdict {
  const present = all.filter(({ schema }) => schema && !schema.tombstone);
  const filled = present.filter(({ schema }) => schema?.holdsObjects);
  if (filled.length > 1) return ambiguous(name, filled);
  const candidates = filled.length ? filled : present.length ? present : all;
  // With no data in sight, a tombstone means that the data is on a node that was not searched.
  const taken = (filled.length ? filled : all).find(({ schema, row }) => row || schema?.tombstone);
  const chosen = candidates.length === 1 ? candidates[0] : nextOf(candidates);
  if (chosen && !taken) return { node: chosen.node, epoch: 1 };
  return {
    code: "schema-taken",
    message: `Schema ${name} on node ${taken?.node} belongs to ${taken?.row ? `keyspace ${taken.row.keyspace}` : "a shard that moved away"}`,
    hint: 'Use other schema names, or leave that node out with "nodes".',
  };
}

const ambiguous = (name: string, sightings: Sighting[]): Verdict => ({
  code: "ambiguous-schema",
  message: `Schema ${name} holds objects on more than one node: ${sightings.map(({ node }) => node).join(", ")}`,
  hint: 'Say which nodes hold the keyspace with "nodes", or drop the copy that is not the shard.',
});

import { type Finding, finding } from "./error.ts";
import type { ErrorCode } from "./error-codes.ts";
import { keyTypesOf, type Layout, type SchemasLayout, schemaOf } from "./layout.ts";
import type { ShardMap } from "./map.ts";
import { shardCount } from "./routing.ts";
import { MAX_SHARDS, type Routing } from "./rules/schema.ts";
import { validateRouting } from "./rules/validate.ts";

const MAX_NAME_BYTES = 63;

// In a search_path, "$user" stands for the role's name even when it is quoted.
const RESERVED = /^(?:pg_|reshard_|(?:reshard|information_schema|\$user)$)/;

/** Everything that is wrong with a map whose shape is right. */
export function validateMap(map: ShardMap): Finding[] {
  const findings = validateLayout(map.layout, map.routing);
  return shardCount(map.routing) > MAX_SHARDS ? findings : [...findings, ...checkPlacement(map)];
}

/** Whether the rule is sound, and the layout can hold its shards. */
export function validateLayout(layout: Layout, routing: Routing): Finding[] {
  const findings = validateRouting(routing, keyTypesOf(layout));
  if (findings.length > 0) return findings;
  switch (layout.kind) {
    case "schemas":
      return checkNames(layout, shardCount(routing));
    case "rows":
      return routing.kind === "external" ? [NEEDS_RULE] : [];
  }
}

const NEEDS_RULE: Finding = finding(
  "layout-mismatch",
  "routing",
  "In the rows layout the fence must compute a row's shard, and external routing gives it no way to",
  "Use the schemas layout, or keep the shard's number in a column and route by a directory of those numbers.",
);

/** Whether the layout gives each shard a schema name of its own that PostgreSQL accepts as it is. */
function checkNames(layout: SchemasLayout, count: number): Finding[] {
  if (layout.names && layout.names.length !== count) {
    const message = `The layout names ${layout.names.length} schemas, but the routing has ${count} shards`;
    return [finding("layout-mismatch", "layout", message, "Name one schema for each shard.")];
  }
  const findings: Finding[] = [];
  const seen = new Set<string>();
  for (let shard = 0; shard < count; shard++) {
    const object = schemaOf(layout, shard);
    const report = (code: ErrorCode, fault: string, hint: string) =>
      findings.push(
        finding(code, object, `Schema ${JSON.stringify(object)} of shard ${shard} ${fault}`, hint),
      );
    if (seen.has(object)) report("duplicate-schema", "is named twice", "Give each shard its own schema.");
    if (Buffer.byteLength(object) > MAX_NAME_BYTES) {
      report("schema-name-too-long", `has a name of over ${MAX_NAME_BYTES} bytes`, "Use a shorter name.");
    }
    if (RESERVED.test(object)) {
      report(
        "reserved-schema",
        "has a reserved name",
        "Avoid pg_*, information_schema, $user, reshard and reshard_*.",
      );
    }
    seen.add(object);
  }
  return findings;
}

function checkPlacement({ routing, shards, nodes }: ShardMap): Finding[] {
  const count = shardCount(routing);
  const findings: Finding[] = [];
  const report = (code: ErrorCode, object: string, fault: string, hint: string) =>
    findings.push(finding(code, object, `In the map, ${object} ${fault}`, hint));

  const known = new Set<string>();
  for (const { name } of nodes) {
    if (known.has(name)) report("duplicate-node", `node ${name}`, "is listed twice", "List each node once.");
    known.add(name);
  }
  const placed = new Set<number>();
  const placeOnce = "Place each shard on exactly one node.";
  for (const { id, node } of shards) {
    const shard = `shard ${id}`;
    if (id >= count) {
      report("unknown-shard", shard, "does not exist", `Number the shards from 0 to ${count - 1}.`);
    }
    if (placed.has(id)) report("map-overlap", shard, "is placed twice", placeOnce);
    if (!known.has(node))
      report("unknown-node", shard, `is on unknown node ${node}`, "Register the node first.");
    placed.add(id);
  }
  for (let id = 0; id < count; id++) {
    if (!placed.has(id)) report("map-gap", `shard ${id}`, "has no node", placeOnce);
  }
  return findings;
}

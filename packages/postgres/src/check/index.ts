import type { Finding } from "@reshard/shardmap";
import { readAccess } from "../catalog/access.ts";
import { readDependencies } from "../catalog/dependencies.ts";
import { RELATIONS } from "../catalog/schemas.ts";
import { readTables } from "../catalog/tables.ts";
import { type NodeAddress, withClient } from "../connection.ts";
import { readDefinition } from "../definition/objects.ts";
import type { MovingShard } from "../names.ts";
import { isSameDatabase } from "../node/identity.ts";
import { findUnowned } from "../node/ownership.ts";
import { ident, one, type Queryable } from "../sql.ts";
import { rehearse } from "./rehearsal.ts";
import { checkEncodings, checkPgDump, checkRole, checkSettings, readServer } from "./server.ts";
import { checkShape, unacknowledged } from "./shape.ts";
import {
  checkHeldExtensions,
  checkLargeObjects,
  checkPrivileges,
  checkPublications,
  checkSubscriptions,
} from "./source.ts";
import { checkOwners, checkVacancy } from "./target.ts";

export interface MoveRequest {
  source: NodeAddress;
  target: NodeAddress;
  keyspace: string;
  shards: MovingShard[];
  acknowledge: string[];
}

export interface Estimate {
  tables: number;
  rows: string;
  bytes: string;
  seconds: number;
}

const MAX_FINDINGS = 200;
const CHECK_TIMEOUT_MS = 120_000;
/** Tables and indexes, from the request to the switch, on two cores. */
const BYTES_PER_SECOND = 50e6;

/** Everything that would make the move fail later, and how big it is. Changes nothing. */
export function checkMove(request: MoveRequest): Promise<{ findings: Finding[]; estimate: Estimate }> {
  const schemas = request.shards.map((shard) => shard.schema);
  return withClient(request.source, (source) =>
    withClient(request.target, async (target) => {
      const found = await findObstacles(request, source, target);
      const findings = found.length > 0 ? found : await rehearseMove(request, source, target);
      return { findings, estimate: await estimate(source, schemas) };
    }),
  );
}

/** The checks that only read. */
export async function findObstacles(
  request: MoveRequest,
  source: Queryable,
  target: Queryable,
): Promise<Finding[]> {
  const [from, to] = [request.source.name, request.target.name];
  if (await isSameDatabase(source, target)) {
    const message = `Nodes ${from} and ${to} are the same database.`;
    return [{ code: "same-database", object: to, message, hint: "Move the shards to another database." }];
  }
  const { keyspace, shards } = request;
  const schemas = shards.map((shard) => shard.schema);
  const [giver, taker] = await Promise.all([readServer(source), readServer(target)]);
  const [tables, access] = [await readTables(source, schemas), await readAccess(source, schemas)];
  const onSource = async () => {
    const dependencies = await readDependencies(source, schemas);
    return [
      ...(await checkRole(request.source, source, giver)),
      ...(await findUnowned(source, keyspace, shards)).map((shard) => notOwned(from, shard)),
      ...schemas
        .filter((name) => !access.some(({ schema }) => schema === name))
        .map((name) => noSchema(from, name)),
      ...checkShape(tables, dependencies.crossings),
      ...(await checkPrivileges(source, from, schemas)),
      ...(await checkPublications(source, from, schemas)),
      ...(await checkSubscriptions(source, schemas)),
      ...(await checkLargeObjects(source, tables)),
      ...(await checkHeldExtensions(source, schemas, dependencies.extensions)),
    ];
  };
  const onTarget = async () => [
    ...(await checkRole(request.target, target, taker)),
    ...(await checkVacancy(target, to, keyspace, shards)),
    ...(await checkOwners(target, to, [...access, ...tables])),
    ...(await checkPublications(target, to, [])),
  ];
  const findings = [
    ...checkSettings(from, giver),
    ...checkSettings(to, taker),
    ...checkEncodings(giver, taker, to),
    ...(
      await Promise.all([checkPgDump(Math.max(giver.version, taker.version)), onSource(), onTarget()])
    ).flat(),
  ];
  return unacknowledged(findings, request.acknowledge).slice(0, MAX_FINDINGS);
}

async function rehearseMove(request: MoveRequest, source: Queryable, target: Queryable): Promise<Finding[]> {
  const schemas = request.shards.map((shard) => shard.schema);
  const signal = AbortSignal.timeout(CHECK_TIMEOUT_MS);
  return rehearse(target, request.target.name, {
    objects: await readDefinition(request.source, schemas, { applicationName: "reshard check", signal }),
    access: await readAccess(source, schemas),
    extensions: (await readDependencies(source, schemas)).extensions,
  });
}

export function notOwned(node: string, shard: MovingShard): Finding {
  return {
    code: "ownership-mismatch",
    object: shard.schema,
    message: `The map gives shard ${shard.id} to node ${node} at epoch ${shard.epoch}, and the node's own record differs.`,
    hint: "Run reshard doctor.",
  };
}

function noSchema(node: string, schema: string): Finding {
  const message = `Schema ${ident(schema)} does not exist on node ${node}.`;
  return { code: "schema-missing", object: schema, message, hint: "Restore the schema, or create it empty." };
}

async function estimate(source: Queryable, schemas: string[]): Promise<Estimate> {
  const size = await one<Omit<Estimate, "seconds">>(
    source,
    `select count(*)::integer as tables,
            coalesce(sum(case when reltuples < 0 then pg_stat_get_live_tuples(oid) else reltuples::bigint end), 0)::text as rows,
            coalesce(sum(pg_total_relation_size(oid)), 0)::text as bytes
     from (${RELATIONS}) c where relkind = 'r'`,
    [schemas],
  );
  return { ...size, seconds: Math.ceil(Number(size.bytes) / BYTES_PER_SECOND + size.tables / 100) };
}

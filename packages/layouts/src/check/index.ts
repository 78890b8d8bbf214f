import { findUnowned, isSameDatabase, type MovingShard, schemaShards } from "@reshard/node";
import {
  one,
  readAccess,
  readDefinition,
  readDependencies,
  type SchemaObject,
  withClient,
} from "@reshard/postgres";
import type { Finding } from "@reshard/shardmap";
import { readSharding } from "../rows/sharding.ts";
import { checkFollowers } from "./followers.ts";
import { rehearse } from "./rehearsal.ts";
import type { Examination, MoveRequest, Survey } from "./request.ts";
import { surveyRows } from "./rows-layout.ts";
import { surveySchemas } from "./schemas-layout.ts";
import { checkEncodings, checkPgDump, checkRole, checkSettings, readServer } from "./server.ts";
import { unacknowledged } from "./shape.ts";
import { checkLargeObjects, checkPrivileges, checkSubscriptions } from "./source.ts";
import { checkOwners } from "./target.ts";

export interface Estimate {
  tables: number;
  rows: string;
  bytes: string;
  seconds: number;
}

export interface Verdict {
  findings: Finding[];
  warnings: Finding[];
  estimate: Estimate;
}

const MAX_FINDINGS = 200;
const CHECK_TIMEOUT_MS = 120_000;
const SCAN_MS = 20_000;
/** Tables and indexes, from the request to the switch, on two cores. */
const BYTES_PER_SECOND = 50e6;

/** Everything that would make the move fail later, and how big it is. Changes nothing. */
export async function checkMove(request: MoveRequest): Promise<Verdict> {
  const over = new AbortController();
  const signal = AbortSignal.any([over.signal, AbortSignal.timeout(CHECK_TIMEOUT_MS)]);
  const dump = (schemas: string[]) =>
    readDefinition(request.source, schemas, { applicationName: "reshard check", signal });
  // pg_dump takes as long as all else, so it starts as soon as the schemas are known. If it fails, the survey says why.
  const { layout, shards } = request;
  const early =
    layout.kind === "schemas"
      ? dump(schemaShards(layout, shards).map(({ schema }) => schema)).catch(() => null)
      : null;

  const examine = async (exam: Examination): Promise<Verdict> => {
    const survey = await surveyMove(exam);
    const findings =
      survey.findings.length === 0 && survey.builds
        ? await rehearseMove(exam, survey.schemas, (await early) ?? (await dump(survey.schemas)))
        : survey.findings;
    return {
      findings,
      warnings: survey.warnings.slice(0, MAX_FINDINGS),
      estimate: await estimate(exam, survey),
    };
  };
  return withClient(request.source, (source) =>
    withClient(request.target, (target) => examine({ request, source, target, scanMs: SCAN_MS })),
  ).finally(() => over.abort());
}

/** The checks that only read. */
export async function surveyMove(exam: Examination): Promise<Survey> {
  const { request, source, target } = exam;
  const { layout } = request;
  const [from, to] = [request.source.name, request.target.name];
  if (await isSameDatabase(source, target)) {
    const message = `Nodes ${from} and ${to} are the same database.`;
    const findings = [
      { code: "same-database", object: to, message, hint: "Move the shards to another database." },
    ];
    return { schemas: [], tables: [], findings, warnings: [], builds: null, share: 0 };
  }
  const [ours, theirs] = await Promise.all([readServer(source), readServer(target)]);
  const [roles, unowned] = [
    await Promise.all([checkRole(request.source, source, ours), checkRole(request.target, target, theirs)]),
    await findUnowned(source, request.keyspace, request.shards),
  ];
  const survey = await (layout.kind === "rows" ? surveyRows(exam, layout) : surveySchemas(exam, layout));
  const { schemas, tables, builds } = survey;
  const followers = await checkFollowers(exam, survey);
  const findings = [
    ...checkSettings(from, ours),
    ...checkSettings(to, theirs),
    ...checkEncodings(ours, theirs, to),
    ...(builds ? await checkPgDump(Math.max(ours.version, theirs.version)) : []),
    ...roles.flat(),
    ...unowned.map((shard) => notOwned(from, shard)),
    ...survey.findings,
    ...(await checkPrivileges(source, from, schemas, layout.kind === "rows" ? tables : undefined)),
    ...(layout.kind === "schemas" ? await checkSubscriptions(source, schemas) : []),
    ...(await checkLargeObjects(source, tables)),
    ...(builds ? await checkOwners(target, to, [...(await readAccess(source, schemas)), ...tables]) : []),
    ...followers.findings,
  ];
  return {
    ...survey,
    warnings: [...followers.warnings, ...survey.warnings],
    findings: unacknowledged(findings, request.acknowledge).slice(0, MAX_FINDINGS),
  };
}

async function rehearseMove(
  { request, source, target }: Examination,
  schemas: string[],
  objects: SchemaObject[],
): Promise<Finding[]> {
  const { keyspace: name, layout, routing } = request;
  return rehearse(target, request.target.name, {
    objects,
    access: await readAccess(source, schemas),
    extensions: (await readDependencies(source, schemas)).extensions,
    sharding: layout.kind === "rows" ? await readSharding(source, { name, layout, routing }) : undefined,
  });
}

export function notOwned(node: string, shard: MovingShard): Finding {
  return {
    code: "ownership-mismatch",
    object: `shard ${shard.id}`,
    message: `The map gives shard ${shard.id} to node ${node} at epoch ${shard.epoch}, and the node's own record differs.`,
    hint: "Run reshard doctor.",
  };
}

async function estimate({ source, request }: Examination, { tables, share }: Survey): Promise<Estimate> {
  // The brake counts the files that are read, whatever share of their rows travels.
  const { read, ...size } = await one<Omit<Estimate, "seconds"> & { read: number }>(
    source,
    `select count(*)::integer as tables,
            round($2::numeric * coalesce(sum(
              case when reltuples < 0 then pg_stat_get_live_tuples(oid) else reltuples::bigint end), 0))::text as rows,
            round($2::numeric * coalesce(sum(pg_total_relation_size(oid)), 0))::text as bytes,
            coalesce(sum(pg_relation_size(oid) + coalesce(pg_relation_size(reltoastrelid), 0)), 0)::float8 as read
     from pg_class where oid = any($1::oid[]) and relkind = 'r'`,
    [tables.map((table) => table.oid), share],
  );
  const braked = read / Number(request.maxBytesPerSecond ?? Number.POSITIVE_INFINITY);
  const copying = Math.max(Number(size.bytes) / BYTES_PER_SECOND, braked);
  return { ...size, seconds: Math.ceil(copying + size.tables / 100) };
}

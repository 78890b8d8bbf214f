import { findUnowned, isSameDatabase, type MovingShard } from "@reshard/node";
import {
  admitOwnersSql,
  createExtensionsSql,
  findMissingExtensions,
  ident,
  isLockTimeout,
  matchAccessSql,
  messageOf,
  one,
  type Queryable,
  readAccess,
  readDefinition,
  readDependencies,
  retry,
  type SchemaObject,
  sqlState,
  withClient,
} from "@reshard/postgres";
import { type Finding, finding } from "@reshard/shardmap";
import type { CheckContext, CheckedMove, MoveSurvey } from "../layout.ts";
import { layoutOf } from "../layout-of.ts";
import { checkOwners, checkPrivileges } from "./privileges.ts";
import { checkReplicas } from "./replicas.ts";
import { checkEncodings, checkPgDump, checkRole, checkSettings, readServer } from "./server.ts";
import { checkLargeObjects, unacknowledged } from "./shape.ts";

const MAX_FINDINGS = 200;

const CHECK_TIMEOUT_MS = 120_000;

const SCAN_MS = 20_000;

/** The speed that the estimate assumes, counting tables and indexes, from the request to the cutover, on two cores. */
const BYTES_PER_SECOND = 50e6;

/** Everything that would make the move fail later, and how big it is. Changes nothing. */
export async function checkMove(move: CheckedMove) {
  const over = new AbortController();
  const signal = AbortSignal.any([over.signal, AbortSignal.timeout(CHECK_TIMEOUT_MS)]);
  const dump = (schemas: string[]) =>
    readDefinition(move.source, schemas, { applicationName: "reshard check", signal });
  // pg_dump takes as long as all else, so it starts as soon as the schemas are known. If it fails, the survey says why.
  const known = layoutOf(move.keyspace, move).checks.schemasToBuild(move.shards);
  const early = known && dump(known).catch(() => null);

  const examine = async (check: CheckContext) => {
    const survey = await surveyMove(check);
    const findings =
      survey.findings.length === 0 && survey.rehearse
        ? await rehearseDefinition(
            check,
            survey.rehearse,
            survey.schemas,
            (await early) ?? (await dump(survey.schemas)),
          )
        : survey.findings;
    return {
      findings,
      warnings: survey.warnings.slice(0, MAX_FINDINGS),
      estimate: await estimate(check, survey),
    };
  };
  return withContext(move, SCAN_MS, examine).finally(() => over.abort());
}

/** Repeats the checks that neither scan rows nor rehearse, for a move that has waited since it was requested. */
export async function recheckMove(move: CheckedMove, signal: AbortSignal): Promise<Finding[]> {
  return (await withContext(move, 0, surveyMove, { signal })).findings;
}

function withContext<T>(
  move: CheckedMove,
  scanMs: number,
  use: (check: CheckContext) => Promise<T>,
  options = {},
) {
  const withSource = (source: Queryable) =>
    withClient(move.target, (target) => use({ move, source, target, scanMs }), options);
  return withClient(move.source, withSource, options);
}

/** The checks that only read. */
async function surveyMove(check: CheckContext): Promise<MoveSurvey> {
  const { move, source, target } = check;
  const [from, to] = [move.source.name, move.target.name];
  if (await isSameDatabase(source, target)) {
    const message = `Nodes ${from} and ${to} are the same database.`;
    const findings = [finding("same-database", to, message, "Move the shards to another database.")];
    return { schemas: [], tables: [], findings, warnings: [], rehearse: null, share: 0 };
  }

  const [ours, theirs] = await Promise.all([readServer(source), readServer(target)]);
  const roles = await Promise.all([
    checkRole(move.source, source, ours),
    checkRole(move.target, target, theirs),
  ]);
  const unowned = await findUnowned(source, move.keyspace, move.shards);
  const { checks } = layoutOf(move.keyspace, move);
  const survey = await checks.survey(check);
  const { schemas, tables, rehearse } = survey;
  const replicas = await checkReplicas(check, survey, checks.seenBySubscribers);
  const findings = [
    ...checkSettings(from, ours),
    ...checkSettings(to, theirs),
    ...checkEncodings(ours, theirs, to),
    ...(rehearse ? await checkPgDump(Math.max(ours.version, theirs.version)) : []),
    ...roles.flat(),
    ...unowned.map((shard) => notOwned(from, shard)),
    ...survey.findings,
    ...(await checkLargeObjects(source, tables)),
    ...(rehearse ? await checkOwners(target, to, [...(await readAccess(source, schemas)), ...tables]) : []),
    ...replicas.findings,
  ];
  return {
    ...survey,
    warnings: [...replicas.warnings, ...survey.warnings],
    findings: unacknowledged(findings, move.acknowledge).slice(0, MAX_FINDINGS),
  };
}

export function notOwned(node: string, shard: MovingShard): Finding {
  return finding(
    "ownership-mismatch",
    `shard ${shard.id}`,
    `The map gives shard ${shard.id} to node ${node} at epoch ${shard.epoch}, and the node's own record differs.`,
  );
}

async function estimate({ source, move }: CheckContext, { tables, share }: MoveSurvey) {
  // The brake counts the files that are read, whatever share of their rows travels.
  const { read, ...size } = await one<{ tables: number; rows: string; bytes: string; read: number }>(
    source,
    `select count(*)::integer as tables,
            round($2::numeric * coalesce(sum(
              case when reltuples < 0 then pg_stat_get_live_tuples(oid) else reltuples::bigint end), 0))::text as rows,
            round($2::numeric * coalesce(sum(pg_total_relation_size(oid)), 0))::text as bytes,
            coalesce(sum(pg_relation_size(oid) + coalesce(pg_relation_size(reltoastrelid), 0)), 0)::float8 as read
     from pg_class where oid = any($1::oid[]) and relkind = 'r'`,
    [tables.map((table) => table.oid), share],
  );
  const braked = read / Number(move.maxBytesPerSecond ?? Number.POSITIVE_INFINITY);
  const copying = Math.max(Number(size.bytes) / BYTES_PER_SECOND, braked);
  return { ...size, seconds: Math.ceil(copying + size.tables / 100) };
}

/**
 * A rehearsal builds only this many objects, as one transaction cannot lock many more under the server's default
 * settings.
 */
const MAX_OBJECTS = 1000;

/** How long a rehearsal waits for another check or move that is making the same schema or extension. */
const BUSY_FOR_MS = 30_000;

/** Builds the shards' definition on the target, inside the layout's transaction that is rolled back. */
async function rehearseDefinition(
  { move, source, target }: CheckContext,
  rehearse: NonNullable<MoveSurvey["rehearse"]>,
  schemas: string[],
  objects: SchemaObject[],
): Promise<Finding[]> {
  const access = await readAccess(source, schemas);
  const { extensions } = await readDependencies(source, schemas);
  const build = async (setupSql: string) => {
    await target.query(
      [
        "set local lock_timeout = '2s';",
        setupSql,
        ...schemas.map((schema) => `create schema if not exists ${ident(schema)};`),
        createExtensionsSql(await findMissingExtensions(target, extensions)),
        admitOwnersSql(objects),
        ...objects.slice(0, MAX_OBJECTS).map((object) => object.create),
      ].join("\n"),
    );
    const made = await readAccess(target, schemas);
    await target.query(made.map((current, i) => matchAccessSql(current, access[i] ?? current)).join(""));
    return checkPrivileges(target, move.target.name, schemas);
  };
  const whileBusy = { timeoutMs: BUSY_FOR_MS, maxDelayMs: 100, shouldRetry: isLockTimeout };
  return retry(() => rehearse(build), whileBusy).catch((error) =>
    sqlState(error) ? [rejected(move.target.name, error)] : Promise.reject(error),
  );
}

function rejected(node: string, error: unknown): Finding {
  const message = `The shard's definition cannot be made on node ${node}: ${messageOf(error)}`;
  const hint = isLockTimeout(error)
    ? "End the long transaction there that holds a lock which it needs, and send the request again."
    : "Give the target what the shard needs (roles, extensions, tablespaces, shared types), and its role the rights.";
  return finding("definition-rejected", node, message, hint);
}

import { isDeepStrictEqual } from "node:util";
import { type RowsKeyspace, readMembership, readOwned, withInstalled } from "@reshard/node";
import { isCanceled, type Queryable, readDependencies, readTables } from "@reshard/postgres";
import { type Finding, finding } from "@reshard/shardmap";
import { checkPrivileges } from "../check/privileges.ts";
import { checkShape } from "../check/shape.ts";
import type { CheckContext, CheckedMove, MoveSurvey } from "../layout.ts";
import { lookupsSql } from "./fence/triggers.ts";
import { planBlocks } from "./sequences/index.ts";
import { isRoot, isTravelling, labelOf } from "./tables/classes.ts";
import { checkParting, looseKeys } from "./tables/crossings.ts";
import { hasRows, isAmong } from "./tables/expressions.ts";
import { checkSharding, compareTables, findLooseUniques } from "./tables/fit.ts";
import { readSharding, type Sharding } from "./tables/sharding.ts";

export async function surveyRows(check: CheckContext, keyspace: RowsKeyspace): Promise<MoveSurvey> {
  const { move, source, target } = check;
  const sharding = await readSharding(source, keyspace);
  const { schemas } = sharding;
  const tables = sharding.tables.filter(isTravelling);
  const shards = move.shards.map(({ id }) => id);
  const owned = (await readOwned(source, keyspace.name)).length;
  // Read in this order, tables that another move has just made are never taken for the operator's.
  const present = await readTables(target, schemas);
  const member = await readMembership(target, keyspace.name);
  const isEmpty = !member && present.length === 0;
  const uniques = await findLooseUniques(source, sharding);
  const { crossings } = await readDependencies(source, schemas);
  const findings = [
    ...checkSharding(sharding),
    ...checkShape(
      tables,
      crossings.filter(({ kind }) => kind !== "dependent"),
    ),
  ];

  // While another move is making the tables there, they cannot be judged, and this move waits its turn.
  const existing = isEmpty || member?.firstMove ? undefined : await readSharding(target, keyspace);
  // A node that missed a change of the rule is brought up to date, and then checked, when the move starts.
  const behind = member && !isDeepStrictEqual(member.keyspace.routing, keyspace.routing);
  if (findings.length === 0 && existing && !behind)
    findings.push(...(await checkExistingTables(check, sharding, existing, member ? shards : "any")));
  if (findings.length === 0) {
    findings.push(...(await planBlocks(source, target, sharding, existing, shards.length)).findings);
    for (const loose of looseKeys(sharding))
      findings.push(...(await inTime(check, source, () => checkParting(source, sharding, loose, shards))));
  }
  if (!isEmpty)
    findings.push(...uniques.flatMap(({ warning, deferrable }) => (deferrable ? unchecked(warning) : [])));
  findings.push(...(await checkPrivileges(source, move.source.name, schemas, tables)));

  // The tables' policies may call reshard's functions. Another move may have begun to make the tables by now.
  const rehearse: MoveSurvey["rehearse"] = (build) =>
    withInstalled(
      target,
      async () => ((await readMembership(target, keyspace.name)) ? [] : build(lookupsSql(sharding))),
      "rollback",
    );
  return {
    schemas,
    tables,
    share: shards.length / Math.max(owned, 1),
    findings,
    warnings: [
      ...uniques.map(({ warning }) => warning),
      ...(keyspace.layout.policy ? [] : [visibleRows(move)]),
    ],
    rehearse: isEmpty ? rehearse : null,
  };
}

async function checkExistingTables(
  check: CheckContext,
  ours: Sharding,
  theirs: Sharding,
  shards: number[] | "any",
) {
  const { move, source, target } = check;
  const { name } = move.target;
  const differences = await compareTables(
    { client: source, sharding: ours },
    { client: target, sharding: theirs },
    name,
  );
  const unfit = [
    ...(differences.length > 0 ? differences : checkSharding(theirs)),
    ...(await checkPrivileges(target, name, theirs.schemas, theirs.tables)),
  ];
  return unfit.length > 0 ? unfit : inTime(check, target, () => checkNoRows(target, name, theirs, shards));
}

/** A node that is new to the keyspace must hold no rows that would travel, and a member none of these shards. */
export async function checkNoRows(
  client: Queryable,
  node: string,
  sharding: Sharding,
  shards: number[] | "any",
) {
  const findings: Finding[] = [];
  for (const table of sharding.tables.filter(isRoot)) {
    if (shards === "any" ? table.class.kind === "local" : table.class.kind !== "keyed") continue;
    const condition = shards === "any" ? "true" : isAmong(sharding.keyspace.routing, shards, table);
    if (!(await hasRows(client, table, condition))) continue;
    findings.push(
      finding(
        "target-not-empty",
        labelOf(table),
        `Table ${labelOf(table)} on node ${node} already has rows${shards === "any" ? "" : " of these shards"}.`,
      ),
    );
  }
  return findings;
}

/** PostgreSQL checks a deferrable constraint with a trigger, which does not fire for the move's own writes. */
function unchecked({ object, message }: Finding): Finding {
  return finding("deferrable-unique", object, message);
}

function visibleRows({ source, target, keyspace }: CheckedMove): Finding {
  return finding(
    "unowned-rows-visible",
    keyspace,
    `A client that never calls reshard.enter will see these shards' rows on ${target.name} while they are copied, and on ${source.name} from the cutover until cleanup. Its writes to them are refused.`,
  );
}

/** Runs a scan within the time that is left for scans. One that runs out finds nothing. */
async function inTime(
  check: CheckContext,
  client: Queryable,
  scan: () => Promise<Finding[]>,
): Promise<Finding[]> {
  if (check.scanMs <= 0) return [];
  const started = performance.now();
  await client.query(`set statement_timeout = ${Math.ceil(check.scanMs)}`);
  const found = await scan().catch((error) => (isCanceled(error) ? [] : Promise.reject(error)));
  await client.query("set statement_timeout = 0");
  check.scanMs -= performance.now() - started;
  return found;
}

import { isDeepStrictEqual } from "node:util";
import { countOwned, readMembership } from "@reshard/node";
import { type Queryable, readDependencies, readOutline, readTables, rows, sqlState } from "@reshard/postgres";
import type { Finding, RowsLayout } from "@reshard/shardmap";
import { planBlocks } from "../rows/block-plan.ts";
import { checkParting, looseKeys } from "../rows/crossings.ts";
import { isAmong } from "../rows/expressions.ts";
import { checkSameTables, checkSharding } from "../rows/fit.ts";
import { fromItem } from "../rows/foreign-keys.ts";
import { isRoot, isTravelling, labelOf, readSharding, type Sharding } from "../rows/sharding.ts";
import { describeLooseUnique, findLooseUniques } from "../rows/uniques.ts";
import type { Examination, Survey } from "./request.ts";
import { checkShape } from "./shape.ts";
import { checkPrivileges } from "./source.ts";

export async function surveyRows(exam: Examination, layout: RowsLayout): Promise<Survey> {
  const { request, source, target } = exam;
  const sharding = await readSharding(source, { name: request.keyspace, layout, routing: request.routing });
  const { schemas } = sharding;
  const tables = sharding.tables.filter(isTravelling);
  const shards = request.shards.map(({ id }) => id);
  const owned = await countOwned(source, request.keyspace);
  // In this order, tables that another move has just made are known to be its own.
  const present = await readTables(target, schemas);
  const member = await readMembership(target, request.keyspace);
  const isEmpty = !member && present.length === 0;
  const uniques = (await findLooseUniques(source, sharding)).filter((unique) => !unique.generated);
  const { crossings } = await readDependencies(source, schemas);

  const findings = [
    ...checkSharding(sharding),
    ...checkShape(
      tables,
      crossings.filter(({ kind }) => kind !== "dependent"),
    ),
  ];
  // While another move is making the tables there, they cannot be judged, and this move waits its turn.
  const theirs = isEmpty || member?.founder ? undefined : await readSharding(target, sharding.keyspace);
  // A node that missed a change of the rule is brought up to date, and then checked, when the move starts.
  const behind = member && !isDeepStrictEqual(member.keyspace.routing, request.routing);
  if (findings.length === 0 && theirs && !behind)
    findings.push(...(await checkExistingTables(exam, sharding, theirs, Boolean(member))));
  if (findings.length === 0) {
    findings.push(...(await planBlocks(source, target, sharding, theirs, shards.length)).findings);
    for (const loose of looseKeys(sharding)) {
      findings.push(...(await inTime(exam, source, () => checkParting(source, sharding, loose, shards))));
    }
  }
  const deferrable = isEmpty ? [] : uniques.filter((unique) => unique.deferrable);
  return {
    schemas,
    tables,
    findings: [...findings, ...deferrable.map((unique) => unchecked(describeLooseUnique(unique)))],
    warnings: [...uniques.map(describeLooseUnique), ...(layout.policy ? [] : [visibleRows(exam)])],
    builds: isEmpty ? "in place" : null,
    share: shards.length / Math.max(owned, 1),
  };
}

async function checkExistingTables(
  exam: Examination,
  ours: Sharding,
  theirs: Sharding,
  member: boolean,
): Promise<Finding[]> {
  const { request, source, target } = exam;
  const { name } = request.target;
  const differences = await compareTables(source, target, ours, theirs, name);
  const unfit = [
    ...(differences.length > 0 ? differences : checkSharding(theirs)),
    ...(await checkPrivileges(target, name, theirs.schemas, theirs.tables)),
  ];
  const shards = request.shards.map(({ id }) => id);
  return unfit.length > 0
    ? unfit
    : inTime(exam, target, () => checkNoRows(target, name, theirs, member ? shards : "any"));
}

export async function compareTables(
  source: Queryable,
  target: Queryable,
  ours: Sharding,
  theirs: Sharding,
  name: string,
) {
  return checkSameTables(
    { sharding: ours, outline: await readOutline(source, ours.schemas, "original") },
    { sharding: theirs, outline: await readOutline(target, ours.schemas, "original"), name },
  );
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
    if ((await rows(client, `select from ${fromItem(table)} t where ${condition} limit 1`)).length === 0)
      continue;
    findings.push({
      code: "target-not-empty",
      object: labelOf(table),
      message: `Table ${labelOf(table)} on node ${node} already has rows${shards === "any" ? "" : " of these shards"}.`,
      hint: "reshard overwrites nothing. Remove those rows, or choose another node.",
    });
  }
  return findings;
}

/** PostgreSQL checks a deferrable constraint with a trigger, which does not fire for the move's own writes. */
function unchecked({ object, message }: Finding): Finding {
  const hint =
    'It is deferrable, so a collision would go unnoticed. Add the key to it, or acknowledge "deferrable-unique".';
  return { code: "deferrable-unique", object, message, hint };
}

function visibleRows({ request }: Examination): Finding {
  const { source, target, keyspace } = request;
  return {
    code: "unowned-rows-visible",
    object: keyspace,
    message: `A client that never calls reshard.enter will see these shards' rows on ${target.name} while they are copied, and on ${source.name} from the cutover until cleanup. Its writes to them are refused.`,
    hint: 'Filter queries across shards with reshard.owns, or set "policy": true in the layout.',
  };
}

const QUERY_CANCELED = "57014";

/** Runs a scan within what is left of the examination's time for those. */
async function inTime(
  exam: Examination,
  client: Queryable,
  scan: () => Promise<Finding[]>,
): Promise<Finding[]> {
  if (exam.scanMs <= 0) return [];
  const started = performance.now();
  await client.query(`set statement_timeout = ${Math.ceil(exam.scanMs)}`);
  const found = await scan().catch((error) =>
    sqlState(error) === QUERY_CANCELED ? [] : Promise.reject(error),
  );
  await client.query("set statement_timeout = 0");
  exam.scanMs -= performance.now() - started;
  return found;
}

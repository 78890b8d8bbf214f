import {
  checkClauses,
  describeStandby,
  identifyNode,
  maySetOrigin,
  ORIGIN_FUNCTIONS,
  planListings,
  readStandbys,
} from "@reshard/node";
import { ident, NAMESPACES, type Queryable, RELATIONS, rows } from "@reshard/postgres";
import type { ErrorCode, Finding } from "@reshard/shardmap";
import { finding } from "@reshard/shardmap";
import type { CheckContext, MoveSurvey } from "../layout.ts";

/** Checks what the move means for the nodes' standbys and for subscribers to their publications. */
export async function checkReplicas(
  check: CheckContext,
  survey: MoveSurvey,
  seenOnSource: string,
): Promise<Pick<MoveSurvey, "findings" | "warnings">> {
  const { move, source, target } = check;
  const [from, to] = [move.source.name, move.target.name];
  const covering = [
    ...(await checkCovering(source, from, survey.schemas, seenOnSource)),
    ...(await checkCovering(
      target,
      to,
      survey.rehearse ? [] : survey.schemas,
      "the copy as inserts, and a cancel as deletes",
    )),
  ];
  const joining = await checkJoining(check, survey);
  const hidden = [
    ...(await checkStandbys(source, from, move.ignoreStandbys)),
    ...(await checkStandbys(target, to, move.ignoreStandbys)),
  ];
  const acknowledged = covering.filter(({ code }) => move.acknowledge.includes(code));
  return {
    findings: [...covering, ...joining.findings, ...hidden],
    warnings: [...acknowledged, ...joining.warnings],
  };
}

/** The application's publications that cover tables in the schemas. */
async function checkCovering(
  client: Queryable,
  node: string,
  schemas: string[],
  seen: string,
): Promise<Finding[]> {
  const found = await rows<{ name: string; everything: boolean }>(
    client,
    `select pubname as name, puballtables as everything from pg_publication p
     where pubname !~ '^reshard_' and (puballtables
       or exists (select from pg_publication_namespace where pnpubid = p.oid and pnnspid = any(${NAMESPACES}))
       or exists (select from pg_publication_rel join (${RELATIONS}) c on c.oid = prrelid where prpubid = p.oid))`,
    [schemas],
  );
  if (found.length === 0) return [];
  const [who, remedy] = !(await maySetOrigin(client))
    ? [
        "The role may not set a replication origin, so every subscriber",
        `GRANT EXECUTE ON FUNCTION ${ORIGIN_FUNCTIONS.join(", ")} to the role. `,
      ]
    : (await identifyNode(client)).version < 16
      ? ["PostgreSQL 15 cannot filter by origin, so every subscription", ""]
      : ["A subscription with origin = none gets none of reshard's writes. Any other", ""];
  return found.map(({ name, everything }) =>
    finding(
      "foreign-publication",
      name,
      `Publication ${ident(name)} on node ${node} covers the shard. ${who} would see ${seen}.${everything ? " It is FOR ALL TABLES, so it also publishes the tables in schema reshard." : ""}`,
      `${remedy}Plan how its subscribers change over, then acknowledge "foreign-publication".`,
    ),
  );
}

/** The publications on the target that the tables are to join at the cutover. */
async function checkJoining({ move, source, target }: CheckContext, { tables, rehearse }: MoveSurvey) {
  const [named, node] = [move.publications ?? [], move.target.name];
  const { wanted } = await planListings(
    source,
    tables.map((table) => table.oid),
  );
  const found = await rows<{ name: string; owned: boolean | null }>(
    target,
    `select name, pg_has_role(pubowner, 'usage') as owned
     from unnest($1::text[]) name left join pg_publication on pubname = name
     where puballtables is not true
       and ($2 or name = any($3) or not exists (select from pg_publication_tables t where t.pubname = name))`,
    [[...new Set([...named, ...wanted.map(({ publication }) => publication)])], rehearse !== null, named],
  );
  const [findings, warnings]: [Finding[], Finding[]] = [await checkClauses(target, node, wanted), []];
  for (const { name, owned } of found) {
    const say = (list: Finding[], code: ErrorCode, fault: string, hint: string) =>
      list.push(finding(code, name, `Publication ${ident(name)} on node ${node} ${fault}.`, hint));
    if (owned) {
      const hint =
        "A subscription skips tables that it does not know yet. Make a slot before the cutover, and subscribe through it afterward with copy_data = false.";
      say(
        warnings,
        "joins-publication",
        "gets the tables at the cutover. Its subscribers will see later writes, and not the copy",
        hint,
      );
    } else if (owned === false) {
      say(
        findings,
        "missing-privilege",
        "is to get the tables, and the role may not alter it",
        "Grant the publication's owner to the role.",
      );
    } else {
      const hint = "Create it there, with no tables, if its subscribers are to follow the shards.";
      say(named.includes(name) ? findings : warnings, "unknown-publication", "does not exist", hint);
    }
  }
  return { findings, warnings };
}

async function checkStandbys(
  client: Queryable,
  node: string,
  ignored: string[] | undefined,
): Promise<Finding[]> {
  if ((await identifyNode(client)).standby) return [];
  return (await readStandbys(client, ignored)).standbys
    .filter((standby) => standby.hidden)
    .map((standby) =>
      finding(
        "standby-hidden",
        standby.name,
        `The cutover could not wait for ${describeStandby(standby, node)}.`,
      ),
    );
}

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
import { type ErrorCode, type Finding, finding } from "@reshard/shardmap";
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

/** The publications on the target that the tables are to join at the cutover: those named, and the source's namesakes. */
async function checkJoining({ move, source, target }: CheckContext, { tables, rehearse }: MoveSurvey) {
  const [named, node] = [move.publications ?? [], move.target.name];
  const { wanted } = await planListings(
    source,
    tables.map((table) => table.oid),
  );
  const names = [...new Set([...named, ...wanted.map(({ publication }) => publication)])];
  const found = await describePublications(target, node, names, rehearse ? names : named);
  const isWarning = ({ code, object }: Finding) =>
    code === "joins-publication" || (code === "unknown-publication" && !named.includes(object));
  return {
    findings: [...(await checkClauses(target, node, wanted)), ...found.filter((each) => !isWarning(each))],
    warnings: found.filter(isWarning),
  };
}

/** The publications on a move's target that its tables could not join at the cutover. */
export async function checkJoinable(client: Queryable, node: string, names: string[]): Promise<Finding[]> {
  return (await describePublications(client, node, names, names)).filter(
    ({ code }) => code !== "joins-publication",
  );
}

/** What joining means for each publication. One that has tables already is left out, unless it is among `regardless`. */
async function describePublications(client: Queryable, node: string, names: string[], regardless: string[]) {
  const found = await rows<{ name: string; owned: boolean | null }>(
    client,
    `select name, pg_has_role(pubowner, 'usage') as owned
     from unnest($1::text[]) name left join pg_publication on pubname = name
     where puballtables is not true
       and (name = any($2) or not exists (select from pg_publication_tables t where t.pubname = name))`,
    [names, regardless],
  );
  return found.map(({ name, owned }): Finding => {
    const say = (code: ErrorCode, fault: string, hint?: string) =>
      finding(code, name, `Publication ${ident(name)} on node ${node} ${fault}.`, hint);
    if (owned === null)
      return say(
        "unknown-publication",
        "does not exist",
        "Create it there, with no tables, if its subscribers are to follow the shards.",
      );
    if (!owned)
      return say(
        "missing-privilege",
        "is to get the tables, and the role may not alter it",
        "Grant the publication's owner to the role.",
      );
    const hint =
      "A subscription skips tables that it does not know yet. Make a slot before the cutover, and subscribe through it afterward with copy_data = false.";
    return say(
      "joins-publication",
      "gets the tables at the cutover. Its subscribers will see later writes, and not the copy",
      hint,
    );
  });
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

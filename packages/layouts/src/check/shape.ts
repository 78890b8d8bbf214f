import { type Crossing, exists, ident, type Queryable, type Table } from "@reshard/postgres";
import { type Finding, finding } from "@reshard/shardmap";

/** The findings that an operator may accept by listing their codes in a move's `acknowledge`. */
const ACKNOWLEDGEABLE = ["foreign-publication", "outside-reference", "large-objects", "deferrable-unique"];

export function unacknowledged(findings: Finding[], acknowledge: string[]): Finding[] {
  return findings.filter(({ code }) => !(ACKNOWLEDGEABLE.includes(code) && acknowledge.includes(code)));
}

/** What makes a shard impossible to move, judged by its definition alone. DDL can bring it on at any time. */
export function checkShape(tables: Table[], crossings: Crossing[]): Finding[] {
  return [...tables.flatMap(checkTable), ...crossings.map(checkCrossing)];
}

function checkTable(table: Table): Finding[] {
  const object = ident(table.schema, table.name);
  if (table.leaf && table.unlogged) {
    const message = `Table ${object} is unlogged, so its changes cannot be streamed.`;
    return [finding("unlogged-table", object, message, `ALTER TABLE ${object} SET LOGGED, or drop it.`)];
  }
  if (table.leaf && table.hasVirtualColumn && !table.keyIsIdentity) {
    const message = `Table ${object} has a virtual column and no key as its replica identity, so publishing it would make its updates fail.`;
    return [finding("keyless-virtual-column", object, message)];
  }
  return [];
}

function checkCrossing({ kind, object, needs }: Crossing): Finding {
  switch (kind) {
    case "dependent":
      return finding(
        "outside-dependent",
        object,
        `${object} is outside the moving shards and depends on ${needs}.`,
        "Drop it, put it in the shard's schema, or move its shard in the same move.",
      );
    case "parent":
      return finding(
        "outside-parent",
        object,
        `${object} is a partition or child of ${needs}, which is outside the moving shards.`,
      );
    case "sequence":
      return finding(
        "outside-reference",
        object,
        `${object} draws from ${needs}, which stays behind, so both nodes could hand out the same values.`,
      );
    case "relation":
      return finding(
        "outside-reference",
        object,
        `${object} refers to ${needs}, which stays behind.`,
        'Keep that relation and its rows on the target too, and acknowledge "outside-reference".',
      );
  }
}

export async function checkLargeObjects(client: Queryable, tables: Table[]): Promise<Finding[]> {
  const suspects = tables.filter((table) => table.holdsOid);
  if (suspects.length === 0) return [];
  const any = await exists(client, "select from pg_largeobject_metadata limit 1");
  return (any ? suspects : []).map((table) =>
    finding(
      "large-objects",
      ident(table.schema, table.name),
      `Table ${ident(table.schema, table.name)} has an oid column and the database has large objects, which PostgreSQL cannot stream.`,
    ),
  );
}

import type { DefElem, Node, RangeVar } from "libpg-query";
import { ident } from "../sql.ts";
import type { Parsed } from "./split.ts";

/** A statement that PostgreSQL refuses inside a transaction. Names are quoted. */
export type Standalone =
  | { kind: "createIndex"; table: string; index: string | undefined }
  | { kind: "dropIndex"; index: string }
  | { kind: "detach"; table: string; partition: string }
  | { kind: "reindex" }
  /** Does no harm when it runs twice. */
  | { kind: "upkeep" };

export interface Statement {
  sql: string;
  line: number;
  /** It changes a setting, which the statements after it rely on. */
  isSetting: boolean;
  /** The tables whose rows it is seen to write. */
  writes: { quoted: string; name: string }[];
  standalone: Standalone | undefined;
}

const quoted = ({ schemaname, relname = "" }: RangeVar = {}) =>
  schemaname ? ident(schemaname, relname) : ident(relname);

const words = (nodes: Node[] = []) => nodes.flatMap((node) => ("String" in node && node.String.sval) || []);

export function describeStatement({ sql, line, node }: Parsed): Statement {
  const writes = writesOf(node).map((table) => ({ quoted: quoted(table), name: table.relname ?? "" }));
  return { sql, line, isSetting: isSetting(node), writes, standalone: standaloneOf(node) };
}

function isSetting(node: Node): boolean {
  if (!("SelectStmt" in node)) return "VariableSetStmt" in node;
  const { targetList = [], fromClause } = node.SelectStmt;
  const callsSetConfig = (target: Node) => {
    const value = "ResTarget" in target && target.ResTarget.val;
    return value && "FuncCall" in value && words(value.FuncCall.funcname).at(-1) === "set_config";
  };
  return !fromClause && targetList.length > 0 && targetList.every(callsSetConfig);
}

function writesOf(node: Node): RangeVar[] {
  if ("TruncateStmt" in node)
    return (node.TruncateStmt.relations ?? []).flatMap((item) => ("RangeVar" in item ? item.RangeVar : []));
  const { InsertStmt, UpdateStmt, DeleteStmt, MergeStmt, SelectStmt } = node as Partial<
    Record<`${"Insert" | "Update" | "Delete" | "Merge" | "Select"}Stmt`, Writer>
  >;
  const { relation, withClause } = InsertStmt ?? UpdateStmt ?? DeleteStmt ?? MergeStmt ?? SelectStmt ?? {};
  const inner = (withClause?.ctes ?? []).flatMap(
    (cte) => ("CommonTableExpr" in cte && cte.CommonTableExpr.ctequery) || [],
  );
  return [...(relation ? [relation] : []), ...inner.flatMap(writesOf)];
}

interface Writer {
  relation?: RangeVar;
  withClause?: { ctes?: Node[] };
}

function standaloneOf(node: Node): Standalone | undefined {
  if ("IndexStmt" in node && node.IndexStmt.concurrent)
    return { kind: "createIndex", table: quoted(node.IndexStmt.relation), index: node.IndexStmt.idxname };
  if ("DropStmt" in node && node.DropStmt.concurrent) {
    const [object] = node.DropStmt.objects ?? [];
    return {
      kind: "dropIndex",
      index: ident(...words(object && "List" in object ? object.List.items : [])),
    };
  }
  if ("ReindexStmt" in node) {
    const isConcurrently = (option: Node) =>
      "DefElem" in option && (option.DefElem as DefElem).defname === "concurrently";
    return { kind: node.ReindexStmt.params?.some(isConcurrently) ? "reindex" : "upkeep" };
  }
  if ("AlterTableStmt" in node) {
    const [command] = node.AlterTableStmt.cmds ?? [];
    const detail = command && "AlterTableCmd" in command && command.AlterTableCmd.def;
    if (!detail || !("PartitionCmd" in detail) || !detail.PartitionCmd.concurrent) return undefined;
    const table = quoted(node.AlterTableStmt.relation);
    return { kind: "detach", table, partition: quoted(detail.PartitionCmd.name) };
  }
  const isVacuum = "VacuumStmt" in node && node.VacuumStmt.is_vacuumcmd;
  return isVacuum || "ClusterStmt" in node ? { kind: "upkeep" } : undefined;
}

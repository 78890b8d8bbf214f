import { ident, type Queryable, rows, type Table } from "@reshard/postgres";

interface KeyEnd {
  oid: number;
  schema: string;
  name: string;
  /** It stores rows itself, so a query must say ONLY. */
  leaf: boolean;
  columns: string[];
}

export interface ForeignKey {
  name: string;
  validated: boolean;
  /** The child's columns that it sets to NULL or their defaults when the parent goes or changes. */
  resets: string[];
  child: KeyEnd;
  parent: KeyEnd;
  /** For each pair of columns, the operator by which the parent's equals the child's. */
  operators: string[];
}

const end = (table: string, columns: string) => `(
  select json_build_object('oid', c.oid::bigint, 'schema', nspname, 'name', relname, 'leaf', relkind = 'r', 'columns',
           array(select attname from unnest(${columns}) with ordinality u (attnum, place)
                 join pg_attribute a on attrelid = c.oid and a.attnum = u.attnum order by place))
  from pg_class c join pg_namespace n on n.oid = relnamespace where c.oid = ${table})`;

/** The foreign keys from or to the tables, without the copies that partitions inherit. */
export function readForeignKeys(client: Queryable, tables: Table[]): Promise<ForeignKey[]> {
  return rows(
    client,
    `select conname as name, convalidated as validated,
            array(select attname::text from pg_attribute where attrelid = conrelid and attnum = any(case
              when confupdtype in ('n', 'd') then conkey
              when confdeltype in ('n', 'd') then coalesce(confdelsetcols, conkey) end)) as resets,
            ${end("conrelid", "conkey")} as child, ${end("confrelid", "confkey")} as parent,
            array(select format('operator(%I.%s)', nspname, oprname)
                  from unnest(conpfeqop) with ordinality u (operator, place)
                  join pg_operator o on o.oid = operator join pg_namespace n on n.oid = oprnamespace
                  order by place) as operators
     from pg_constraint
     where contype = 'f' and conparentid = 0 and (conrelid = any($1::oid[]) or confrelid = any($1::oid[]))
     order by conrelid, conname`,
    [tables.map((table) => table.oid)],
  );
}

/** A table as a FROM item: with its partitions, and without children by inheritance, as a foreign key sees it. */
export function fromItem(table: { schema: string; name: string; leaf: boolean }): string {
  return `${table.leaf ? "only " : ""}${ident(table.schema, table.name)}`;
}

/** The condition that the row `child` refers to the row `parent`. */
export function refersTo(key: ForeignKey, child: string, parent: string): string {
  return key.operators
    .map(
      (operator, i) =>
        `${parent}.${ident(key.parent.columns[i] ?? "")} ${operator} ${child}.${ident(key.child.columns[i] ?? "")}`,
    )
    .join(" and ");
}

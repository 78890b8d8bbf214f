import { ident, literal, type Queryable, readTables, rows } from "@reshard/postgres";

const COPIES = `select schema_name as own, retired_name as retired, aside_name as aside
  from reshard.copies where move = $1 and schema_name is not null`;

/**
 * A `regclass` or `regtype` value is streamed as a name and stored as an OID. While a copy is retained, the shard's
 * names lead to its tombstone, so this points such values at the copy's own objects. Call it in the transaction
 * that has given the copy its name back. A rollback needs none of it, as its verification repairs those rows.
 */
export async function repointObjectNames(client: Queryable, move: string): Promise<void> {
  for (const { own, retired, aside } of await rows<Record<"own" | "retired" | "aside", string>>(
    client,
    COPIES,
    [move],
  )) {
    // Unlike the shard's own name, these two need no quotes, however deep in an array or a record they are.
    const [wrong, right] = [literal(`${aside}.`), literal(`${retired}.`)];
    const updates = (await readTables(client, [own]))
      .filter((table) => table.leaf)
      .flatMap((table) =>
        table.columns
          .filter((column) => !column.portable && !column.generated)
          .map(({ name, type }) => {
            const text = `${ident(name)}::text collate "C"`;
            const cast = ident(type.schema === own ? retired : type.schema, type.name);
            return `update only ${ident(retired, table.name)} set ${ident(name)} = replace(${text}, ${wrong}, ${right})::${cast}
              where strpos(${text}, ${wrong}) > 0;`;
          }),
      );
    if (updates.length === 0) continue;
    await client.query(`set local session_replication_role = replica; set local reshard.mover = on;
      alter schema ${ident(own)} rename to ${ident(retired)}; ${updates.join("")}
      alter schema ${ident(retired)} rename to ${ident(own)}`);
  }
}

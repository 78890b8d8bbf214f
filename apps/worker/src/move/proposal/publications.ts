import type { Control } from "@reshard/control";
import { onNode } from "@reshard/node";
import { ident, rows } from "@reshard/postgres";
import { refuse } from "@reshard/shardmap";

/** Refuses publications on a move's target that its tables could not join at the cutover. */
export async function refuseUnjoinable(
  control: Control,
  target: string,
  names: string[] = [],
): Promise<void> {
  if (names.length === 0) return;
  const unjoinable = await onNode(await control.nodeAddress(target), (client) =>
    rows<{ name: string; missing: boolean }>(
      client,
      `select name, pubname is null as missing from unnest($1::text[]) name left join pg_publication on pubname = name
       where (puballtables or pg_has_role(pubowner, 'usage')) is not true`,
      [names],
    ),
  );
  refuse(
    unjoinable.map(({ name, missing }) => ({
      code: missing ? "unknown-publication" : "missing-privilege",
      object: name,
      message: `Publication ${ident(name)} on node ${target} ${missing ? "does not exist" : "belongs to another role"}.`,
      hint: missing ? "Create it there, with no tables." : "Grant the publication's owner to the role.",
    })),
  );
}

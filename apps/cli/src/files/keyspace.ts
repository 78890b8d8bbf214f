import { writeFile } from "node:fs/promises";
import { isDeepStrictEqual } from "node:util";
import type { KeyspaceView } from "@reshard/contract";
import { type Finding, routingSchema } from "@reshard/shardmap";
import { finding, ReshardError } from "@reshard/shardmap/error";
import { stringify } from "yaml";
import { z } from "zod";
import { readDocument } from "./document.ts";

const fields = z.looseObject({}, "expected the fields of a keyspace");

/** A keyspace's description as the API takes it, from a JSON or YAML file, or from standard input for "-". */
export const readKeyspaceFile = (file: string): Promise<Record<string, unknown>> =>
  readDocument(file, fields, "Give a keyspace as `reshard inspect --out` writes it.");

export async function writeKeyspaceFile(file: string, keyspace: object): Promise<void> {
  const text = /\.ya?ml$/i.test(file)
    ? stringify(keyspace, { aliasDuplicateObjects: false })
    : `${JSON.stringify(keyspace, null, 2)}\n`;
  await writeFile(file, text).catch((error) => {
    throw new ReshardError("invalid-file", `Cannot write ${file}: ${error.message}`, "Choose another --out.");
  });
}

/** A file cannot change a registered keyspace's rule. What it leaves out of the rule stays as it is. */
export function checkSameRouting({ name, routing }: KeyspaceView, declared: unknown): Finding[] {
  if (isDeepStrictEqual(routingSchema.safeParse({ ...routing, ...(declared as object) }).data, routing))
    return [];
  return [
    finding(
      "routing-fixed",
      name,
      `The file's routing is not that of ${name}`,
      `Leave "routing" out, or copy it from \`reshard routing show ${name} --json\`. \`reshard routing\` changes it.`,
    ),
  ];
}

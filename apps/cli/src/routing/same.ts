import { isDeepStrictEqual } from "node:util";
import type { Keyspace } from "@reshard/control";
import { type Finding, routingSchema } from "@reshard/shardmap";

/** A file cannot change a registered keyspace's rule. What it leaves out of the rule stays as it is. */
export function checkSameRouting({ name, routing }: Keyspace, declared: unknown): Finding[] {
  if (isDeepStrictEqual(routingSchema.safeParse({ ...routing, ...(declared as object) }).data, routing))
    return [];
  return [
    {
      code: "routing-fixed",
      object: name,
      message: `The file's routing is not that of ${name}`,
      hint: `Leave "routing" out, or copy it from \`reshard routing show ${name} --json\`. \`reshard routing\` changes it.`,
    },
  ];
}

import { nodeUrlSchema } from "@reshard/contract";
import { inspect } from "@reshard/layouts";
import { messageOf, sqlState, withClient } from "@reshard/postgres";
import { type Inspection, inspectionSchema, ReshardError } from "@reshard/shardmap";
import type { z } from "zod";

/** Inspects a database from this process, with no orchestrator and no limit on the time. */
export async function inspectDirectly(url: string, options: unknown): Promise<Inspection> {
  const request = valid(inspectionSchema, options, (field) => `--${field}`);
  const node = { name: "to inspect", url: valid(nodeUrlSchema, url, () => "The URL") };
  const { signal } = new AbortController();
  return withClient(node, (client) => inspect(client, request), { signal }).catch((error) => {
    if (!sqlState(error)) throw error;
    const hint = "The role must be able to read every row of the tables, and their sequences.";
    throw new ReshardError("node-error", `A statement failed: ${messageOf(error)}`, hint);
  });
}

function valid<T>(schema: z.ZodType<T>, value: unknown, label: (field: string) => string): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const faults = error.issues.map(({ path, message }) => `${label(String(path[0]))}: ${message}`);
  throw new ReshardError("invalid-request", faults.join("; "), "See `reshard inspect --help`.");
}

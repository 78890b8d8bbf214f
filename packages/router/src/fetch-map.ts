import type { ErrorCode } from "@reshard/shardmap";
import { ReshardError, refuse, type ShardMap, shardMapSchema, validateMap } from "@reshard/shardmap";
import { parseJson } from "@reshard/shardmap/json";
import { z } from "zod";
import { Deadline } from "./deadline.ts";
import { parseOrRefuse, type RouterOptions } from "./options.ts";

export type MapSource = Pick<RouterOptions, "url" | "token" | "keyspace">;

const UNAVAILABLE = "map-unavailable";
const CHECK_SOURCE = "Check the router's url, token and keyspace, and that the orchestrator is running.";
const errorSchema = z.object({
  code: z.string(),
  message: z.string(),
  hint: z.string().default(CHECK_SOURCE),
});

/** With `after`, the orchestrator holds the request until there is a later version, or for 25 s. */
export async function fetchMap(source: MapSource, signal: AbortSignal, after?: number): Promise<ShardMap> {
  const url = new URL(source.url);
  url.pathname = `${url.pathname.replace(/\/$/, "")}/keyspaces/${encodeURIComponent(source.keyspace)}/map`;
  if (after !== undefined) url.searchParams.set("after", String(after));
  const failed = (why: string) => `Cannot get the map of ${source.keyspace} from ${url.origin}: ${why}`;

  let status: number;
  let body: string;
  try {
    const response = await fetch(url, { headers: { authorization: `Bearer ${source.token}` }, signal });
    status = response.status;
    body = await response.text();
  } catch (cause) {
    const { message } = ((cause as Error).cause ?? cause) as Error;
    throw new ReshardError(UNAVAILABLE, failed(message), CHECK_SOURCE, { cause });
  }
  if (status === 200) return parseMap(parseJson(body), source.keyspace);
  if (status >= 500 || status === 408 || status === 429) {
    throw new ReshardError(UNAVAILABLE, failed(`HTTP ${status}`), CHECK_SOURCE);
  }
  const { data } = errorSchema.safeParse(parseJson(body));
  const why = data?.message ?? `HTTP ${status}`;
  throw new ReshardError((data?.code ?? "map-refused") as ErrorCode, failed(why), data?.hint ?? CHECK_SOURCE);
}

/** Waits out an orchestrator that is down, unless there is a fallback. A refusal fails at once. */
export async function fetchFirstMap(options: RouterOptions, deadlineMs: number): Promise<ShardMap> {
  const fallback = options.fallbackMap && parseMap(options.fallbackMap, options.keyspace);
  const deadline = new Deadline(deadlineMs);
  for (;;) {
    try {
      return await fetchMap(options, AbortSignal.timeout(deadline.left));
    } catch (error) {
      if ((error as ReshardError).code !== UNAVAILABLE) throw error;
      if (fallback) return fallback;
      await deadline.backOff();
      if (deadline.left === 0) throw error;
    }
  }
}

function parseMap(value: unknown, keyspace: string): ShardMap {
  const schema = shardMapSchema.extend({ keyspace: z.literal(keyspace) });
  const map = parseOrRefuse(
    schema,
    value,
    "invalid-map",
    `This is not a map of ${keyspace}. ${CHECK_SOURCE}`,
  );
  refuse(validateMap(map));
  return map;
}

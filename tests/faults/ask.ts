import { randomUUID } from "node:crypto";
import { type Answer, type Fleet, until } from "@reshard/testkit";

/** A request that is sent again until it gets an answer which is neither a server's error nor one of `transient`. */
export function ask(
  fleet: Fleet,
  method: string,
  path: string,
  { body, transient = [] }: { body?: unknown; transient?: string[] } = {},
): Promise<Answer> {
  // A move's verbs have no body, and are harmless to repeat.
  const headers = body === undefined ? undefined : { "idempotency-key": randomUUID() };
  let last = "none";
  const once = async () => {
    const answer = await fleet.api(method, path, body, headers).catch((error: Error) => error);
    if (!(answer instanceof Error) && answer.status < 500 && !transient.includes(answer.body.code))
      return answer;
    last = answer instanceof Error ? answer.message : `${answer.status} ${JSON.stringify(answer.body)}`;
  };
  return until(once, { what: `an answer to ${method} ${path}`, intervalMs: 50 }).catch((error) =>
    Promise.reject(new Error(`${error.message}. The last was: ${last}`)),
  );
}

/** The body of such an answer, which must be a success. */
export async function insist(...request: Parameters<typeof ask>): Promise<Answer["body"]> {
  const { status, body } = await ask(...request);
  if (status >= 300) throw new Error(`${request[1]} ${request[2]}: ${status} ${JSON.stringify(body)}`);
  return body;
}

export const readMap = (fleet: Fleet) => insist(fleet, "GET", "/keyspaces/bank/map");

/** The names of the nodes that have shards. */
export const readOwners = async (fleet: Fleet): Promise<string[]> => [
  ...new Set<string>((await readMap(fleet)).shards.map(({ node }: { node: string }) => node)),
];

import { DEFAULT_TIMEOUT_MS, until } from "@reshard/sandbox";

// biome-ignore lint/suspicious/noExplicitAny: tests judge the API's answers themselves, and share no type with it
export type Json = any;

export interface Answer {
  status: number;
  body: Json;
}

export type Api = (
  method: string,
  path: string,
  body?: unknown,
  headers?: Record<string, string>,
) => Promise<Answer>;

export function createApi(url: () => string, token: string): Api {
  return async (method, path, body, headers) => {
    const response = await fetch(url() + path, {
      method,
      body: body === undefined ? undefined : JSON.stringify(body),
      headers: {
        authorization: `Bearer ${token}`,
        ...(body !== undefined && { "content-type": "application/json" }),
        ...headers,
      },
      signal: AbortSignal.timeout(DEFAULT_TIMEOUT_MS),
    });
    const text = await response.text();
    const isJson = text !== "" && response.headers.get("content-type")?.includes("json");
    return { status: response.status, body: isJson ? JSON.parse(text) : text };
  };
}

/** The body of a request that has to succeed. */
export async function must(api: Api, method: string, path: string, body?: unknown): Promise<Json> {
  const answer = await api(method, path, body);
  if (answer.status >= 300)
    throw new Error(`${method} ${path}: ${answer.status} ${JSON.stringify(answer.body)}`);
  return answer.body;
}

export type MoveCondition = string | string[] | ((move: Json) => unknown);

const DEAD_ENDS = ["failed", "done", "cancelled", "rolled-back"];

/** Fails at once if the move comes to rest without meeting the condition. */
export function waitForMove(api: Api, id: string, wanted: MoveCondition, timeoutMs?: number): Promise<Json> {
  const met = typeof wanted === "function" ? wanted : (move: Json) => [wanted].flat().includes(move.state);
  const look = async () => {
    const move = await must(api, "GET", `/moves/${id}`);
    if (await met(move)) return move;
    if (DEAD_ENDS.includes(move.state))
      throw new Error(`The move is ${move.state}, while waiting for ${wanted}`);
  };
  return until(look, { what: String(wanted), timeoutMs });
}

export async function describeMove(api: Api, id: string): Promise<string> {
  const show = (path: string) =>
    must(api, "GET", path).then(
      (body) => (Array.isArray(body) ? body : [body]).map((item) => JSON.stringify(item)).join("\n"),
      String,
    );
  return `--- move\n${await show(`/moves/${id}`)}\n--- events\n${await show(`/moves/${id}/events`)}`;
}

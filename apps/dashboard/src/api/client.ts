import type { MoveError } from "@reshard/contract";

const KEY = "reshard.token";

/** The token lasts as long as the tab, and travels only in a header. */
export const token = {
  get: () => sessionStorage.getItem(KEY),
  set: (value: string) => sessionStorage.setItem(KEY, value),
  forget: () => sessionStorage.removeItem(KEY),
};

export class Failure extends Error {
  readonly detail: MoveError;

  constructor(detail: MoveError) {
    super(detail.message);
    this.detail = detail;
  }
}

const unanswered = (method: string) =>
  new Failure({
    code: "orchestrator-unreachable",
    message: "The orchestrator does not answer",
    hint:
      method === "GET"
        ? "The page goes on trying."
        : "The request may still have taken effect. Look at the state before you ask again.",
  });

interface Options {
  method?: "GET" | "POST";
  bearer?: string | null;
  timeoutMs?: number;
}

/** `path` has no leading slash: the API's root is the folder above the page. */
export async function request<T>(path: string, options: Options = {}): Promise<T> {
  const { method = "GET", bearer = token.get(), timeoutMs = 10_000 } = options;
  const fail = () => Promise.reject(unanswered(method));
  const response = await fetch(`../${path}`, {
    method,
    headers: { authorization: `Bearer ${bearer}`, "Reshard-User": "dashboard" },
    cache: "no-store",
    signal: AbortSignal.timeout(timeoutMs),
  }).catch(fail);
  const answer = await response.json().catch(fail);
  if (response.ok) return answer;
  throw answer?.code && answer.message ? new Failure(answer) : unanswered(method);
}

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { ReshardError } from "@reshard/shardmap";
import { clientSettings } from "./settings.ts";

export interface ClientSettings {
  url: string;
  token: string;
  /** How long each request may take. */
  timeoutMs?: number;
}

type Query = Record<string, string | number | boolean | undefined>;

/** A path with each value escaped: path`/nodes/${name}`. */
export const path = (parts: TemplateStringsArray, ...values: string[]): string =>
  String.raw(
    parts,
    ...values.map((value) => {
      // A URL resolves these away even when they are escaped, which would reach another route.
      if (/^\.{0,2}$/.test(value))
        throw new ReshardError("invalid-request", `"${value}" is not a name or an id`, "Check the argument.");
      return encodeURIComponent(value);
    }),
  );

/** A client of the orchestrator's API. Every failure is a ReshardError. */
export class ApiClient {
  readonly #url: string;
  readonly #token: string;
  readonly #timeoutMs: number;

  constructor({ url, token, timeoutMs = 300_000 }: ClientSettings) {
    this.#url = url.replace(/\/+$/, "");
    this.#token = token;
    this.#timeoutMs = timeoutMs;
  }

  get<T>(route: string, query: Query = {}): Promise<T> {
    return this.#send("GET", route + queryString(query));
  }

  /** Sent again if the connection breaks, under one Idempotency-Key, so it takes effect once. */
  async post<T>(route: string, body: unknown = {}): Promise<T> {
    const headers = { "idempotency-key": randomUUID() };
    for (let tries = 1; ; tries++) {
      try {
        return await this.#send("POST", route, body, headers);
      } catch (error) {
        if (tries === 3 || !isPassing(error)) throw error;
        await sleep(100 * tries);
      }
    }
  }

  put<T>(route: string, body: unknown = {}): Promise<T> {
    return this.#send("PUT", route, body);
  }

  patch<T>(route: string, body: unknown): Promise<T> {
    return this.#send("PATCH", route, body);
  }

  delete<T>(route: string, query: Query = {}): Promise<T> {
    return this.#send("DELETE", route + queryString(query));
  }

  async #send<T>(method: string, route: string, body?: unknown, headers = {}): Promise<T> {
    const unreachable = (error: Error): never => {
      const reason =
        error.cause instanceof Error && error.cause.message ? error.cause.message : error.message;
      throw new ReshardError(
        "orchestrator-unreachable",
        `Cannot reach the orchestrator at ${this.#url}: ${reason}`,
        "Start it with `reshard serve`, or set RESHARD_URL.",
      );
    };
    const response = await fetch(this.#url + route, {
      method,
      headers: { authorization: `Bearer ${this.#token}`, "content-type": "application/json", ...headers },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(this.#timeoutMs),
    }).catch(unreachable);
    const answer = parseJson(await response.text().catch(unreachable));
    if (response.ok && answer) return answer;
    if (answer?.code && answer.hint)
      throw new ReshardError(answer.code, answer.message, answer.hint, { findings: answer.findings });
    throw new ReshardError(
      response.status >= 502 ? "orchestrator-unreachable" : "unexpected-answer",
      `${this.#url} answered ${response.status} with something that reshard does not send`,
      "Check that RESHARD_URL leads to the orchestrator.",
    );
  }
}

export const isPassing = (error: unknown): boolean =>
  error instanceof ReshardError &&
  (error.code === "orchestrator-unreachable" || error.code === "control-unavailable");

export const clientFromEnvironment = (): ApiClient => new ApiClient(clientSettings());

function queryString(query: Query): string {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    value === undefined ? [] : [[name, String(value)]],
  );
  return pairs.length ? `?${new URLSearchParams(Object.fromEntries(pairs))}` : "";
}

function parseJson(text: string) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { ReshardError } from "@reshard/shardmap/error";
import { parseJson } from "@reshard/shardmap/json";
import { type ClientSettings, clientSettings } from "./client-settings.ts";

export type Query = Record<string, string | number | boolean | undefined>;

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

/** An error that the API answered with. */
export class ApiError extends ReshardError {
  readonly status: number;

  constructor(status: number, { code, message, hint, findings }: ReshardError) {
    super(code, message, hint, { findings });
    this.status = status;
  }
}

const PASSING = /^(orchestrator-unreachable|control-unavailable|stopping|rate-limited)$/;

/** A client of the orchestrator's API. Every failure is a ReshardError. */
export class ApiClient {
  readonly #url: string;
  readonly #headers: Record<string, string>;
  readonly #timeoutMs: number;

  constructor({ url, token, user, timeoutMs = 300_000 }: ClientSettings) {
    this.#url = url.replace(/\/+$/, "");
    this.#headers = {
      authorization: `Bearer ${token}`,
      "content-type": "application/json",
      ...(user && { "reshard-user": encodeURIComponent(user.toWellFormed()) }),
    };
    this.#timeoutMs = timeoutMs;
  }

  get<T>(route: string, query: Query = {}): Promise<T> {
    return this.#send("GET", route + queryString(query));
  }

  /** One page of a list, and the query of the next if this one is full. */
  async page<T>(route: string, query: Query): Promise<{ items: T[]; next?: Query }> {
    const { response, text } = await this.#request("GET", route + queryString(query));
    const [, next] = /<\?(.*)>; rel="next"/.exec(response.headers.get("link") ?? "") ?? [];
    return {
      items: this.#json(response, text),
      ...(next && { next: Object.fromEntries(new URLSearchParams(next)) }),
    };
  }

  async all<T>(route: string, query: Query = {}): Promise<T[]> {
    const { items, next } = await this.page<T>(route, query);
    return next ? [...items, ...(await this.all<T>(route, next))] : items;
  }

  async text(route: string): Promise<string> {
    return (await this.#request("GET", route)).text;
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
    const { response, text } = await this.#request(method, route, body, headers);
    return this.#json(response, text);
  }

  #json<T>(response: Response, text: string): T {
    const answer = parseJson(text);
    if (answer) return answer as T;
    throw this.#stranger(response);
  }

  async #request(method: string, route: string, body?: unknown, headers = {}) {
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
      headers: { ...this.#headers, ...headers },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(this.#timeoutMs),
    }).catch(unreachable);
    const text = await response.text().catch(unreachable);
    if (response.ok) return { response, text };
    const answer = parseJson(text) as ReshardError | undefined;
    throw answer?.code && answer.hint ? new ApiError(response.status, answer) : this.#stranger(response);
  }

  #stranger(response: Response): ReshardError {
    return new ReshardError(
      response.status >= 502 ? "orchestrator-unreachable" : "unexpected-answer",
      `${this.#url} answered ${response.status} with something that reshard does not send`,
      "Check that RESHARD_URL leads to the orchestrator.",
    );
  }
}

export const isPassing = (error: unknown): boolean =>
  error instanceof ReshardError && PASSING.test(error.code);

export const clientFromEnvironment = (): ApiClient => new ApiClient(clientSettings());

function queryString(query: Query): string {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    value === undefined ? [] : [[name, String(value)]],
  );
  return pairs.length ? `?${new URLSearchParams(Object.fromEntries(pairs))}` : "";
}

// Only types are imported from the route table, so a client loads neither zod nor any schema.
import { type Finding, ReshardError, traitsOfCode } from "@reshard/shardmap/error";
import { parseJson } from "@reshard/shardmap/json";
import type { z } from "zod";
import type { AnswerOf, ParamsOf, RouteName, Routes } from "./routes.ts";

export interface ClientSettings {
  /** Where the API's paths begin. */
  url: string;
  token: string;
  /** Who asks, for the audit trail. */
  user?: string | undefined;
  /** How long a request may take, unless it has a `signal`. Five minutes by default. */
  timeoutMs?: number | undefined;
  /** A POST that is repeated under the same key takes effect once. A key serves one request only. */
  idempotencyKey?: string;
}

/** A query's values are given as what they are parsed into, such as numbers, and not as text. */
type Query<Schema> = {
  [Field in keyof z.input<Schema>]: Field extends keyof z.output<Schema> ? z.output<Schema>[Field] : never;
};

export type QueryOf<Name extends RouteName> = Routes[Name] extends { query: infer S } ? Query<S> : never;
type BodyOf<Name extends RouteName> = Routes[Name] extends { body: infer S } ? z.input<S> : never;

/** The path's parameter, the query and the body of a request. */
type Input<Name extends RouteName> = ParamsOf<Name> &
  (Routes[Name] extends { body: unknown } ? { body: BodyOf<Name> } : unknown) & {
    query?: QueryOf<Name>;
    signal?: AbortSignal;
  };

/** The input may be left out where nothing in it is required. */
export type InputArgs<Name extends RouteName> =
  Record<never, never> extends Input<Name> ? [input?: Input<Name>] : [input: Input<Name>];

/** The routes that answer with one page of a list. */
type ListRoute = {
  [Name in RouteName]: Name extends `GET ${string}`
    ? AnswerOf<Name> extends unknown[]
      ? Name
      : never
    : never;
}[RouteName];

interface AnyInput {
  id?: string;
  name?: string;
  query?: object;
  body?: unknown;
  signal?: AbortSignal;
}

/** An error that the API answered with. */
export class ApiError extends ReshardError {
  readonly status: number;

  constructor(status: number, { code, message, hint, findings }: ErrorBody) {
    super(code, message, hint, { findings });
    this.status = status;
  }
}

/** The orchestrator, or its control database, is away or too busy for now. A node that is away does not count. */
export const isOrchestratorAway = (error: unknown): boolean =>
  error instanceof ReshardError && [429, 503].includes(traitsOfCode(error.code).status);

type ErrorBody = Pick<ReshardError, "code" | "message" | "hint"> & { findings?: Finding[] };

/** The client of the orchestrator's API: `client.call("GET /moves/:id", { id })`. Every failure is a ReshardError. */
export class ApiClient {
  readonly #settings: ClientSettings;

  constructor(settings: ClientSettings) {
    this.#settings = { ...settings, url: settings.url.replace(/\/+$/, "") };
  }

  async call<Name extends RouteName>(route: Name, ...[input]: InputArgs<Name>): Promise<AnswerOf<Name>> {
    return (await this.#send(route, input ?? {})).answer;
  }

  /** One page of a list, and the offset of the next if this one is full. */
  async page<Name extends ListRoute>(route: Name, ...[input]: InputArgs<Name>) {
    const { answer, nextOffset } = await this.#send(route, input ?? {});
    return { items: answer, nextOffset };
  }

  /** Every page of a list, from the query's offset on. */
  async all<Name extends ListRoute>(route: Name, ...[input]: InputArgs<Name>) {
    const first: AnyInput = input ?? {};
    const items: AnswerOf<Name>[number][] = [];
    for (let query = first.query; ; ) {
      const { answer, nextOffset } = await this.#send(route, { ...first, query });
      items.push(...answer);
      if (nextOffset === undefined) return items;
      query = { ...query, offset: nextOffset };
    }
  }

  async #send<Name extends RouteName>(route: Name, input: AnyInput) {
    const { url, token, user, idempotencyKey, timeoutMs = 300_000 } = this.#settings;
    const [method, path = ""] = route.split(" ");
    const unreachable = (cause: Error): never => {
      const reason = (cause.cause instanceof Error && cause.cause.message) || cause.message;
      throw new ReshardError(
        "orchestrator-unreachable",
        `Cannot reach the orchestrator at ${url}: ${reason}`,
        undefined,
        { cause },
      );
    };
    const response = await fetch(url + fillPath(path, input) + queryString(input.query), {
      method,
      headers: {
        authorization: `Bearer ${token}`,
        "content-type": "application/json",
        ...(user && { "reshard-user": encodeURIComponent(user.toWellFormed()) }),
        ...(idempotencyKey && { "idempotency-key": idempotencyKey }),
      },
      body: JSON.stringify(input.body),
      signal: input.signal ?? AbortSignal.timeout(timeoutMs),
    }).catch(unreachable);
    const text = await response.text().catch(unreachable);
    const answer = route === "GET /metrics" && response.ok ? text : parseJson(text);
    if (response.ok && answer) {
      const offset = /[?&]offset=(\d+).*rel="next"/.exec(response.headers.get("link") ?? "")?.[1];
      return { answer: answer as AnswerOf<Name>, nextOffset: offset ? Number(offset) : undefined };
    }
    const error = answer as ErrorBody | undefined;
    if (error?.code && error.hint) throw new ApiError(response.status, error);
    // A proxy in front of the orchestrator answers 502 and above while it cannot reach it.
    throw new ApiError(response.status, {
      code: response.status >= 502 ? "orchestrator-unreachable" : "unexpected-answer",
      message: `${url} answered ${response.status} with something that reshard does not send`,
      hint: "Check that RESHARD_URL leads to the orchestrator.",
    });
  }
}

function fillPath(path: string, { id, name }: AnyInput): string {
  return path.replace(/:(id|name)/, (_, parameter) => {
    const value = (parameter === "id" ? id : name) ?? "";
    // A URL resolves these away even when they are escaped, which would reach another route.
    if (/^\.{0,2}$/.test(value))
      throw new ReshardError("invalid-request", `"${value}" is not a name or an id`, "Check the argument.");
    return encodeURIComponent(value);
  });
}

function queryString(query: object = {}): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return given.length > 0 ? `?${new URLSearchParams(given)}` : "";
}

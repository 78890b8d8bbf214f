import { setTimeout as sleep } from "node:timers/promises";
import { ApiClient, ApiError } from "@reshard/contract/client";
import { hasCode, ReshardError, refuse, type ShardMap, shardMapSchema, validateMap } from "@reshard/shardmap";
import { z } from "zod";
import { type CoreOptions, parseOrRefuse } from "./options.ts";
import { Deadline } from "./retry.ts";
import type { Topology } from "./topology.ts";

type MapSource = Pick<CoreOptions, "url" | "token" | "keyspace">;

// Longer than the 25 s for which the orchestrator holds a long poll, so only a half-open socket runs into it.
const POLL_TIMEOUT_MS = 35_000;
const REFRESH_TIMEOUT_MS = 2_000;
const CHECK_SOURCE = "Check the router's url, token and keyspace, and that the orchestrator is running.";

/** Keeps a topology current by long polling. It never throws: without the orchestrator, the topology stays as it is. */
export class MapWatcher {
  readonly #source: MapSource;
  readonly #topology: Topology;
  readonly #onError: (error: Error) => void;
  readonly #onMap: () => void;
  readonly #stop = new AbortController();
  readonly #polling: Promise<void>;
  #refreshing: Promise<boolean> | undefined;

  constructor(source: MapSource, topology: Topology, onError: (error: Error) => void, onMap: () => void) {
    this.#source = source;
    this.#topology = topology;
    this.#onError = onError;
    this.#onMap = onMap;
    this.#polling = this.#poll();
  }

  /** Asks for the map now, and says whether it came. Callers share one request. */
  refresh(): Promise<boolean> {
    this.#refreshing ??= this.#load(REFRESH_TIMEOUT_MS).finally(() => {
      this.#refreshing = undefined;
    });
    return this.#refreshing;
  }

  async close(): Promise<void> {
    this.#stop.abort();
    await Promise.all([this.#polling, this.#refreshing]);
  }

  async #poll(): Promise<void> {
    const { signal } = this.#stop;
    let failures = 0;
    while (!signal.aborted) {
      const seen = this.#topology.servedVersion;
      // After an outage the version may have gone back, and a poll for a later one would not say so.
      const loaded = await this.#load(POLL_TIMEOUT_MS, failures === 0 ? seen : undefined);
      failures = loaded ? 0 : failures + 1;
      if (this.#topology.servedVersion !== seen) continue;
      const delay = Math.min(50 * 2 ** failures, 2_000) * (0.5 + Math.random());
      await sleep(delay, undefined, { signal }).catch(() => {});
    }
  }

  async #load(timeoutMs: number, after?: number): Promise<boolean> {
    // Not AbortSignal.timeout: on Node 20, one that only AbortSignal.any refers to can be garbage-collected.
    const timeout = new AbortController();
    const timer = setTimeout(() => timeout.abort(new Error(`no answer in ${timeoutMs} ms`)), timeoutMs);
    try {
      const signal = AbortSignal.any([this.#stop.signal, timeout.signal]);
      this.#topology.update(await fetchMap(this.#source, signal, after));
      this.#onMap();
      return true;
    } catch (error) {
      if (!this.#stop.signal.aborted) this.#onError(error as Error);
      return false;
    } finally {
      clearTimeout(timer);
    }
  }
}

/** Waits for an orchestrator that is down, unless there is a fallback. A refusal fails at once. */
export async function fetchFirstMap(options: CoreOptions, deadlineMs: number): Promise<ShardMap> {
  const fallback = options.fallbackMap && parseMap(options.fallbackMap, options.keyspace);
  const deadline = new Deadline(deadlineMs);
  for (;;) {
    try {
      return await fetchMap(options, AbortSignal.timeout(deadline.left));
    } catch (error) {
      if (!hasCode(error, "map-unavailable")) throw error;
      if (fallback) return fallback;
      await deadline.backOff();
      if (deadline.left === 0) throw error;
    }
  }
}

/** With `after`, the orchestrator holds the request until there is a later version, or for 25 s. */
async function fetchMap({ url, token = "", keyspace }: MapSource, signal: AbortSignal, after?: number) {
  const answer = await new ApiClient({ url, token })
    .call("GET /keyspaces/:name/map", { name: keyspace, query: { after }, signal })
    .catch((error: ReshardError) => {
      const status = error instanceof ApiError ? error.status : undefined;
      // An answer that is not JSON is reported below, as any other that is not a map.
      if (status === 200) return undefined;
      const message = `Cannot get the map of ${keyspace}: ${error.message}`;
      if (
        error.code === "orchestrator-unreachable" ||
        (status && (status >= 500 || [408, 429].includes(status)))
      )
        throw new ReshardError("map-unavailable", message, CHECK_SOURCE, { cause: error });
      if (error.code === "unexpected-answer") throw new ReshardError("map-refused", message, CHECK_SOURCE);
      throw new ReshardError(error.code, message, error.hint);
    });
  return parseMap(answer, keyspace);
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

import type { AnswerOf, KeyspaceView, MoveEvent, PlanVerb, RouteName } from "@reshard/contract";
import { ApiClient, type InputArgs, type QueryOf } from "@reshard/contract/client";
import type { ShardMap } from "@reshard/shardmap";
import { hasCode, ReshardError } from "@reshard/shardmap/error";
import { QueryClient, useQuery } from "@tanstack/preact-query";

declare module "@tanstack/preact-query" {
  interface Register {
    defaultError: ReshardError;
  }
}

export type Noun = "moves" | "plans";

export const PAGE_SIZE = 20;
const MAX_SHARDS = 16_384;
const TOKEN_KEY = "reshard.token";

/** The token lasts as long as the tab, and travels only in a header. */
export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY),
  set: (value: string) => sessionStorage.setItem(TOKEN_KEY, value),
  forget: () => sessionStorage.removeItem(TOKEN_KEY),
};

/** Returns the way to call the API, whose root is the folder above the page. */
export function connect({ bearer = token.get() ?? "", timeoutMs = 10_000 } = {}) {
  const client = new ApiClient({ url: "..", token: bearer, user: "dashboard", timeoutMs });
  return <Name extends RouteName>(route: Name, ...input: InputArgs<Name>) =>
    client.call(route, ...input).catch((error) => {
      if (!hasCode(error, "orchestrator-unreachable", "unexpected-answer")) throw error;
      const hint = route.startsWith("GET ")
        ? "The page goes on trying."
        : "The request may still have taken effect. Look at the state before you ask again.";
      throw new ReshardError("orchestrator-unreachable", "The orchestrator does not answer", hint);
    });
}

// A browser that is "offline" still reaches an orchestrator on loopback. Polling stands in for retries.
export const queries = new QueryClient({
  defaultOptions: {
    queries: { retry: false, networkMode: "always", gcTime: 30_000 },
    mutations: { networkMode: "always" },
  },
});

const usePolled = <Name extends RouteName>(everyMs: number, route: Name, ...input: InputArgs<Name>) =>
  useQuery<AnswerOf<Name>>({
    queryKey: [route, ...input],
    queryFn: () => connect()(route, ...input),
    refetchInterval: everyMs,
  });

export const useIdentity = () => usePolled(3000, "GET /whoami");
export const useMove = (id: string) => usePolled(1000, "GET /moves/:id", { id });
export const usePlan = (id: string) => usePolled(1000, "GET /plans/:id", { id });
export const useSamples = (noun: Noun, id: string) =>
  usePolled(1500, `GET /dashboard/${noun}/:id/samples`, { id });
export const useKeyspaces = () => usePolled(2000, "GET /keyspaces");
export const useUnfinished = (name: string) =>
  usePolled(2000, "GET /dashboard/keyspaces/:name/moves", { name, query: { limit: MAX_SHARDS } });

/** The states that moves and plans both have, or "" for all. */
export type StateFilter = Extract<QueryOf<"GET /moves">["state"], QueryOf<"GET /plans">["state"]> | "";

/** It asks for one more than a page, which tells whether there is a next. */
const listQuery = (state: StateFilter, page: number) => ({
  query: { limit: PAGE_SIZE + 1, offset: page * PAGE_SIZE, state: state || undefined },
});
export const useMoves = (state: StateFilter, page: number) =>
  usePolled(3000, "GET /moves", listQuery(state, page));
export const usePlans = (state: StateFilter, page: number) =>
  usePolled(3000, "GET /plans", listQuery(state, page));

/** A version of a map never changes, so it is asked for again only after a failure. */
export const useMap = ({ name, version }: KeyspaceView) =>
  useQuery({
    queryKey: ["map", name, version],
    queryFn: () => connect()("GET /keyspaces/:name/map", { name, query: { version } }),
    placeholderData: (previous) => (previous?.keyspace === name ? previous : undefined),
    refetchInterval: ({ state }) => state.error !== null && 2000,
  });

/** Asking can make a worker measure the nodes. After a change of the routing rule the shards hold other keys. */
export const useStats = ({ keyspace: name, generation }: ShardMap) =>
  useQuery({
    queryKey: ["stats", name, generation],
    async queryFn() {
      const call = connect({ timeoutMs: 120_000 });
      const summary = await call("GET /keyspaces/:name/stats", { name });
      return {
        summary,
        shards: await call("GET /keyspaces/:name/stats/shards", { name, query: { limit: MAX_SHARDS } }),
      };
    },
    refetchInterval: ({ state }) => (state.error ? 5000 : 30_000),
  });

/** Events are only ever added, so each poll asks for the new ones. */
export const useEvents = (id: string) =>
  useQuery({
    queryKey: ["events", id],
    async queryFn({ queryKey }) {
      const known = queries.getQueryData<MoveEvent[]>(queryKey) ?? [];
      const query = { limit: 10_000, offset: known.length };
      return known.concat(await connect()("GET /moves/:id/events", { id, query }));
    },
    refetchInterval: 1000,
  });

/** A plan's start checks every move again, which can take minutes. */
export async function sendVerb(noun: Noun, id: string, verb: PlanVerb): Promise<void> {
  const route = verb === "start" ? "POST /plans/:id/start" : (`POST /${noun}/:id/${verb}` as const);
  await connect({ timeoutMs: 300_000 })(route, { id });
  await queries.invalidateQueries({ queryKey: [`GET /${noun}/:id`, { id }] });
}

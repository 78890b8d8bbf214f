import type {
  MoveEvent,
  MoveOutline,
  MoveView,
  PlanSummary,
  PlanView,
  Sample,
  ShardStats,
  StatsView,
} from "@reshard/contract";
import type { Keyspace } from "@reshard/control";
import type { ShardMap } from "@reshard/shardmap";
import { QueryClient, useQuery } from "@tanstack/preact-query";
import { type Failure, request } from "./client.ts";

declare module "@tanstack/preact-query" {
  interface Register {
    defaultError: Failure;
  }
}

export type Noun = "moves" | "plans";
export type KeyspaceView = Omit<Keyspace, "createdAt">;
export interface Identity {
  access: "write" | "read";
}

export const PAGE_SIZE = 20;
const MAX_SHARDS = 16_384;

// A browser that is "offline" still reaches an orchestrator on loopback. Polling stands in for retries.
export const queries = new QueryClient({
  defaultOptions: {
    queries: { retry: false, networkMode: "always", gcTime: 30_000 },
    mutations: { networkMode: "always" },
  },
});

const usePolled = <T>(path: string, refetchInterval: number) =>
  useQuery({ queryKey: [path], queryFn: () => request<T>(path), refetchInterval });

export const useIdentity = () => usePolled<Identity>("whoami", 3000);
export const useMove = (id: string) => usePolled<MoveView>(`moves/${id}`, 1000);
export const usePlan = (id: string) => usePolled<PlanView>(`plans/${id}`, 1000);
export const useSamples = (noun: Noun, id: string) =>
  usePolled<Sample[]>(`dashboard/${noun}/${id}/samples`, 1500);
export const useKeyspaces = () => usePolled<KeyspaceView[]>("keyspaces", 2000);
export const useUnfinished = (keyspace: string) =>
  usePolled<MoveOutline[]>(`dashboard/keyspaces/${keyspace}/moves?limit=${MAX_SHARDS}`, 2000);

/** One more than a page, which tells whether there is a next. */
export const useList = <N extends Noun>(noun: N, state: string, page: number) =>
  usePolled<{ moves: MoveView; plans: PlanSummary }[N][]>(
    `${noun}?limit=${PAGE_SIZE + 1}&offset=${page * PAGE_SIZE}${state && `&state=${state}`}`,
    3000,
  );

/** A version of a map never changes, so it is asked for again only after a failure. */
export const useMap = ({ name, version }: KeyspaceView) =>
  useQuery({
    queryKey: ["map", name, version],
    queryFn: () => request<ShardMap>(`keyspaces/${name}/map?version=${version}`),
    placeholderData: (previous) => (previous?.keyspace === name ? previous : undefined),
    refetchInterval: ({ state }) => state.error !== null && 2000,
  });

/** Asking can make the orchestrator measure the nodes. A new generation gives the shards other keys. */
export const useStats = ({ keyspace, generation }: ShardMap) =>
  useQuery({
    queryKey: ["stats", keyspace, generation],
    async queryFn() {
      const [path, patient] = [`keyspaces/${keyspace}/stats`, { timeoutMs: 120_000 }];
      const summary = await request<StatsView>(path, patient);
      return { summary, shards: await request<ShardStats[]>(`${path}/shards?limit=${MAX_SHARDS}`, patient) };
    },
    refetchInterval: ({ state }) => (state.error ? 5000 : 30_000),
  });

/** Events are only ever added, so each look asks for the new ones. */
export const useEvents = (id: string) =>
  useQuery({
    queryKey: ["events", id],
    async queryFn({ queryKey }) {
      const known = queries.getQueryData<MoveEvent[]>(queryKey) ?? [];
      const path = `moves/${id}/events?limit=10000&offset=${known.length}`;
      return known.concat(await request<MoveEvent[]>(path));
    },
    refetchInterval: 1000,
  });

/** A plan's start checks every move again, which can take minutes. */
export async function ask(noun: Noun, id: string, verb: string): Promise<void> {
  await request(`${noun}/${id}/${verb}`, { method: "POST", timeoutMs: 300_000 });
  await queries.invalidateQueries({ queryKey: [`${noun}/${id}`] });
}

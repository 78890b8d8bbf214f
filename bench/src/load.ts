import { randomInt } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { createRouter } from "@reshard/router";
import type { FleetNode } from "@reshard/testkit";
import { percentile } from "./report.ts";
import type { Rig } from "./rig.ts";

const CLIENTS = 4;

export interface Window {
  writesPerSecond: number;
  p99Ms: number;
  /** The longest time in which no client had a write acknowledged. */
  longestGapMs: number;
}

export interface Load extends AsyncDisposable {
  /** What the clients saw while `work` ran. */
  during(work: () => Promise<unknown>): Promise<Window>;
}

/**
 * Clients that update one row of `items` at a time through the router, at a total `rate`, or flat out.
 * `rows` is how many there are, or the ids to write to.
 */
export async function startLoad(
  { fleet }: Rig,
  source: FleetNode,
  rows: number | number[],
  rate = Number.POSITIVE_INFINITY,
): Promise<Load> {
  const router = await createRouter({
    url: fleet.url,
    token: fleet.readToken,
    keyspace: source.name,
    connection({ name }) {
      const { username, password } = new URL(fleet.node(name).url);
      return { user: username, password: decodeURIComponent(password) };
    },
  });
  let writes: { at: number; tookMs: number }[] = [];
  let running = true;
  const pickId = () => (Array.isArray(rows) ? (rows[randomInt(rows.length)] as number) : randomInt(rows) + 1);
  const periodMs = (1000 * CLIENTS) / rate;
  const client = async (_: unknown, index: number) => {
    for (
      let due = performance.now() + (index * periodMs) / CLIENTS;
      running;
      due = Math.max(due + periodMs, performance.now() - 50)
    ) {
      if (due - performance.now() >= 1) await sleep(due - performance.now());
      const [id, started] = [pickId(), performance.now()];
      await router.query(id, "update items set hits = hits + 1 where id = $1", [id]);
      writes.push({ at: performance.now(), tookMs: performance.now() - started });
    }
  };
  const clients = Promise.all(Array.from({ length: CLIENTS }, client));
  return {
    async during(work) {
      writes = [];
      const started = performance.now();
      await Promise.race([work(), clients]);
      const times = [started, ...writes.map(({ at }) => at), performance.now()];
      return {
        writesPerSecond: (1000 * writes.length) / (performance.now() - started),
        p99Ms: percentile(
          writes.map(({ tookMs }) => tookMs),
          0.99,
        ),
        longestGapMs: times.reduce((most, at, i) => Math.max(most, at - (times[i - 1] ?? at)), 0),
      };
    },
    async [Symbol.asyncDispose]() {
      running = false;
      await clients.finally(() => router.close());
    },
  };
}

import { setTimeout as sleep } from "node:timers/promises";
import { dropSlot } from "@reshard/postgres";
import { type Child, until, withSession } from "@reshard/testkit";
import { PAUSE_BUDGET_MS, type Rig, type Site } from "./rig.ts";

export interface Scene {
  rig: Rig;
  source: Site;
  target: Site;
  /** For a fault that can strike any server. */
  site: Site;
  /** A freeze or a half-open socket lasts until the move has been taken again. */
  lasting: boolean;
  /** Resolves when the attempt that was running has been replaced, or the move has come to rest. */
  superseded(): Promise<void>;
}

/** Strikes, and returns the way to end the fault, or nothing if there was nothing to strike. */
type Strike = (scene: Scene) => Promise<(() => Promise<unknown>) | undefined>;

interface Service {
  find(rig: Rig): Promise<Child | undefined>;
  replace(rig: Rig): Promise<unknown>;
}

const worker: Service = { find: ({ crew }) => crew.holder(), replace: ({ crew }) => crew.hire() };
const orchestrator: Service = {
  find: async ({ fleet }) => fleet.orchestrator,
  replace: ({ fleet }) => fleet.startOrchestrator({ port: fleet.orchestrator.port }),
};

const end =
  (service: Service, signal: "SIGKILL" | "SIGTERM"): Strike =>
  async ({ rig }) => {
    const victim = await service.find(rig);
    if (!victim) return;
    victim.signal(signal);
    if (signal === "SIGKILL") await victim.exited;
    return async () => {
      const { code } = await victim.exited;
      if (signal === "SIGTERM" && code !== 0) throw new Error(`SIGTERM ended it with status ${code}`);
      // Writes must come back without the replacement's help.
      await rig.workload.advance(3);
      await service.replace(rig);
    };
  };

const freeze =
  (service: Service): Strike =>
  async ({ rig, lasting, superseded }) => {
    const victim = await service.find(rig);
    if (!victim) return;
    victim.signal("SIGSTOP");
    return async () => {
      try {
        // Waking within the budget could hide that nothing else ends the pause.
        await sleep(PAUSE_BUDGET_MS * 1.2);
        await rig.workload.advance(3);
        if (lasting && service === worker) await superseded();
      } finally {
        victim.signal("SIGCONT");
      }
    };
  };

async function crash({ server }: Site) {
  await server.stop({ immediate: true });
  return () => server.start();
}

const nothingToMend = async () => {};

async function wipeQueue({ rig: { redis, records } }: Scene) {
  if (redis) return redis.stop().then(() => redis.start);
  // The queue's own statements lock its tables in another order.
  await until(() =>
    records
      .query("drop schema if exists reshard_queue cascade")
      .catch((error) => (error.code === "40P01" ? false : Promise.reject(error))),
  );
  return nothingToMend;
}

async function dropSlots({ rig }: Scene) {
  let dropped = 0;
  for (const node of rig.fleet.nodes) {
    await withSession(node.url, async (client) => {
      const { rows } = await client.query("select slot_name from pg_replication_slots where not temporary");
      for (const { slot_name } of rows) await dropSlot(client, slot_name);
      dropped += rows.length;
    });
  }
  return dropped > 0 ? nothingToMend : undefined;
}

export const KINDS = {
  "kill -9 of a worker": end(worker, "SIGKILL"),
  "SIGSTOP of a worker": freeze(worker),
  "SIGTERM of a worker": end(worker, "SIGTERM"),
  "kill -9 of the orchestrator": end(orchestrator, "SIGKILL"),
  "SIGSTOP of the orchestrator": freeze(orchestrator),
  "SIGTERM of the orchestrator": end(orchestrator, "SIGTERM"),
  "crash of the source": ({ source }) => crash(source),
  "crash of the target": ({ target }) => crash(target),
  "crash of the control database": ({ rig }) => crash(rig.control),
  "wiped queue": wipeQueue,
  "cut connections": async ({ site }) => {
    site.proxy.cut();
    return nothingToMend;
  },
  "half-open connections": async ({ site: { proxy }, lasting, superseded }) => {
    proxy.halfOpen({ spareNew: lasting });
    return () => (lasting ? superseded() : sleep(PAUSE_BUDGET_MS * 1.2)).finally(proxy.heal);
  },
  // The proxy does this one as it fires.
  "lost COMMIT reply": async () => nothingToMend,
  "dropped slot": dropSlots,
} satisfies Record<string, Strike>;

export type Kind = keyof typeof KINDS;

import { setTimeout as sleep } from "node:timers/promises";
import { dropSlot } from "@reshard/node";
import { type Bank, type Child, until, withSession } from "@reshard/testkit";
import { pileUp, streamStart } from "./backlog.ts";
import type { Host } from "./host.ts";
import type { Action } from "./operator.ts";
import type { Rig } from "./rig.ts";
import type { Scene } from "./scene.ts";
import { PAUSE_BUDGET_MS } from "./sizes.ts";
import type { Step } from "./steps.ts";

/** Injects a fault and returns a function that ends it, which gives false if the fault had no effect. Returns nothing if there was no victim. */
type Injector = (scene: Scene) => Promise<(() => Promise<unknown>) | undefined>;

interface Traits {
  begin: Injector;
  /** How often it is chosen, beside the others. Those that take long are rare. */
  weight: number;
  /** The only layout that has it. */
  layout?: Bank["layout"];
  /** The only actions in which it can come. */
  actions?: Partial<Record<Bank["layout"], Action[]>>;
  /** The one place where it can be injected. */
  point?(moveId: string): Step;
  /** How often it is aimed at a step of the cutover, if not as often as most. */
  aimedShare?: number;
  /** It is left out of a change of the rule. */
  needsMove?: boolean;
  /** Runs before the action begins. */
  prepare?(hosts: Pick<Scene, "from" | "to">): Promise<unknown>;
}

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
  (service: Service, signal: "SIGKILL" | "SIGTERM"): Injector =>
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
  (service: Service): Injector =>
  async ({ rig, untilSuperseded, superseded }) => {
    const victim = await service.find(rig);
    if (!victim) return;
    victim.signal("SIGSTOP");
    return async () => {
      try {
        // Waking within the budget could hide that nothing else ends the pause.
        await sleep(PAUSE_BUDGET_MS * 1.2);
        await rig.workload.advance(3);
        if (untilSuperseded && service === worker) await superseded();
      } finally {
        victim.signal("SIGCONT");
      }
    };
  };

async function crash({ server }: Host) {
  await server.stop({ immediate: true });
  return () => server.start();
}

/** The standby is synchronous, so no acknowledged write may be lost. */
const failover = (role: "from" | "to"): Traits => ({
  weight: 1,
  aimedShare: 0.5,
  prepare: (hosts) => hosts[role].addStandby(),
  async begin({ [role]: host }) {
    await host.server.stop({ immediate: true });
    return () => host.promote();
  },
});

/** How long the worker is held for the application's statement, which may be waiting for the worker's own locks. */
const HEAD_START_MS = 100;

const application =
  (work: (scene: Scene) => Promise<unknown>): Injector =>
  async (scene) => {
    const working = work(scene);
    await Promise.race([working, sleep(HEAD_START_MS)]);
    return () => working;
  };

/** Before the commit point, one statement that the cutover notices would cover for others that it does not. */
const changeDefinition = ({ rig: { ddl, bank }, dice, source, step }: Scene) =>
  step?.committed && bank.layout === "schemas" ? ddl.changeMany(dice, source) : ddl.change(dice, source);

/** Each database as a whole, so reshard's own tables and the catalogs get statistics too. */
const analyze = ({ rig: { fleet } }: Scene) =>
  Promise.all([...fleet.nodes, fleet.control].map((database) => database.query("analyze")));

async function writeReferences({ rig }: Scene) {
  for (let writes = 0; writes < 20; writes++) await rig.references?.write();
}

const nothingToHeal = async () => {};

async function wipeQueue({ rig: { redis, records } }: Scene) {
  if (redis) return redis.stop().then(() => redis.start);
  // The queue's own statements lock its tables in another order.
  await until(() =>
    records
      .query("drop schema if exists reshard_queue cascade")
      .catch((error) => (error.code === "40P01" ? false : Promise.reject(error))),
  );
  return nothingToHeal;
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
  return dropped > 0 ? nothingToHeal : undefined;
}

async function cutConnections({ host }: Scene) {
  host.proxy.cut();
  return nothingToHeal;
}

async function halfOpenConnections({ host: { proxy }, untilSuperseded, superseded }: Scene) {
  proxy.halfOpen({ spareNew: untilSuperseded });
  return () => (untilSuperseded ? superseded() : sleep(PAUSE_BUDGET_MS * 1.2)).finally(proxy.heal);
}

const TRAITS = {
  "kill -9 of a worker": { weight: 3, needsMove: true, begin: end(worker, "SIGKILL") },
  "SIGSTOP of a worker": { weight: 3, needsMove: true, begin: freeze(worker) },
  "SIGTERM of a worker": { weight: 2, needsMove: true, begin: end(worker, "SIGTERM") },
  "kill -9 of the orchestrator": { weight: 2, begin: end(orchestrator, "SIGKILL") },
  "SIGSTOP of the orchestrator": { weight: 3, begin: freeze(orchestrator) },
  "SIGTERM of the orchestrator": { weight: 1, begin: end(orchestrator, "SIGTERM") },
  "crash of the source": { weight: 3, begin: ({ from }) => crash(from) },
  "crash of the target": { weight: 3, begin: ({ to }) => crash(to) },
  "crash of the control database": { weight: 2, begin: ({ rig }) => crash(rig.control) },
  "failover of the source": failover("from"),
  "failover of the target": failover("to"),
  "wiped queue": { weight: 3, needsMove: true, begin: wipeQueue },
  "cut connections": { weight: 6, begin: cutConnections },
  "half-open connections": { weight: 3, begin: halfOpenConnections },
  // The proxy does this one as it fires.
  "lost COMMIT reply": { weight: 6, begin: async () => nothingToHeal },
  "dropped slot": { weight: 2, needsMove: true, begin: dropSlots },
  DDL: {
    weight: 4,
    needsMove: true,
    begin: application(changeDefinition),
  },
  ANALYZE: { weight: 3, begin: application(analyze) },
  "long backlog": {
    weight: 2,
    actions: { schemas: ["move", "rollback"], rows: ["move", "rollback"] },
    point: streamStart,
    begin: pileUp,
  },
  "change of the rule": {
    weight: 3,
    actions: { rows: ["rule change"] },
    begin: application(({ rig, dice }) => rig.rules.change(dice)),
  },
  "reference writes": { weight: 3, layout: "rows", begin: application(writeReferences) },
} satisfies Record<string, Traits>;

export type Kind = keyof typeof TRAITS;

export const KINDS: Record<Kind, Traits> = TRAITS;

export const kindsOf = (layout: Bank["layout"]) =>
  (Object.keys(KINDS) as Kind[]).filter((kind) => (KINDS[kind].layout ?? layout) === layout);

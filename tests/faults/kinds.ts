import { setTimeout as sleep } from "node:timers/promises";
import { dropSlot } from "@reshard/node";
import { type Bank, type Child, until, withSession } from "@reshard/testkit";
import { pileUp, streamStart } from "./backlog.ts";
import type { Dice } from "./dice.ts";
import type { Action } from "./operator.ts";
import { PAUSE_BUDGET_MS, type Rig } from "./rig.ts";
import type { Site } from "./site.ts";
import type { Step } from "./steps.ts";

export interface Scene {
  rig: Rig;
  dice: Dice;
  moveId: string;
  /** The step of the cutover at which the fault is aimed, if any. */
  step?: Step;
  source: Site;
  target: Site;
  /** The node that owned the shards when the action began. */
  giver: string;
  /** For a fault that can strike any server. */
  site: Site;
  /** A freeze or a half-open socket lasts until the move has been taken again. */
  lasting: boolean;
  /** Resolves when the attempt that was running has been replaced, or the move has come to rest. */
  superseded(): Promise<void>;
  /** Settles when the action is over. */
  over: Promise<unknown>;
}

/** Strikes, and returns the way to end the fault, or nothing if there was nothing to strike. That gives false if it missed. */
type Strike = (scene: Scene) => Promise<(() => Promise<unknown>) | undefined>;

interface Traits {
  strike: Strike;
  /** How often it is chosen, beside the others. Those that take long are rare. */
  weight: number;
  /** The only layout that has it. */
  layout?: Bank["layout"];
  /** The only actions in which it can come. */
  actions?: Partial<Record<Bank["layout"], Action[]>>;
  /** The one place where it can strike. */
  point?(moveId: string): Step;
  /** How often it is aimed at a step of the cutover, if not as often as most. */
  aimedShare?: number;
  /** It is left out of a change of the rule. */
  needsMove?: boolean;
  /** Runs before the action begins. */
  prepare?(sites: Pick<Scene, "source" | "target">): Promise<unknown>;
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

/** The standby is synchronous, so no acknowledged write may be lost. */
const failover = (role: "source" | "target"): Traits => ({
  weight: 1,
  aimedShare: 0.5,
  prepare: (sites) => sites[role].addStandby(),
  async strike({ [role]: site }) {
    await site.server.stop({ immediate: true });
    return () => site.promote();
  },
});

/** How long the worker is held for the application's statement, which may be waiting for the worker's own locks. */
const HEAD_START_MS = 100;

const application =
  (work: (scene: Scene) => Promise<unknown>): Strike =>
  async (scene) => {
    const working = work(scene);
    await Promise.race([working, sleep(HEAD_START_MS)]);
    return () => working;
  };

/** Before the commit point, one statement that the cutover notices would cover for others that it does not. */
const changeDefinition = ({ rig: { ddl, bank }, dice, giver, step }: Scene) =>
  step?.committed && bank.layout === "schemas" ? ddl.changeMany(dice, giver) : ddl.change(dice, giver);

/** Each database as a whole, so reshard's own tables and the catalogs get statistics too. */
const analyze = ({ rig: { fleet } }: Scene) =>
  Promise.all([...fleet.nodes, fleet.control].map((database) => database.query("analyze")));

async function writeReferences({ rig }: Scene) {
  for (let writes = 0; writes < 20; writes++) await rig.references?.write();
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

async function cutConnections({ site }: Scene) {
  site.proxy.cut();
  return nothingToMend;
}

async function halfOpenConnections({ site: { proxy }, lasting, superseded }: Scene) {
  proxy.halfOpen({ spareNew: lasting });
  return () => (lasting ? superseded() : sleep(PAUSE_BUDGET_MS * 1.2)).finally(proxy.heal);
}

const TRAITS = {
  "kill -9 of a worker": { weight: 3, needsMove: true, strike: end(worker, "SIGKILL") },
  "SIGSTOP of a worker": { weight: 3, needsMove: true, strike: freeze(worker) },
  "SIGTERM of a worker": { weight: 2, needsMove: true, strike: end(worker, "SIGTERM") },
  "kill -9 of the orchestrator": { weight: 2, strike: end(orchestrator, "SIGKILL") },
  "SIGSTOP of the orchestrator": { weight: 3, strike: freeze(orchestrator) },
  "SIGTERM of the orchestrator": { weight: 1, strike: end(orchestrator, "SIGTERM") },
  "crash of the source": { weight: 3, strike: ({ source }) => crash(source) },
  "crash of the target": { weight: 3, strike: ({ target }) => crash(target) },
  "crash of the control database": { weight: 2, strike: ({ rig }) => crash(rig.control) },
  "failover of the source": failover("source"),
  "failover of the target": failover("target"),
  "wiped queue": { weight: 3, needsMove: true, strike: wipeQueue },
  "cut connections": { weight: 6, strike: cutConnections },
  "half-open connections": { weight: 3, strike: halfOpenConnections },
  // The proxy does this one as it fires.
  "lost COMMIT reply": { weight: 6, strike: async () => nothingToMend },
  "dropped slot": { weight: 2, needsMove: true, strike: dropSlots },
  DDL: {
    weight: 4,
    needsMove: true,
    strike: application(changeDefinition),
  },
  ANALYZE: { weight: 3, strike: application(analyze) },
  "long backlog": {
    weight: 2,
    actions: { schemas: ["move", "rollback"], rows: ["move", "rollback"] },
    point: streamStart,
    strike: pileUp,
  },
  "change of the rule": {
    weight: 3,
    actions: { rows: ["rule change"] },
    strike: application(({ rig, dice }) => rig.rules.change(dice)),
  },
  "reference writes": { weight: 3, layout: "rows", strike: application(writeReferences) },
} satisfies Record<string, Traits>;

export type Kind = keyof typeof TRAITS;

export const KINDS: Record<Kind, Traits> = TRAITS;

export const kindsOf = (layout: Bank["layout"]) =>
  (Object.keys(KINDS) as Kind[]).filter((kind) => (KINDS[kind].layout ?? layout) === layout);

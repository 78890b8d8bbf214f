import { randomUUID } from "node:crypto";
import type { SidecarOrders } from "@reshard/contract";
import type { BodyOf } from "@reshard/contract/client";
import { messageOf } from "@reshard/postgres";
import { ReshardError, type ShardMap } from "@reshard/shardmap";
import type { Logger } from "pino";
import { Alarm } from "./alarm.ts";
import { type Alias, aliasesOf, type Naming } from "./aliases.ts";
import type { AdminConsole } from "./console.ts";
import { checkSettings } from "./fitness.ts";
import type { Guard } from "./guard.ts";
import { OrderedPauses } from "./orders.ts";
import type { Steering } from "./steer.ts";

export interface SidecarSettings extends Naming {
  keyspace: string;
  name: string;
  graceMs: number;
}

export interface Orchestrator {
  readMap(keyspace: string): Promise<ShardMap>;
  report(id: string, report: BodyOf<"PUT /sidecars/:id">): Promise<SidecarOrders>;
  isTransient(error: unknown): boolean;
}

interface Parts {
  api: Orchestrator;
  admin: AdminConsole;
  steering: Steering;
  guard: Guard;
  log: Logger;
}

/** One loop hears the orchestrator and one steers PgBouncer, so that neither can keep the other waiting. */
export class Sidecar {
  readonly #id = randomUUID();
  readonly #settings: SidecarSettings;
  readonly #parts: Parts;
  readonly #pauses = new OrderedPauses();
  readonly #alarms = { listen: new Alarm(), steer: new Alarm() };
  readonly #faults: { listen: string | null; steer: string | null } = { listen: null, steer: null };
  #map: { version: number; aliases: () => Alias[] } | undefined;
  #steeredVersion = 0;
  #ready = false;
  #stopping = false;
  #stopped = false;

  constructor(settings: SidecarSettings, parts: Parts) {
    this.#settings = settings;
    this.#parts = parts;
  }

  async run(): Promise<void> {
    await Promise.all([
      this.#repeat("listen", () => this.#listen()),
      this.#repeat("steer", () => this.#steer()),
    ]);
  }

  /** Clients that are being held are first seen through their cutover. */
  stop(): void {
    this.#stopping = true;
    this.#alarms.steer.ring();
  }

  /** Each step returns how long to rest. A fault that needs the operator ends only a sidecar that is still starting. */
  async #repeat(loop: "listen" | "steer", step: () => Promise<number>): Promise<void> {
    const { log } = this.#parts;
    while (!this.#stopped) {
      let restMs = 200;
      try {
        restMs = await step();
        if (this.#faults[loop] !== null) log.info(`can ${loop} again`);
        this.#faults[loop] = null;
      } catch (error) {
        const { code, hint } = error instanceof ReshardError ? error : { code: "internal", hint: undefined };
        if (!this.#ready && !this.#parts.api.isTransient(error) && code !== "pgbouncer-unreachable") {
          this.#stopped = true;
          throw error;
        }
        const reason = messageOf(error)
          .replace(/\p{Cc}/gu, " ")
          .slice(0, 900)
          .toWellFormed();
        if (reason !== this.#faults[loop])
          log.warn({ code, reason, hint }, `cannot ${loop}, and will try again`);
        this.#faults[loop] = reason;
      }
      await this.#alarms[loop].rest(restMs);
    }
  }

  async #listen(): Promise<number> {
    const { keyspace, name, graceMs } = this.#settings;
    // After a fault the same version may be another map: the keyspace may have been registered anew.
    if (!this.#map || this.#faults.listen !== null) await this.#fetchMap();
    // It has no say in cutovers until it has steered once.
    if (this.#steeredVersion === 0) return 1000;
    const paused = this.#pauses.consented(performance.now());
    const report = {
      keyspace,
      name,
      graceMs,
      paused,
      version: this.#steeredVersion,
      problem: this.#faults.steer,
    };
    const orders = await this.#parts.api.report(this.#id, report);
    const heardAt = performance.now();
    // A pause must not end before the aliases can lead to the new owner.
    if (orders.version !== this.#map?.version) await this.#fetchMap();
    this.#pauses.receive(orders.pauses, heardAt);
    if (!this.#ready) this.#parts.log.info({ keyspace, name }, "ready");
    this.#ready = true;

    const obeyed =
      orders.version === report.version &&
      String(orders.pauses.map(({ id }) => id).sort()) === String(paused.sort());
    if (obeyed) return 0;
    this.#alarms.steer.ring();
    return report.problem === null ? 20 : 200;
  }

  async #fetchMap(): Promise<void> {
    const map = await this.#parts.api.readMap(this.#settings.keyspace);
    let aliases: Alias[] | undefined;
    // A map that cannot be used is a fault of steering, which the orchestrator is told of.
    this.#map = { version: map.version, aliases: () => (aliases ??= aliasesOf(map, this.#settings)) };
    this.#alarms.steer.ring();
  }

  async #steer(): Promise<number> {
    const { admin, steering, guard, log } = this.#parts;
    const [map, held] = [this.#map, this.#pauses.shards(performance.now())];
    this.#stopped ||= this.#stopping && held.size === 0;
    if (!map) return 1000;
    await guard.post();
    const still = await steering.step(map.aliases(), held);
    guard.reassure();
    if (!this.#ready) checkSettings(await admin.settings(), map.aliases(), this.#settings);

    const news = map.version !== this.#steeredVersion;
    if (news) log.info({ version: map.version, aliases: map.aliases().length }, "the aliases follow the map");
    this.#steeredVersion = map.version;
    if (this.#pauses.consent(still, performance.now()) || news) this.#alarms.listen.ring();
    if (this.#pauses.draining(performance.now())) return 2;
    return held.size > 0 ? 50 : 1000;
  }
}

import { randomUUID } from "node:crypto";
import { type ApiClient, isOrchestratorAway } from "@reshard/contract/client";
import { messageOf } from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import type { Logger } from "pino";
import { type Alias, aliasesOf, type Naming } from "./aliases.ts";
import { checkSettings } from "./check-settings.ts";
import type { AdminConsole } from "./console.ts";
import type { Guard } from "./guard.ts";
import { RequestedPauses } from "./pauses.ts";
import type { Reconciler } from "./reconciler.ts";

export interface SidecarSettings extends Naming {
  keyspace: string;
  name: string;
  graceMs: number;
}

interface Parts {
  api: ApiClient;
  admin: AdminConsole;
  reconciler: Reconciler;
  guard: Guard;
  log: Logger;
}

/** A sleep that another loop can end. A `wake` that comes before the sleep ends the next one at once. */
class Sleeper {
  #woken = Promise.withResolvers<void>();

  wake(): void {
    this.#woken.resolve();
  }

  async sleep(ms: number): Promise<void> {
    using _timer = setTimeout(this.#woken.resolve, ms);
    await this.#woken.promise;
    this.#woken = Promise.withResolvers();
  }
}

/** One loop polls the orchestrator and one reconciles PgBouncer with its answer, so that neither can keep the other waiting. */
export class Sidecar {
  readonly #id = randomUUID();
  readonly #settings: SidecarSettings;
  readonly #parts: Parts;
  readonly #pauses = new RequestedPauses();
  readonly #sleepers = { poll: new Sleeper(), reconcile: new Sleeper() };
  readonly #errors: { poll: string | null; reconcile: string | null } = { poll: null, reconcile: null };
  #map: { version: number; aliases: () => Alias[] } | undefined;
  #appliedVersion = 0;
  #ready = false;
  #stopping = false;
  #stopped = false;

  constructor(settings: SidecarSettings, parts: Parts) {
    this.#settings = settings;
    this.#parts = parts;
  }

  async run(): Promise<void> {
    await Promise.all([
      this.#repeat("poll", () => this.#poll()),
      this.#repeat("reconcile", () => this.#reconcile()),
    ]);
  }

  /** If aliases are paused for a cutover, it stops once they have been resumed. */
  stop(): void {
    this.#stopping = true;
    this.#sleepers.reconcile.wake();
  }

  /** Each step returns how long to sleep. A fault that needs the operator ends only a sidecar that is still starting. */
  async #repeat(loop: "poll" | "reconcile", step: () => Promise<number>): Promise<void> {
    const { log } = this.#parts;
    while (!this.#stopped) {
      let delayMs = 200;
      try {
        delayMs = await step();
        if (this.#errors[loop] !== null) log.info(`can ${loop} again`);
        this.#errors[loop] = null;
      } catch (error) {
        const { code, hint } = error instanceof ReshardError ? error : { code: "internal", hint: undefined };
        if (!this.#ready && !isOrchestratorAway(error) && code !== "pgbouncer-unreachable") {
          this.#stopped = true;
          throw error;
        }
        const reason = messageOf(error)
          .replace(/\p{Cc}/gu, " ")
          .slice(0, 900)
          .toWellFormed();
        if (reason !== this.#errors[loop])
          log.warn({ code, reason, hint }, `cannot ${loop}, and will try again`);
        this.#errors[loop] = reason;
      }
      await this.#sleepers[loop].sleep(delayMs);
    }
  }

  async #poll(): Promise<number> {
    const { keyspace, name, graceMs } = this.#settings;
    // After a fault the same version may be another map: the keyspace may have been registered anew.
    if (!this.#map || this.#errors.poll !== null) await this.#fetchMap();
    // Cutovers wait for a sidecar once it reports, so it does not before it has set the aliases.
    if (this.#appliedVersion === 0) return 1000;
    const paused = this.#pauses.consented(performance.now());
    const report = {
      keyspace,
      name,
      graceMs,
      paused,
      version: this.#appliedVersion,
      problem: this.#errors.reconcile,
    };
    const orders = await this.#parts.api.call("PUT /sidecars/:id", { id: this.#id, body: report });
    const heardAt = performance.now();
    // A pause must not end before the aliases can lead to the new owner.
    if (orders.version !== this.#map?.version) await this.#fetchMap();
    this.#pauses.receive(orders.pauses, heardAt);
    if (!this.#ready) this.#parts.log.info({ keyspace, name }, "ready");
    this.#ready = true;

    const isCurrent =
      orders.version === report.version &&
      String(orders.pauses.map(({ id }) => id).sort()) === String(paused.sort());
    if (isCurrent) return 0;
    this.#sleepers.reconcile.wake();
    return report.problem === null ? 20 : 200;
  }

  async #fetchMap(): Promise<void> {
    const map = await this.#parts.api.call("GET /keyspaces/:name/map", { name: this.#settings.keyspace });
    let aliases: Alias[] | undefined;
    // A map that cannot be used fails the reconcile loop, whose errors are reported to the orchestrator.
    this.#map = { version: map.version, aliases: () => (aliases ??= aliasesOf(map, this.#settings)) };
    this.#sleepers.reconcile.wake();
  }

  async #reconcile(): Promise<number> {
    const { admin, reconciler, guard, log } = this.#parts;
    const [map, held] = [this.#map, this.#pauses.shards(performance.now())];
    this.#stopped ||= this.#stopping && held.size === 0;
    if (!map) return 1000;
    await guard.start();
    const drained = await reconciler.step(map.aliases(), held);
    guard.heartbeat();
    if (!this.#ready) checkSettings(await admin.settings(), map.aliases(), this.#settings);

    const isNewMap = map.version !== this.#appliedVersion;
    if (isNewMap)
      log.info({ version: map.version, aliases: map.aliases().length }, "the aliases follow the map");
    this.#appliedVersion = map.version;
    if (this.#pauses.consent(drained, performance.now()) || isNewMap) this.#sleepers.poll.wake();
    if (this.#pauses.draining(performance.now())) return 2;
    return held.size > 0 ? 50 : 1000;
  }
}

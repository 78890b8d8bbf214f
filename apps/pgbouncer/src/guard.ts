import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { driverError, messageOf } from "@reshard/postgres";
import { hasCode } from "@reshard/shardmap";
import { pino } from "pino";
import { AdminConsole } from "./console.ts";
import { AliasFile } from "./file.ts";
import { releaseAll } from "./reconciler.ts";

/** The sidecar sends its guard a heartbeat after each step that worked, at least once a second. */
const HEARTBEAT_TIMEOUT_MS = 3000;
const RETRY_MS = 1000;

interface GuardSettings {
  url: string;
  file: string;
}

/** PgBouncer never ends a pause by itself, so a second process does if the sidecar dies, freezes or keeps failing. */
export class Guard {
  readonly #settings: GuardSettings;
  #child: ChildProcess | undefined;

  constructor(settings: GuardSettings) {
    this.#settings = settings;
  }

  /** Starts the process, unless it runs. */
  async start(): Promise<void> {
    if (this.#child?.connected) return;
    // In a session of its own, so that it outlives a signal to the sidecar's process group.
    const child = fork(process.argv[1] as string, ["pgbouncer", "guard"], { detached: true });
    try {
      child.send(this.#settings, () => {});
      await once(child, "message", { signal: AbortSignal.timeout(20_000) });
    } catch (error) {
      child.kill("SIGKILL");
      throw new Error(`The guard process did not start: ${messageOf(error)}`);
    }
    this.#child = child;
  }

  heartbeat(): void {
    this.#child?.send("heartbeat", () => {});
  }

  /** Lets it outlive this process, so that it resumes the aliases. */
  detach(): void {
    if (this.#child?.connected) this.#child.disconnect();
    this.#child?.unref();
    this.#child = undefined;
  }

  kill(): void {
    this.#child?.kill("SIGKILL");
  }
}

/** The guard process. It ends once the sidecar has gone and nothing is paused. */
export async function runGuard(): Promise<void> {
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => {});
  // Whatever read the sidecar's output may have died with it.
  const log = pino(process.stdout.on("error", () => {}));
  const [{ url, file }] = (await once(process, "message")) as [GuardSettings];
  process.send?.("ready", () => {});

  let said = "";
  function say(message: string) {
    if (message !== said) log.warn(message);
    said = message;
  }

  async function release(why: string): Promise<boolean> {
    const admin = new AdminConsole(url);
    try {
      await releaseAll(admin, new AliasFile(file));
      say(`the sidecar ${why}, and its guard has made sure that no alias is paused`);
      return true;
    } catch (error) {
      say(`the guard could not resume the aliases: ${messageOf(error)}`);
      // A PgBouncer that has ended has forgotten its pauses.
      const cause = hasCode(error, "pgbouncer-unreachable") ? driverError(error.cause) : undefined;
      return cause?.code === "ECONNREFUSED" || cause?.code === "ENOENT";
    } finally {
      admin.close();
    }
  }

  let heardAt = performance.now();
  process.on("message", () => {
    [heardAt, said] = [performance.now(), ""];
  });
  while (process.connected) {
    await sleep(50);
    if (performance.now() - heardAt < HEARTBEAT_TIMEOUT_MS) continue;
    await release("is silent");
    heardAt = performance.now();
  }
  for (let tries = 0; tries < 60 && !(await release("has died")); tries++) await sleep(RETRY_MS);
}

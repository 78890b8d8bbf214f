import nodeModule from "node:module";
import { type Closable, type Control, moveEvents, openControl } from "@reshard/control";
import { type Logger, pino } from "pino";
import {
  type ProbeSettings,
  probeSettings,
  type ServiceSettings,
  serveSettings,
  workerSettings,
} from "./settings.ts";

const stopWithinMs = 10_000;

type Started = Closable & { url?: string };
type Part = (control: Control, log: Logger) => Promise<Started>;

const runner =
  (options: { moves: boolean; api: boolean }): Part =>
  async (control, log) => {
    const started = await (await import("@reshard/worker")).startRunner(control, options, log);
    if (options.moves) log.info("working");
    return started;
  };

export function work({ port, host }: { port?: number; host: string }): Promise<void> {
  const worker = runner({ moves: true, api: false });
  if (port === undefined) return run(workerSettings(), [worker]);
  const settings = probeSettings();
  const probes: Part = async (control, log) =>
    (await import("@reshard/orchestrator")).startProbes(control, { ...apiOf(settings), port, host }, log);
  return run(settings, [probes, worker]);
}

export function serve({
  port,
  host,
  ...options
}: {
  port: number;
  host: string;
  worker: boolean;
}): Promise<void> {
  const settings = serveSettings();
  const api = { ...apiOf(settings), token: settings.RESHARD_TOKEN, port, host };
  const orchestrator: Part = async (control, log) =>
    (await import("@reshard/orchestrator")).startOrchestrator(control, api, log);
  return run(settings, [runner({ moves: options.worker, api: true }), orchestrator]);
}

const apiOf = (settings: ProbeSettings) => ({
  token: settings.RESHARD_TOKEN,
  readToken: settings.RESHARD_READ_TOKEN,
  rateLimit: settings.RESHARD_RATE_LIMIT,
});

/** Starts the parts, and stops them on SIGTERM or SIGINT. */
async function run(settings: ServiceSettings, parts: Part[]): Promise<void> {
  const log = pino({ level: settings.RESHARD_LOG_LEVEL });
  logMoveEvents(log);
  const stopped = new Promise<void>((resolve) => {
    const stop = (signal: string) => {
      log.info({ signal }, "stopping");
      // Dying is always safe, so a database that does not answer is not worth waiting for.
      setTimeout(() => {
        log.error("did not stop in time");
        process.exit(1);
      }, stopWithinMs).unref();
      resolve();
    };
    process.on("SIGTERM", stop).on("SIGINT", stop);
  });

  const control = await openControl({
    databaseUrl: settings.RESHARD_DATABASE_URL,
    secretKey: settings.RESHARD_SECRET_KEY,
    redisUrl: settings.RESHARD_REDIS_URL,
  });
  const started: Started[] = [];
  try {
    for (const part of parts) started.push(await part(control, log));
    // Node writes NODE_COMPILE_CACHE only at a clean exit, and after a crash a quick start matters most.
    nodeModule.flushCompileCache?.();
    for (const { url } of started) if (url) log.info({ url }, "listening");
    await stopped;
  } finally {
    await Promise.all(started.map((part) => part.close()));
    await control.close();
  }
  log.info("stopped");
  // The queue's library may keep a timer or a reconnecting socket after it was closed.
  log.flush(() => process.exit(0));
}

const WARNING_KINDS = /^(retry|mismatch|failover|standby-behind|slot-.*|.*-broken)$/;

/** Each event is logged by the process that recorded it. */
function logMoveEvents(log: Logger): void {
  moveEvents.on("event", ({ move, kind, message, state }) => {
    log[state === "failed" ? "error" : WARNING_KINDS.test(kind) ? "warn" : "info"](
      { move, event: kind },
      message,
    );
  });
}

import { type Closable, type Control, openControl } from "@reshard/control";
import { type Logger, pino } from "pino";
import { type ServiceSettings, serveSettings, workerSettings } from "./settings.ts";

const stopWithinMs = 10_000;

type Part = (control: Control, log: Logger) => Promise<Closable>;

const worker: Part = async (control, log) => {
  const started = (await import("@reshard/worker")).startWorker(control, log);
  log.info("working");
  return started;
};

export function work(): Promise<void> {
  return run(workerSettings(), [worker]);
}

export function serve(options: { port: number; host: string; worker: boolean }): Promise<void> {
  const settings = serveSettings();
  let url: string;
  const orchestrator: Part = async (control, log) => {
    const { startOrchestrator } = await import("@reshard/orchestrator");
    const tokens = { token: settings.RESHARD_TOKEN, readToken: settings.RESHARD_READ_TOKEN };
    const started = await startOrchestrator(
      control,
      { ...tokens, port: options.port, host: options.host },
      log,
    );
    url = started.url;
    return started;
  };
  return run(settings, options.worker ? [orchestrator, worker] : [orchestrator], (log) =>
    log.info({ url }, "listening"),
  );
}

/** Starts the parts, and stops them on SIGTERM or SIGINT. */
async function run(
  settings: ServiceSettings,
  parts: Part[],
  announce?: (log: Logger) => void,
): Promise<void> {
  const log = pino({ level: settings.RESHARD_LOG_LEVEL });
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

  const control = await openControl(
    {
      databaseUrl: settings.RESHARD_DATABASE_URL,
      secretKey: settings.RESHARD_SECRET_KEY,
      redisUrl: settings.RESHARD_REDIS_URL,
    },
    log,
  );
  const started: Closable[] = [];
  try {
    for (const part of parts) started.push(await part(control, log));
    announce?.(log);
    await stopped;
  } finally {
    await Promise.all(started.map((part) => part.close()));
    await control.close();
  }
  log.info("stopped");
  // The queue's library may keep a timer or a reconnecting socket after it was closed.
  log.flush(() => process.exit(0));
}

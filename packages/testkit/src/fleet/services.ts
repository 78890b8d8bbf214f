import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { type Child, startChild, waitUntilListening } from "@reshard/sandbox";

export const CLI = fileURLToPath(new URL("../../../../apps/cli/src/main.ts", import.meta.url));

export interface ServiceOptions {
  /** Over the fleet's settings. */
  env?: NodeJS.ProcessEnv;
  /** The `main.ts` of another version of reshard, to run in place of this one. */
  cli?: string;
}

export interface WorkerOptions extends ServiceOptions {
  /** After `reshard worker`. */
  args?: string[];
}

export interface OrchestratorOptions extends ServiceOptions {
  /** Whether a worker runs inside it. By default as in the fleet's first. */
  worker?: boolean;
  /** Give a dead orchestrator's port to let its routers find the new one. */
  port?: number;
}

export type Orchestrator = Child & { url: string; port: number };

/** The `reshard` processes of one fleet. */
export class Services implements AsyncDisposable {
  readonly #folder: string;
  readonly #env: NodeJS.ProcessEnv;
  readonly #children = new Map<string, Child>();
  #started = 0;

  constructor(folder: string, settings: NodeJS.ProcessEnv) {
    const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("RESHARD_"));
    this.#folder = folder;
    this.#env = { ...Object.fromEntries(inherited), ...settings };
  }

  async start(args: string[], { env, cli }: ServiceOptions): Promise<Child> {
    const bundle = cli ? undefined : process.env.RESHARD_TEST_BUNDLE;
    const number = ++this.#started;
    const child = await startChild(process.execPath, [bundle || cli || CLI, ...args], {
      cwd: this.#folder,
      // Each run has a new bundle, so what is compiled from it goes when the bundle does.
      env: { ...this.#env, ...(bundle && { NODE_COMPILE_CACHE: dirname(bundle) }), ...env },
      logFile: join(this.#folder, `${number}.log`),
    });
    this.#children.set(`${number}: reshard ${args[0]} (pid ${child.pid})`, child);
    return child;
  }

  async startOrchestrator({
    worker = true,
    port = 0,
    ...options
  }: OrchestratorOptions): Promise<Orchestrator> {
    const child = await this.start(
      ["serve", "--port", String(port), ...(worker ? [] : ["--no-worker"])],
      options,
    );
    const url = await waitUntilListening(child);
    return Object.assign(child, { url, port: Number(new URL(url).port) });
  }

  async startWorker({ args = [], ...options }: WorkerOptions): Promise<Child> {
    const child = await this.start(["worker", ...args], options);
    await child.waitForLog(/"msg":"working"/);
    return child;
  }

  logs(lastLines = Number.POSITIVE_INFINITY): string {
    const tail = (child: Child) => child.logs().trimEnd().split("\n").slice(-lastLines).join("\n");
    return [...this.#children].map(([label, child]) => `--- ${label}\n${tail(child)}`).join("\n");
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all([...this.#children.values()].map((child) => child.stop("SIGKILL")));
  }
}

import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { makeScratch, onFreePort, startChild } from "@reshard/sandbox";
import { findRedis } from "../programs.ts";

export interface RedisServer extends AsyncDisposable {
  url: string;
  stop(): Promise<void>;
  /** Starts it again on the same port, empty: it saves nothing. */
  start(): Promise<void>;
}

export async function startRedis(): Promise<RedisServer> {
  const program = await findRedis();
  await using stack = new AsyncDisposableStack();
  const { path } = stack.use(makeScratch("redis"));
  const password = randomBytes(16).toString("hex");
  const configuration = join(path, "redis.conf");
  writeFileSync(configuration, `bind 127.0.0.1\nsave ""\nrequirepass ${password}\n`);

  let stop = async () => {};
  async function listen(port: number) {
    const server = await startChild(program, [configuration, "--port", String(port)], {
      cwd: path,
      logFile: join(path, "log"),
    });
    stop = async () => void (await server.stop("SIGKILL"));
    await server.waitForLog(/Ready to accept connections/);
  }
  stack.defer(() => stop());
  const port = await onFreePort(listen);

  const owned = stack.move();
  return {
    url: `redis://:${password}@127.0.0.1:${port}`,
    stop: () => stop(),
    start: () => listen(port),
    [Symbol.asyncDispose]: () => owned.disposeAsync(),
  };
}

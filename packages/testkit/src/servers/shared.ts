import { startSeveral } from "@reshard/sandbox";
import { startRedis } from "./redis.ts";

/** No wait for a disk that others fill, no vacuum at a moment of the server's choosing, and cheap logins. */
export const QUIET = { fsync: "off", autovacuum: "off", wal_init_zero: "off", scram_iterations: 1 };

function setting(name: string): string {
  const value = process.env[name];
  if (!value)
    throw new Error(`${name} is not set. Run under vitest, call startSharedServers(), or name a server.`);
  return value;
}

/** Superuser URLs of the servers that all test files share. Take a database on them; never stop them. */
export const sharedNodes = (): string[] =>
  setting("RESHARD_TEST_NODES")
    .split(",")
    .map((url) => url.trim());

export const sharedControl = (): string => setting("RESHARD_TEST_CONTROL");

/** Starts those shared servers that the environment does not give, and names them there for child processes. */
export async function startSharedServers(): Promise<AsyncDisposable> {
  await using stack = new AsyncDisposableStack();
  const { env } = process;
  const missing = (env.RESHARD_TEST_CONTROL ? 0 : 1) + (env.RESHARD_TEST_NODES ? 0 : 3);
  const urls = (await startSeveral(stack, missing, { settings: QUIET })).map(({ url }) => url);
  env.RESHARD_TEST_CONTROL ||= urls.pop();
  env.RESHARD_TEST_NODES ||= urls.join(",");
  return stack.move();
}

/** A Redis of the caller's own, or on a given one a database number that no test file running beside it has. */
export async function takeRedis(): Promise<{ url: string } & AsyncDisposable> {
  const { RESHARD_TEST_REDIS, VITEST_POOL_ID = "0" } = process.env;
  if (!RESHARD_TEST_REDIS) return startRedis();
  const url = new URL(RESHARD_TEST_REDIS);
  url.pathname = `/${VITEST_POOL_ID}`;
  return { url: url.href, [Symbol.asyncDispose]: async () => {} };
}

import { randomInt } from "node:crypto";

const SHARES = 8;
const PORTS_PER_SHARE = 1500;
const FIRST = 20_000 + (Number(process.env.VITEST_POOL_ID ?? 0) % SHARES) * PORTS_PER_SHARE;
let turn = randomInt(PORTS_PER_SHARE);

/**
 * Lets the server itself claim a port, and tries another if it is taken: asking first would be a race. Nobody takes a port
 * while its server is down: it is below the ephemeral ones, and each running test file goes through a range of its own.
 */
export async function onFreePort(listen: (port: number) => Promise<void>): Promise<number> {
  for (let triesLeft = 20; ; triesLeft--) {
    const port = FIRST + (turn++ % PORTS_PER_SHARE);
    try {
      await listen(port);
      return port;
    } catch (error) {
      if (triesLeft === 0 || !/address (already )?in use/i.test((error as Error).message)) throw error;
    }
  }
}

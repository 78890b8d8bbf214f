import { randomInt } from "node:crypto";

/**
 * Lets the server itself claim a port, and tries another if it is taken: asking first would be a race. The range lies
 * below the ephemeral ports, so no outgoing connection takes the port while its server is down.
 */
export async function onFreePort(listen: (port: number) => Promise<void>): Promise<number> {
  for (let triesLeft = 20; ; triesLeft--) {
    const port = randomInt(20_000, 32_000);
    try {
      await listen(port);
      return port;
    } catch (error) {
      if (triesLeft === 0 || !/address (already )?in use/i.test((error as Error).message)) throw error;
    }
  }
}

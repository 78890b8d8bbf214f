import { ReshardError } from "@reshard/shardmap";
import type { Api } from "./api.ts";

export interface Address {
  /** Loopback by default. */
  host?: string | undefined;
  /** 0 picks a free port. */
  port: number;
}

export interface Listening {
  url: string;
  close(): Promise<void>;
}

const graceMs = 3000;

export async function listen(
  api: Api,
  { host = "127.0.0.1", port }: Address,
  closing: AbortController,
): Promise<Listening> {
  await api.ready();
  const url = await api.listen({ host, port }).catch((error) => {
    throw new ReshardError(
      "cannot-listen",
      `Cannot listen on ${host}:${port}: ${error.message}`,
      "Choose another --port or --host.",
    );
  });
  return {
    url,
    async close() {
      closing.abort();
      using _cutOff = setTimeout(() => api.server.closeAllConnections(), graceMs);
      await api.close();
    },
  };
}

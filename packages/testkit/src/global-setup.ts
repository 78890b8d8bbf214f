import { startSharedServers } from "./servers/shared.ts";

export default async function setup(): Promise<() => PromiseLike<void>> {
  const servers = await startSharedServers();
  return () => servers[Symbol.asyncDispose]();
}

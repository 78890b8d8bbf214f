import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { openControl } from "@reshard/control";
import { startOrchestrator } from "@reshard/orchestrator";
import { pino } from "pino";

const silent = pino({ level: "silent" });

export async function controlOf(fleet) {
  const control = await openControl({
    databaseUrl: fleet.control.url,
    secretKey: fleet.env.RESHARD_SECRET_KEY,
  });
  return Object.assign(control, { [Symbol.asyncDispose]: () => control.close() });
}

/** Every route, as Fastify itself announces them while an orchestrator is put together. */
export async function registeredRoutes(fleet) {
  const routes = [];
  const watch = ({ fastify }) => fastify.addHook("onRoute", (route) => void routes.push(route));
  await using control = await controlOf(fleet);
  subscribe("fastify.initialization", watch);
  const orchestrator = await startOrchestrator(control, { token: fleet.token, port: 0 }, silent);
  unsubscribe("fastify.initialization", watch);
  await orchestrator.close();
  return routes.flatMap((route) => [route.method].flat().map((method) => ({ ...route, method })));
}

export const bearer = (token) => ({ authorization: `Bearer ${token}` });

export const logLines = (child) =>
  child
    .logs()
    .split("\n")
    .slice(0, -1)
    .filter((line) => line.startsWith("{"))
    .map((line) => JSON.parse(line));

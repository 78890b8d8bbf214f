import type { HomeAnswer, HomeRequest } from "@reshard/contract";
import type { Control } from "@reshard/control";
import { hasCode } from "@reshard/shardmap";
import { changeKeyspace } from "../changing.ts";
import { finishChanges } from "../routing.ts";
import { changeHome, warnOfLocalTables } from "./index.ts";
import { recoverHome } from "./recover.ts";

export async function requestHome(
  control: Control,
  name: string,
  { node, ...options }: HomeRequest,
): Promise<HomeAnswer> {
  const { layout } = await control.keyspaces.get(name);
  const pauseMs = await changeHome(control, name, node, options);
  if (pauseMs === null) return { home: node, pauseMs, warnings: [] };
  return { home: node, pauseMs: Math.round(pauseMs), warnings: warnOfLocalTables(layout) };
}

/**
 * Finishes a change of home or of routing that a crash or an outage has cut short. One that is still under way holds
 * the keyspace's lock, and leaves nothing to do.
 */
export async function finishUnfinishedChange(
  control: Control,
  name: string,
  signal: AbortSignal,
): Promise<void> {
  const finish = async () => {
    await recoverHome(control, name);
    await finishChanges(control, name);
  };
  await changeKeyspace(control, name, "an unfinished change of routing or of home", finish, { signal }).catch(
    (error) => hasCode(error, "lock-timeout") || Promise.reject(error),
  );
}

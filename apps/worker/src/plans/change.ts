import type { Control, Plan } from "@reshard/control";
import { traitsOf } from "@reshard/shardmap";
import { changeHome, findObstacle } from "../keyspaces/home/index.ts";
import { reshape } from "../keyspaces/routing.ts";

/** What the plan's one step that is no move has to wait for. */
export async function findDelay(
  control: Control,
  { keyspace, blueprint }: Plan,
): Promise<string | undefined> {
  if (blueprint.home) return findObstacle(control, keyspace, blueprint.home);
  const [move] = await control.moves.unfinished(keyspace);
  return move && `move ${move.id} to be cleaned up, as the rule cannot change before`;
}

/** Makes that step. It may be repeated. */
export async function makeChange(control: Control, plan: Plan): Promise<void> {
  const { keyspace, blueprint } = plan;
  const { home, change, generation } = blueprint;
  if (change) await reshape(control, keyspace, change.rule, generation);
  if (!home) return;
  // The operator may have named a home meanwhile.
  const { layout } = await control.keyspaces.get(keyspace);
  if (traitsOf(layout).home !== blueprint.reserve?.node) return;
  const { maxPauseMs, ignoreStandbys } = plan.options;
  await changeHome(control, keyspace, home, { maxPauseMs, ignoreStandbys });
}

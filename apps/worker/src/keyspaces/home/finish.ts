import type { Control } from "@reshard/control";
import { adoptHome, armTables, readSettled, readSharding, referenceTables } from "@reshard/layouts";
import { awaitStandbysUntil, blame, cannotConnect, onNode, type RowsKeyspace } from "@reshard/node";
import { type NodeAddress, withClient } from "@reshard/postgres";
import { publish } from "../changing.ts";
import { readRecord } from "./records.ts";

const STANDBY_PATIENCE_MS = 2000;
const OPEN_WITHIN_MS = 20_000;

/** Ends the handover that has begun, if one has. Call it with the keyspace's lock. */
export async function finishHandover(control: Control, name: string): Promise<void> {
  const { heir } = await control.keyspaces.get(name);
  if (heir) await settleHandover(control, name, heir);
}

/** Ends a try whichever way the nodes say that it went, and says whether the heir is the home. */
export async function settleHandover(
  control: Control,
  name: string,
  heir: string,
  ignoreStandbys?: string[],
): Promise<boolean> {
  const { layout } = await control.keyspaces.get(name);
  if (layout.kind !== "rows" || !layout.home) return false;
  const ask = async (node: string) =>
    onNode(await control.nodeAddress(node), async (client) => {
      const known = await readSettled(client, name);
      if (known?.layout.home !== heir) return undefined;
      // They were current a moment ago. A standby that is promoted without this would take itself for the home.
      if (node !== heir)
        await awaitStandbysUntil(client, ignoreStandbys, performance.now() + STANDBY_PATIENCE_MS);
      return known;
    });
  // The heir first: once it is open, an old home that has lost its commit in a failover has no say.
  const given = (await ask(heir)) ?? (await ask(layout.home));
  if (given) await spreadHome(control, given);
  await control.homes.end(name, heir);
  return given !== undefined;
}

/**
 * Opens the heir once the old home has committed. Nobody can write the reference tables until then, so it asks
 * nothing of the control database, and goes on though the keyspace's lock is lost.
 */
export async function openHeir(
  former: NodeAddress,
  heir: NodeAddress,
  keyspace: RowsKeyspace,
  ignoreStandbys?: string[],
): Promise<void> {
  const signal = AbortSignal.timeout(OPEN_WITHIN_MS);
  const deadline = performance.now() + STANDBY_PATIENCE_MS;
  await withClient(former, (client) => awaitStandbysUntil(client, ignoreStandbys, deadline), {
    signal,
  }).catch(blame(former.name));
  await withClient(heir, (client) => adoptHome(client, keyspace, heir.name), { signal }).catch(
    blame(heir.name),
  );
}

/** Opens the home that `keyspace` names, and tells the routers and the other nodes. It may be repeated. */
export async function spreadHome(control: Control, keyspace: RowsKeyspace): Promise<void> {
  const { name, layout: given } = keyspace;
  const home = await control.nodeAddress(given.home ?? "");
  await onNode(home, (client) => adoptHome(client, keyspace, home.name));
  const { layout } = await control.keyspaces.get(name);
  if (layout.kind === "rows" && layout.home !== home.name)
    await publish(control, () => control.keyspaces.setLayout(name, { ...layout, home: home.name }));
  await control.feeds.align(name);

  const others = (await control.nodes.addresses()).filter((node) => node.name !== home.name);
  // One that is away refuses writes as before, and the doctor tells it later.
  await Promise.all(
    others.map((node) =>
      tell(node, keyspace).catch((error) => cannotConnect(error) || Promise.reject(error)),
    ),
  );
  // Dropping the disabled triggers stops readers too, so it is done table by table and after the pause.
  await onNode(home, async (client) => {
    const sharding = await readSharding(client, keyspace);
    await armTables(client, sharding, home.name, referenceTables(sharding));
  });
}

export function tell(node: NodeAddress, keyspace: RowsKeyspace): Promise<void> {
  return onNode(node, async (client) => {
    const known = await readRecord(client, keyspace.name);
    if (known && known.layout.home !== keyspace.layout.home) await adoptHome(client, keyspace, node.name);
  });
}

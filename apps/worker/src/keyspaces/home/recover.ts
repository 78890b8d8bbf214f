import type { Control } from "@reshard/control";
import { HOME_STANDBY_TIMEOUT_MS, layoutOf } from "@reshard/layouts";
import { ifUnreachable, lockMember, onNode, type RowsKeyspace, readMembership } from "@reshard/node";
import type { NodeAddress, Queryable } from "@reshard/postgres";
import { traitsOf } from "@reshard/shardmap";
import { type NodeSessions, recover } from "@reshard/switchover";
import type { Change } from "../changing.ts";

/**
 * Ends the keyspace's change of home to `to` whichever way the nodes say that it went, and says whether it committed.
 * By default that is the change which is on record as in doubt, if any.
 */
export async function recoverHome(
  control: Control,
  held: Change,
  to?: string,
  ignoreStandbys?: string[],
): Promise<boolean> {
  const name = held.keyspace;
  const { layout, heir } = await control.keyspaces.get(name);
  const home = to ?? heir;
  const former = traitsOf(layout).home;
  if (!home || !former) return false;
  const sessionsOn = (node: string): NodeSessions => ({
    name: node,
    use: async (work) => onNode(await control.nodes.address(node), work),
  });
  const [source, target] = [sessionsOn(former), sessionsOn(home)];

  // A try holds the member row while it blocks writers, so this read waits for a COMMIT that is on its way.
  async function findRecord(node: NodeSessions) {
    const known = await node.use((client) => lockMember(client, name, "share"));
    return known?.layout.home === home ? known : undefined;
  }
  async function findCommit() {
    // The target first: once it takes writes, a source that has lost its commit in a failover has no say.
    const onTarget = await findRecord(target);
    const keyspace = onTarget ?? (await findRecord(source));
    if (!keyspace) return null;
    const enableWrites = () => enableHome(control, keyspace).then(() => keyspace);
    return { isEnabled: onTarget !== undefined, enableWrites };
  }
  return recover<RowsKeyspace>(
    { source, ignoreStandbys, standbyTimeoutMs: HOME_STANDBY_TIMEOUT_MS, findCommit },
    {
      publish: (keyspace) => publishHome(control, held, keyspace),
      clearDoubt: () => control.homes.end(name, home),
    },
  );
}

/** Lets writers in on the home that `keyspace` names. It may be repeated. */
export async function enableHome(control: Pick<Control, "nodes">, keyspace: RowsKeyspace): Promise<void> {
  const home = await control.nodes.address(keyspace.layout.home ?? "");
  await onNode(home, (client) => adoptHome(client, keyspace, home.name));
}

/** Tells the routers and the other nodes of the home that `keyspace` names, which takes writes already. It may be repeated. */
export async function publishHome(control: Control, held: Change, keyspace: RowsKeyspace): Promise<void> {
  const { name } = keyspace;
  const home = await control.nodes.address(keyspace.layout.home ?? "");
  const { layout } = await control.keyspaces.get(name);
  if ("home" in layout && layout.home !== home.name)
    await held.publish(() => control.keyspaces.setLayout(name, { ...layout, home: home.name }));
  await control.feeds.align(name);

  const others = (await control.nodes.addresses()).filter((node) => node.name !== home.name);
  // A node that is unreachable goes on refusing writes, only with the old home's name. The doctor tells it later.
  await Promise.all(others.map((node) => tellHome(node, keyspace).catch(ifUnreachable(undefined))));
  await onNode(home, async (client) => layoutOf(name, keyspace).references?.tidyHome(client, home.name));
}

/** Makes a node of the keyspace act on the home that `keyspace` names, unless it does already. */
export function tellHome(node: NodeAddress, keyspace: RowsKeyspace): Promise<void> {
  return onNode(node, async (client) => {
    const known = (await readMembership(client, keyspace.name))?.keyspace;
    if (known && known.layout.home !== keyspace.layout.home) await adoptHome(client, keyspace, node.name);
  });
}

/** Makes a node act on the home that `record` names. It fails on one that knows of a later home. */
export async function adoptHome(client: Queryable, record: RowsKeyspace, node: string): Promise<void> {
  await layoutOf(record.name, record).references?.adoptHome(client, node, record.homeEpoch);
}

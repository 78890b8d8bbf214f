import { type NodeAddress, transaction } from "@reshard/postgres";
import { type Finding, ReshardError } from "@reshard/shardmap";
import { type Client, ifUnreachable, type VisitOptions, visit } from "../on-node.ts";

/** What to read on each node, by the name that it gets in the reading: `{ ownership: readOwnership }`. */
type Parts = Record<string, (client: Client, node: NodeAddress) => Promise<unknown>>;

type NodeReading<P extends Parts> = { node: NodeAddress } & {
  [Name in keyof P]: Awaited<ReturnType<P[Name]>>;
};

interface NodeFailure {
  node: NodeAddress;
  error: ReshardError;
}

export function toFinding({ node, error: { code, message, hint } }: NodeFailure): Finding {
  return { code, object: node.name, message, hint };
}

interface ClusterReading<P extends Parts> {
  /** The nodes that answered, in the order in which they were given. */
  nodes: NodeReading<P>[];
  /** The others, each with the reason: no connection, no answer in time, or a statement that failed. */
  failures: NodeFailure[];
}

interface ReadOptions extends VisitOptions {
  /** Read each node's parts in one snapshot, at the cost of two more statements. */
  snapshot?: boolean;
}

/** Reads the same parts on all nodes at once, on one connection to each. It asks for nothing else. */
export async function readCluster<P extends Parts>(
  addresses: NodeAddress[],
  parts: P,
  options: ReadOptions = {},
): Promise<ClusterReading<P>> {
  const outcomes = await Promise.all(
    addresses.map((node) =>
      readNode(node, parts, options).then(
        (reading) => ({ reading }),
        (error) => (error instanceof ReshardError ? { failure: { node, error } } : Promise.reject(error)),
      ),
    ),
  );
  return {
    nodes: outcomes.flatMap((outcome) => ("reading" in outcome ? [outcome.reading] : [])),
    failures: outcomes.flatMap((outcome) => ("failure" in outcome ? [outcome.failure] : [])),
  };
}

/**
 * `readCluster` for a caller that cannot go on without the nodes: it rejects as soon as one fails. If `needed` is given,
 * a node that is not in it is left out when it cannot be reached.
 */
export async function readEveryNode<P extends Parts>(
  addresses: NodeAddress[],
  parts: P,
  needed?: Set<string | undefined>,
): Promise<NodeReading<P>[]> {
  const readings = addresses.map((node) => {
    const reading = readNode(node, parts);
    return needed && !needed.has(node.name) ? reading.catch(ifUnreachable(undefined)) : reading;
  });
  return (await Promise.all(readings)).filter((reading) => reading !== undefined);
}

function readNode<P extends Parts>(
  node: NodeAddress,
  parts: P,
  { snapshot, ...options }: ReadOptions = {},
): Promise<NodeReading<P>> {
  const read = async (client: Client) => {
    const reading: Record<string, unknown> = { node };
    for (const [name, part] of Object.entries(parts)) reading[name] = await part(client, node);
    return reading as NodeReading<P>;
  };
  const begin = "begin isolation level repeatable read read only";
  return visit(
    node,
    (client) => (snapshot ? transaction(client, () => read(client), { begin }) : read(client)),
    options,
  );
}

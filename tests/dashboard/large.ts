import type { Page } from "playwright-core";

const range = (length: number) => Array.from({ length }, (_, index) => index);

/** Swells the orchestrator's real answers, on their way to the page, to sizes that no test could set up. */
export async function swell(page: Page): Promise<void> {
  const nodeOf = (id: number) => `n${id % 256}`;
  const nodes = ({ nodes: [node] }) => range(256).map((id) => ({ ...node, name: nodeOf(id) }));
  const shards = ([shard]) =>
    range(16_384).map((id) => ({
      ...shard,
      id,
      node: nodeOf(id),
      bytes: String(((id * 7919) % 997) * 2 ** 20),
    }));
  const tables = ([table]) => range(2000).map((id) => ({ ...table, table: `table_${id}` }));
  const changes = [
    [/\/map\?/, (map) => ({ ...map, nodes: nodes(map), shards: shards(map.shards) })],
    [/\/stats$/, (stats) => ({ ...stats, nodes: nodes(stats) })],
    [/\/stats\/shards/, shards],
    [
      /\/moves\/[\w-]+$/,
      (move) => ({ ...move, progress: { ...move.progress, tables: tables(move.progress.tables) } }),
    ],
  ];
  for (const [url, change] of changes)
    await page.route(url, async (route) =>
      route.fulfill({ json: change(await (await route.fetch()).json()) }),
    );
}

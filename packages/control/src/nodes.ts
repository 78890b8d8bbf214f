import { isDeepStrictEqual } from "node:util";
import { addressOf, withoutPasswords } from "@reshard/contract";
import { ReshardError } from "@reshard/shardmap";
import { and, eq, getTableColumns } from "drizzle-orm";
import type { Database, Sql } from "./database.ts";
import { fleetAddresses, publishMap } from "./maps.ts";
import { keyspaces } from "./schema/keyspaces.ts";
import { nodes } from "./schema/nodes.ts";
import type { Secrets } from "./secrets.ts";

const { sealedUrl: _, ...shown } = getTableColumns(nodes);

export type Node = Omit<typeof nodes.$inferSelect, "sealedUrl">;
export type NewNode = Omit<typeof nodes.$inferInsert, "sealedUrl" | "createdAt">;
function found<T>(name: string, [row]: T[]): T {
  if (row) return row;
  throw new ReshardError(
    "unknown-node",
    `There is no node named ${name}`,
    "List the nodes with `reshard node list`, or add it with `reshard node add`.",
  );
}

export class Nodes {
  readonly #db: Database;
  readonly #secrets: Secrets;

  constructor(db: Database, secrets: Secrets) {
    this.#db = db;
    this.#secrets = secrets;
  }

  async get(name: string): Promise<Node> {
    return found(name, await this.#db.sql.select(shown).from(nodes).where(eq(nodes.name, name)));
  }

  list(): Promise<Node[]> {
    return this.#db.sql.select(shown).from(nodes).orderBy(nodes.name);
  }

  async address(name: string): Promise<{ name: string; url: string }> {
    return this.#addressIn(found(name, await this.#db.sql.select().from(nodes).where(eq(nodes.name, name))));
  }

  async addresses(): Promise<{ name: string; url: string }[]> {
    const rows = await this.#db.sql.select().from(nodes).orderBy(nodes.name);
    return rows.map((row) => this.#addressIn(row));
  }

  /** Adds the node, or replaces the one of that name. `node.url` has the password. */
  async save(node: NewNode): Promise<Node> {
    const url = withoutPasswords(node.url);
    const row = {
      ...node,
      url,
      sealedUrl: url === node.url ? null : this.#secrets.seal(node.name, node.url),
      clientUrl: node.clientUrl ? addressOf(node.clientUrl) : null,
    };
    await this.#change(`node ${node.name} set`, (tx) =>
      tx.insert(nodes).values(row).onConflictDoUpdate({ target: nodes.name, set: row }),
    );
    return this.get(node.name);
  }

  /** Records what was found at the node's URL, and that its ownership is yet to be settled. */
  async unsettle(name: string, found: Partial<Pick<Node, "identity" | "timeline">> = {}): Promise<void> {
    await this.#db.sql
      .update(nodes)
      .set({ ...found, promotedAt: new Date(), settled: false })
      .where(eq(nodes.name, name));
  }

  /** Does nothing if the node has been unsettled again since it was read. */
  async settle({ name, promotedAt }: Node): Promise<void> {
    await this.#db.sql
      .update(nodes)
      .set({ settled: true })
      .where(and(eq(nodes.name, name), promotedAt ? eq(nodes.promotedAt, promotedAt) : undefined));
  }

  remove(name: string): Promise<void> {
    return this.#change(`node ${name} removed`, (tx) => tx.delete(nodes).where(eq(nodes.name, name)));
  }

  #addressIn({ name, url, sealedUrl }: typeof nodes.$inferSelect) {
    return { name, url: sealedUrl ? this.#secrets.open(name, sealedUrl) : url };
  }

  /** Every map lists every node's address, so a router can follow a refusal to any of them. */
  #change(reason: string, apply: (tx: Sql) => Promise<unknown>): Promise<void> {
    return this.#db.transaction(async (tx) => {
      const before = await fleetAddresses(tx);
      await apply(tx);
      const after = await fleetAddresses(tx);
      if (isDeepStrictEqual(before, after)) return;
      for (const { name } of await tx
        .select({ name: keyspaces.name })
        .from(keyspaces)
        .orderBy(keyspaces.name)) {
        await publishMap(tx, name, { reason, nodes: after });
      }
    });
  }
}

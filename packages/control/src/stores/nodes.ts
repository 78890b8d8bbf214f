import { isDeepStrictEqual } from "node:util";
import { addressOf, withoutPasswords } from "@reshard/contract";
import { and, eq, getTableColumns } from "drizzle-orm";
import { found, type Sql, Store } from "../database.ts";
import { keyspaces, nodes } from "../schema/fleet.ts";
import { fleetAddresses, publishMap } from "./maps.ts";

const { sealedUrl: _, ...shown } = getTableColumns(nodes);

export type Node = Omit<typeof nodes.$inferSelect, "sealedUrl">;
export type NewNode = Omit<typeof nodes.$inferInsert, "sealedUrl" | "createdAt">;

const known = <T>(name: string, rows: T[]) => found(rows, "unknown-node", `There is no node named ${name}`);

export class Nodes extends Store {
  async get(name: string): Promise<Node> {
    return known(name, await this.db.sql.select(shown).from(nodes).where(eq(nodes.name, name)));
  }

  list(): Promise<Node[]> {
    return this.db.sql.select(shown).from(nodes).orderBy(nodes.name);
  }

  async address(name: string): Promise<{ name: string; url: string }> {
    return this.#addressIn(known(name, await this.db.sql.select().from(nodes).where(eq(nodes.name, name))));
  }

  async addresses(): Promise<{ name: string; url: string }[]> {
    const rows = await this.db.sql.select().from(nodes).orderBy(nodes.name);
    return rows.map((row) => this.#addressIn(row));
  }

  /** Adds the node, or replaces the one of that name. `node.url` has the password. */
  async save(node: NewNode): Promise<Node> {
    const url = withoutPasswords(node.url);
    const row = {
      ...node,
      url,
      sealedUrl: url === node.url ? null : this.db.secrets.seal(node.name, node.url),
      clientUrl: node.clientUrl ? addressOf(node.clientUrl) : null,
    };
    await this.#change(`node ${node.name} set`, (tx) =>
      tx.insert(nodes).values(row).onConflictDoUpdate({ target: nodes.name, set: row }),
    );
    return this.get(node.name);
  }

  /** Records what was found at the node's URL, and that its ownership is yet to be settled. */
  async unsettle(name: string, seen: Partial<Pick<Node, "identity" | "timeline">> = {}): Promise<void> {
    await this.db.sql
      .update(nodes)
      .set({ ...seen, promotedAt: new Date(), settled: false })
      .where(eq(nodes.name, name));
  }

  /** Does nothing if the node has been unsettled again since it was read. */
  async settle({ name, promotedAt }: Node): Promise<void> {
    await this.db.sql
      .update(nodes)
      .set({ settled: true })
      .where(and(eq(nodes.name, name), promotedAt ? eq(nodes.promotedAt, promotedAt) : undefined));
  }

  remove(name: string): Promise<void> {
    return this.#change(`node ${name} removed`, (tx) => tx.delete(nodes).where(eq(nodes.name, name)));
  }

  #addressIn({ name, url, sealedUrl }: typeof nodes.$inferSelect) {
    return { name, url: sealedUrl ? this.db.secrets.open(name, sealedUrl) : url };
  }

  /** Every map lists every node's address, so a router can follow a refusal to any of them. */
  #change(reason: string, apply: (tx: Sql) => Promise<unknown>): Promise<void> {
    return this.db.transaction(async (tx) => {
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

import { type Bank, until } from "@reshard/testkit";
import pg from "pg";
import { insist, readMap, readOwners } from "./ask.ts";
import { FACTS, type Fact, FIXTURES } from "./ddl-facts.ts";
import type { Dice } from "./dice.ts";

/** privilege_not_revoked and privilege_not_granted: the statement succeeds with a warning, and does nothing. */
const NO_PRIVILEGES = ["01006", "01007"];
/** How many facts `changeMany` leaves for the later faults of its action. */
const SPARED = 4;
const LATE_DDL_MS = 30_000;
const PASSWORD = "teller";
export const ROLES = `create role teller login password '${PASSWORD}'; create role auditor`;

type Outcome = "acknowledged" | "refused" | "unknown";

interface Entry {
  fact: Fact;
  /** Undefined after a statement whose outcome is unknown. */
  expected?: boolean;
  /** Until then it is left alone, as a second change could hide that the first was lost. */
  judged: boolean;
  /** The last statement, and what became of it. */
  story: string;
}

/**
 * The owner of the bank's tables, who is no superuser, changing one moving shard's definition. In `schemas` it
 * sends plain statements to a node. Shared tables are on several nodes, so there it goes through a migration.
 */
export class Ddl implements AsyncDisposable {
  readonly counts: Record<Outcome, number> = { acknowledged: 0, refused: 0, unknown: 0 };
  readonly #bank: Bank;
  readonly #schema: string;
  readonly #entries: Entry[];
  readonly #pools: Map<string, pg.Pool>;
  /** Each fact has one turn before any has another. */
  #turns: Entry[] = [];
  #files = 0;

  constructor(bank: Bank) {
    this.#bank = bank;
    this.#schema = bank.shards[0].schema;
    this.#entries = FACTS.filter((fact) => bank.layout === "schemas" || !fact.onlyInSchemas).map((fact) => ({
      fact,
      judged: false,
      story: "no statement",
    }));
    const pools = bank.fleet.nodes.map(({ name, url }) => {
      const connectionString = Object.assign(new URL(url), { username: "teller", password: PASSWORD }).href;
      const options = `-c search_path=${this.#schema}`;
      const pool = new pg.Pool({ connectionString, options, max: FACTS.length, idleTimeoutMillis: 0 });
      pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
      return [name, pool] as const;
    });
    this.#pools = new Map(pools);
  }

  async setUp(): Promise<void> {
    const tables = [
      "accounts",
      "appends",
      "transfers",
      ...(this.#bank.layout === "rows" ? ["currencies"] : []),
    ];
    const handOver = tables.map((table) => `alter table ${this.#schema}.${table} owner to teller`);
    await this.#bank.fleet.node("pg1").query(handOver.join(";"));
    await this.#pools.get("pg1").query(FIXTURES);
    await this.judge();
  }

  /** Opens the sessions that `changeMany` needs. On new ones its statements would come after their step. */
  async connect(node: string): Promise<void> {
    if (this.#bank.layout === "rows") return;
    const clients = await Promise.all(this.#entries.map(() => this.#pools.get(node).connect()));
    for (const client of clients) client.release();
  }

  /** Sends one statement to the node. */
  change(dice: Dice, node: string): Promise<void> {
    this.#turns = this.#turns.filter(({ judged }) => judged);
    if (this.#turns.length === 0) this.#turns = dice.shuffle(this.#entries.filter(({ judged }) => judged));
    return this.#toggle(this.#turns.pop() as Entry, node);
  }

  /** Sends most of the statements at once. It must be the action's first fault. */
  async changeMany(dice: Dice, node: string): Promise<void> {
    const chosen = dice.shuffle(this.#entries).slice(0, this.#entries.length - SPARED);
    await Promise.all(chosen.map((entry) => this.#toggle(entry, node)));
  }

  /** A client whose node refuses it asks the map, and tries once more. */
  async #toggle(entry: Entry, node: string): Promise<void> {
    entry.judged = false;
    const wanted = !entry.expected;
    const sql = wanted ? entry.fact.make : entry.fact.unmake;
    entry.story = `"${sql}"`;
    const tryOn = async (place: string) => {
      const began = new Date().toISOString();
      const [outcome, why] = await (this.#bank.layout === "rows"
        ? this.#migrate(sql)
        : this.#send(sql, place));
      entry.story += `, sent to ${place} at ${began} and ${outcome} at ${new Date().toISOString()} ${why}`;
      this.counts[outcome]++;
      if (outcome !== "refused") entry.expected = outcome === "acknowledged" ? wanted : undefined;
      return outcome;
    };
    if ((await tryOn(node)) === "refused") await tryOn((await readMap(this.#bank.fleet)).shards[0].node);
  }

  /** The owner, or in shared tables every node with shards, has what was acknowledged and nothing that was refused. */
  async judge(): Promise<string[]> {
    let problems: string[] = [];
    const isAllThere = async () => {
      problems = await this.#compare();
      return problems.length === 0;
    };
    // A privilege or a comment that reached the old copy is repeated on the new owner just after the cutover.
    await until(isAllThere, { timeoutMs: LATE_DDL_MS }).catch((error) => {
      if (problems.length === 0) throw error;
    });
    return problems;
  }

  async #compare(): Promise<string[]> {
    const { fleet, layout } = this.#bank;
    const nodes = layout === "rows" ? await readOwners(fleet) : [(await readMap(fleet)).shards[0].node];
    const probes = this.#entries.map(({ fact }) => fact.probe.replaceAll(":schema", this.#schema));
    const problems: string[] = [];
    for (const node of nodes) {
      const [{ found }] = await fleet.node(node).query(`select array[${probes}] as found`);
      for (const [i, entry] of this.#entries.entries()) {
        entry.judged = true;
        entry.expected ??= found[i];
        if (found[i] === entry.expected) continue;
        problems.push(`DDL: ${node} ${found[i] ? "has" : "lacks"} ${entry.fact.name}, after ${entry.story}`);
      }
    }
    return problems;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all([...this.#pools.values()].map((pool) => pool.end()));
  }

  async #send(sql: string, node: string): Promise<[Outcome, string]> {
    const client = await this.#pools.get(node).connect();
    let warning: string | undefined;
    const listen = ({ code = "", message }: { code?: string; message?: string }) => {
      if (NO_PRIVILEGES.includes(code)) warning = message;
    };
    client.on("notice", listen);
    const error = await client.query(sql).then(
      () => undefined,
      (error: pg.DatabaseError) => error,
    );
    client.off("notice", listen).release(error !== undefined && error.severity !== "ERROR");
    // A FATAL, or a lost connection, can come after the commit.
    if (error)
      return [error.severity === "ERROR" ? "refused" : "unknown", `(${error.code} ${error.message})`];
    return warning ? ["refused", `(${warning})`] : ["acknowledged", ""];
  }

  async #migrate(sql: string): Promise<[Outcome, string]> {
    const { fleet } = this.#bank;
    const number = ++this.#files;
    // A text that has run under another name is refused.
    const files = [{ name: `${number}_change.sql`, sql: `select ${number}; ${sql};` }];
    const { id } = await insist(fleet, "POST", "/keyspaces/bank/migrations", { body: { files } });
    const poll = async () => {
      const run = await insist(fleet, "GET", `/migrations/${id}`);
      if (["failed", "cancelled"].includes(run.state)) throw new Error(`"${sql}": ${JSON.stringify(run)}`);
      return run.state === "done";
    };
    await until(poll, { what: `migration ${id}, "${sql}"` });
    return ["acknowledged", `(as migration ${id})`];
  }
}

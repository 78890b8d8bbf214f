import { randomInt } from "node:crypto";
import { ReshardError } from "@reshard/shardmap";
import pMap from "p-map";
import type pg from "pg";
import type { Statement } from "../client/query.ts";
import type { Session } from "../client/session.ts";
import type { Dispatcher } from "../core/dispatcher.ts";
import type { Locator } from "../core/locator.ts";
import { Deadline } from "../core/retry.ts";
import type { Division, Part } from "./divide.ts";
import { missedCount, readAttempt } from "./read.ts";
import { keyNotSelected } from "./source.ts";

/** Adds a value to a statement, and gives its placeholder. */
export type Bind = (value: unknown) => string;

/** Writes a statement over the FROM item `q`. */
export type Compose = (from: string, bind: Bind) => Omit<Statement, "values">;

/** The shards are no longer divided among the nodes as they were when a part was made. */
class Outdated {}

/** Runs a statement on every part, so that each shard is read exactly once. */
export class Gatherer {
  readonly #dispatcher: Dispatcher<Session>;
  readonly #locator: Locator;
  readonly #division: Division;
  readonly #concurrency: number;

  constructor(dispatcher: Dispatcher<Session>, locator: Locator, division: Division, concurrency: number) {
    this.#dispatcher = dispatcher;
    this.#locator = locator;
    this.#division = division;
    this.#concurrency = concurrency;
  }

  call<T>(work: () => Promise<T>): Promise<T> {
    return this.#dispatcher.call("scatter", () =>
      work().catch((error) => {
        const { key } = this.#division;
        if (error?.code !== "42703" || !key.some((column) => error.message.includes(`keyed.${column}`)))
          throw error;
        throw keyNotSelected(`A scatter query must select the shard key, ${key.join(", ")}`, error);
      }),
    );
  }

  /**
   * The parts of one division cover every shard once, and each node confirms its part in the snapshot that it
   * reads. So it does not matter that they read at different instants, and a new division keeps the parts it shares.
   */
  async everywhere(compose: Compose): Promise<pg.QueryResult[]> {
    const answers = new Map<string, pg.QueryResult>();
    let deadline: Deadline | undefined;
    // A count that a fresh map does not reach is of a shard that is not published yet, and so has no keys.
    let heard = 0;
    for (;;) {
      const parts = this.#division.parts();
      const count = Math.max(parts.length, heard);
      const { generation } = this.#locator.onShard(0);
      const read = async (part: Part) => {
        if (!answers.has(part.id)) answers.set(part.id, await this.#read(part, generation, count, compose));
        return answers.get(part.id) as pg.QueryResult;
      };
      try {
        return await this.#each(parts, read);
      } catch (error) {
        const missed = missedCount(error);
        if (missed) await this.#dispatcher.fetchMap();
        else if (!(error instanceof Outdated)) throw error;
        heard = missed ?? heard;
      }
      deadline ??= new Deadline(this.#dispatcher.deadlineMs);
      if (deadline.left > 0) continue;
      const message = `Shards kept changing nodes for ${this.#dispatcher.deadlineMs} ms of a scatter query`;
      throw new ReshardError("deadline-exceeded", message, "Run it again, or raise deadlineMs.");
    }
  }

  /** Runs a statement that reads no rows of `q`, on the node of any one part. */
  anywhere(compose: Compose): Promise<pg.QueryResult> {
    const parts = this.#division.parts();
    const part = parts[randomInt(parts.length)] as Part;
    const { generation } = this.#locator.onShard(0);
    const locate = () => {
      const first = this.#locator.onShard(0);
      return first.generation === generation ? this.#locator.onShard(part.shards[0] as number) : first;
    };
    return this.#dispatcher.retrying(locate, readAttempt(this.#statement(part, compose)));
  }

  /** After a failure no more parts start, and those that run are waited for: none outlives its call. */
  async #each<T>(parts: Part[], work: (part: Part) => Promise<T>): Promise<T[]> {
    const failures: unknown[] = [];
    const guarded = (part: Part) =>
      failures.length > 0 ? undefined : work(part).catch((error) => void failures.push(error));
    const results = await pMap(parts, guarded, { concurrency: this.#concurrency });
    if (failures.length > 0) throw failures.find((error) => !(error instanceof Outdated)) ?? failures[0];
    return results as T[];
  }

  #read(part: Part, generation: number, count: number, compose: Compose): Promise<pg.QueryResult> {
    let tries = 0;
    const locate = () => {
      const first = this.#locator.onShard(0);
      const redivided = () =>
        first.schema === null && !this.#division.parts().some(({ id }) => id === part.id);
      if (first.generation !== generation || (tries++ > 0 && redivided())) throw new Outdated();
      return this.#locator.onShard(part.shards[0] as number);
    };
    return this.#dispatcher.retrying(locate, readAttempt(this.#statement(part, compose), part, count));
  }

  #statement(part: Part, compose: Compose): Statement {
    const values = [...part.values];
    return { ...compose(this.#division.from, (value) => `$${values.push(value)}`), values };
  }
}

/** Values as PostgreSQL prints them. */
export type Texts = (string | null)[];

/** Leaves every value as its text. */
export const UNPARSED = { getTypeParser: () => (text: string) => text };

/**
 * A FROM item `m` of `rows`, with columns v0, v1, … and `place`. Each column has the type and collation of its
 * namesake in the query `like`, which is never run: PostgreSQL infers both for a parameter from its neighbour in
 * COALESCE. So it can compare and add the values that nodes have sent just as it would have in one table.
 */
export function typedRows(rows: Texts[], width: number, like: string, bind: Bind): string {
  const names = Array.from({ length: width }, (_, i) => `v${i}`);
  const arrays = names.map(
    (name, i) =>
      `coalesce(${bind(rows.map((row) => row[i]))}, (select array_agg(${name}) from (${like}) model where false))`,
  );
  return `unnest(${arrays.join(", ")}) with ordinality m (${names.join(", ")}, place)`;
}

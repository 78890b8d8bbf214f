import { setTimeout as sleep } from "node:timers/promises";
import { type Bank, until } from "@reshard/testkit";
import { readOwners } from "./ask.ts";

const HOME = "pg1";
const PACE_MS = 200;
/** How many writes later a row is deleted. */
const LIFE = 300;
const RATES = "select coalesce(jsonb_object_agg(code, rate), '{}') as rates from bank.currencies";

type Rates = Record<string, number>;

export interface ReferenceError {
  name: string;
  began: number;
  at: number;
  error: Error;
}

const differences = (found: Rates, wanted: Rates) =>
  Object.keys({ ...found, ...wanted })
    .filter((code) => found[code] !== wanted[code])
    .map((code) => `${code} is ${found[code] ?? "missing"} and should be ${wanted[code] ?? "missing"}`);

/** Each write adds a row, changes the row that every transfer refers to, and deletes an old one. */
function apply(rates: Rates, number: number): void {
  Object.assign(rates, { [`c${number}`]: number, EUR: rates.EUR + 1 });
  delete rates[`c${number - LIFE}`];
}

/** The application's writes to the reference table, on its home. Only the `rows` layout has one. */
export class References {
  acknowledged = 0;
  readonly errors: ReferenceError[] = [];
  readonly #bank: Bank;
  readonly #rates: Rates = { EUR: 1 };
  /** The writes that met an error, which may have come after the commit. */
  #unknown: number[] = [];
  #last = 0;

  constructor(bank: Bank) {
    this.#bank = bank;
  }

  async write(): Promise<void> {
    const [number, began] = [++this.#last, Date.now()];
    try {
      await this.#bank.fleet.node(HOME).query(`
        update bank.currencies set rate = rate + 1 where code = 'EUR';
        insert into bank.currencies values ('c${number}', ${number});
        delete from bank.currencies where code = 'c${number - LIFE}'`);
      apply(this.#rates, number);
      this.acknowledged++;
    } catch (error) {
      this.#unknown.push(number);
      this.errors.push({ name: `reference:${number}`, began, at: Date.now(), error: error as Error });
    }
  }

  /** Writes now and then until it is disposed of, so that every other fault meets reference writes too. */
  trickle(): AsyncDisposable {
    const stop = new AbortController();
    const writing = (async () => {
      while (!stop.signal.aborted) {
        await this.write();
        await sleep(PACE_MS, undefined, { signal: stop.signal }).catch(() => {});
      }
    })();
    return {
      [Symbol.asyncDispose]() {
        stop.abort();
        return writing;
      },
    };
  }

  /** The home has the acknowledged writes, and every other node comes to have them. No write may be under way. */
  async judge(): Promise<string[]> {
    const { fleet } = this.#bank;
    const read = async (node: string): Promise<Rates> => (await fleet.node(node).query(RATES))[0].rates;
    const atHome = await read(HOME);
    for (const number of this.#unknown.splice(0)) if (`c${number}` in atHome) apply(this.#rates, number);
    const problems = differences(atHome, this.#rates).map((text) => `reference: on the home, ${text}`);
    if (problems.length > 0) return problems;
    for (const node of (await readOwners(fleet)).filter((owner) => owner !== HOME)) {
      let missed: string[] = [];
      const isCurrent = async () => {
        missed = differences(await read(node), this.#rates);
        return missed.length === 0;
      };
      await until(isCurrent, { what: "the rows to arrive" }).catch((error) => missed.push(error.message));
      problems.push(...missed.map((text) => `reference: on ${node}, ${text}`));
    }
    return problems;
  }
}

import { audit, type Bank, type Journal } from "@reshard/testkit";

const OPENING_BALANCE = 1000;

/**
 * Audits the bank one period at a time, and empties it in between. So a lost write is found near its cause, and a long
 * run does not spend its time on copying old rows.
 */
export class Books {
  readonly #bank: Bank;
  /** Where the period starts in the journal, and how far each shard's epoch had risen by then. */
  #start = { write: 0, rises: [] as number[] };

  constructor(bank: Bank) {
    this.#bank = bank;
  }

  /** The clients must be stopped. */
  async audit(): Promise<string[]> {
    const map = await this.#bank.map();
    const { write, rises } = this.#start;
    const shards = map.shards.map((shard) => ({ ...shard, epoch: shard.epoch - (rises[shard.id] ?? 0) }));
    const journal = { writes: this.#bank.journal.writes.slice(write) } as Journal;
    return (await audit({ ...this.#bank, journal, map: async () => ({ ...map, shards }) })).problems;
  }

  /** The clients must be stopped, and no move unfinished. */
  async startPeriod(): Promise<void> {
    const { fleet, shards, journal, layout } = this.#bank;
    const places = (await this.#bank.map()).shards;
    for (const { id, settings, key } of shards) {
      const own = layout === "rows" ? `tenant = '${key}'` : "true";
      await fleet.node(places[id].node).query(`${settings};
        delete from transfers where payer in (select id from accounts where ${own});
        delete from appends where ${own};
        update accounts set balance = ${OPENING_BALANCE} where ${own}`);
    }
    this.#start = { write: journal.writes.length, rises: places.map(({ epoch }) => epoch - 1) };
  }
}

import { EventEmitter, once } from "node:events";
import { connectionConfig, QuietClient } from "./database.ts";
import { mapChannel } from "./maps.ts";

/** One LISTEN connection for all long polls, opened on first use and again after it broke. */
export class MapListener {
  readonly #url: string;
  readonly #channels: string[];
  readonly #changes = new EventEmitter().setMaxListeners(0);
  #client: QuietClient | undefined;
  #listening: Promise<unknown> = Promise.resolve();

  /** On each of the channels, a notification's payload is a keyspace's name. */
  constructor(url: string, channels = [mapChannel]) {
    this.#url = url;
    this.#channels = channels;
  }

  /** Returns when `arrived` says so or `signal` aborts. It asks each second too, as a notification can be missed. */
  async wait(keyspace: string, arrived: () => Promise<boolean>, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await this.#listen();
      const round = new AbortController();
      const timer = setTimeout(() => round.abort(), 1000);
      const changed = once(this.#changes, `map ${keyspace}`, {
        signal: AbortSignal.any([signal, round.signal]),
      }).catch(() => {});
      try {
        if (await arrived()) return;
        await changed;
      } finally {
        clearTimeout(timer);
        round.abort();
      }
    }
  }

  #listen(): Promise<unknown> {
    if (this.#client) return this.#listening;
    const client = new QuietClient(connectionConfig(this.#url, "maps"));
    const drop = () => {
      if (this.#client === client) this.close();
    };
    client.on("error", drop).on("notification", ({ payload }) => this.#changes.emit(`map ${payload}`));
    this.#client = client;
    this.#listening = client
      .connect()
      .then(() => client.query(this.#channels.map((channel) => `listen ${channel}`).join("; ")))
      .catch(drop);
    return this.#listening;
  }

  close(): void {
    this.#client?.end().catch(() => {});
    this.#client = undefined;
  }
}

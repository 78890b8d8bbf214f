import { ReshardError } from "@reshard/shardmap/error";
import { type Alias, type Naming, namesIn, render, withoutDrainLimits } from "./aliases.ts";
import type { AdminConsole, DatabaseRow } from "./console.ts";
import type { AliasFile } from "./file.ts";

const leadsTo = (shown: DatabaseRow | undefined, { host, port, database }: Alias) =>
  shown?.host === host && shown.port === port && shown.database === database;

/** Brings PgBouncer to a wanted state from any other, so that restarts and hand-made changes need no cases of their own. */
export class Reconciler {
  readonly #admin: AdminConsole;
  readonly #file: AliasFile;
  readonly #keyspace: string;
  readonly #naming: Naming;
  #loaded: string | undefined;
  #flushed: string | undefined;

  constructor(admin: AdminConsole, file: AliasFile, keyspace: string, naming: Naming) {
    this.#admin = admin;
    this.#file = file;
    this.#keyspace = keyspace;
    this.#naming = naming;
  }

  /** Takes one step, without waiting for clients. Returns those of the `held` shards that no client can be using. */
  async step(aliases: Alias[], held: Set<number>): Promise<Set<number>> {
    const text = render(this.#keyspace, aliases, this.#naming, held);
    // First, so that a PgBouncer that is down starts with the right owners.
    if ((await this.#file.read()) !== text) {
      this.#loaded = undefined;
      await this.#file.replace(text);
    }
    let shown = await this.#admin.databases();
    const isPaused = ({ name }: Alias) => shown.get(name)?.paused === 1;
    const misdirected = () => aliases.find((alias) => !leadsTo(shown.get(alias.name), alias));

    const freed = aliases.filter((alias) => isPaused(alias) && !held.has(alias.shard));
    if (this.#loaded !== text || freed.length > 0 || misdirected()) {
      await this.#admin.reloadAndResume(freed.map(({ name }) => name));
      this.#loaded = text;
      shown = await this.#admin.databases();
      this.#confirmLoaded(misdirected());
    }

    const wanted = aliases.filter(({ shard }) => held.has(shard));
    if (wanted.length === 0) await this.#prepareForPause(text);
    else if (!wanted.every(isPaused)) {
      const loggingIn = await this.#admin.loggingIn();
      const due = wanted.filter((alias) => !isPaused(alias) && !loggingIn.has(alias.name));
      await this.#admin.pause(due.map(({ name }) => name));
      shown = await this.#admin.databases();
    }
    const drained = wanted.filter(
      (alias) => isPaused(alias) && shown.get(alias.name)?.current_connections === 0,
    );
    return new Set(drained.map(({ shard }) => shard));
  }

  async #prepareForPause(text: string): Promise<void> {
    await this.#admin.readyToPause();
    if (this.#flushed === text) return;
    this.#flushed = text;
    this.#file.flush().catch(() => {});
  }

  /** RELOAD can succeed without having read the file. */
  #confirmLoaded(misdirected: Alias | undefined): void {
    if (!misdirected) return;
    throw new ReshardError(
      "aliases-not-loaded",
      `After RELOAD, PgBouncer does not lead ${misdirected.name} to ${misdirected.host}:${misdirected.port}`,
      `End the [databases] section of pgbouncer.ini with "%include ${this.#file.path}". If it is there, see PgBouncer's log.`,
    );
  }
}

/** Lets the clients of the file's aliases go on. It needs no orchestrator. */
export async function releaseAll(admin: AdminConsole, file: AliasFile): Promise<void> {
  const text = await file.read();
  const freed = withoutDrainLimits(text);
  try {
    if (freed !== text) await file.replace(freed).catch(() => file.overwrite(freed));
  } finally {
    const shown = await admin.databases();
    await admin.reloadAndResume(namesIn(text).filter((name) => shown.get(name)?.paused));
  }
}

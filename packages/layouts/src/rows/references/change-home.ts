import { setTimeout as sleep } from "node:timers/promises";
import {
  blame,
  type Client,
  hasConfirmed,
  lockMemberSql,
  type RowsKeyspace,
  readMembership,
} from "@reshard/node";
import {
  backendPid,
  connect,
  disconnect,
  evictAutovacuum,
  type Lsn,
  type NodeAddress,
  onRelations,
  readFingerprint,
  withClient,
} from "@reshard/postgres";
import type { Contention, Endpoint } from "@reshard/replication";
import { ReshardError } from "@reshard/shardmap";
import { type Participant, protectStandbys, type Sessions } from "@reshard/switchover";
import { HOME_STANDBY_TIMEOUT_MS, homeNotReady } from "../../keyspace-records.ts";
import type { HomeChange, HomeSubject } from "../../layout.ts";
import { readSharding, referenceTables, type Sharding } from "../tables/sharding.ts";
import {
  adoptHome,
  carrySequences,
  findHomeSequences,
  type HomeSequence,
  recordHomeSql,
  stopDrawingSql,
  stopWritersSql,
} from "./home.ts";
import { isAllPublished, Proof } from "./proof.ts";

/** A request waits for the change, so unlike a move it gives up. */
const KEEP_TRYING_MS = 20_000;
const FIRST_LOCK_TIMEOUT_MS = 100;
/** For the sessions of one try. It is longer than the longest pause budget. */
const TRY_TIMEOUT_MS = 120_000;
/** For each of the two steps from the commit on. */
const ANSWER_TIMEOUT_MS = 20_000;

interface Side {
  address: NodeAddress;
  /** It is cut when the change is interrupted, as by a claim, a failover or the loss of the keyspace's lock. */
  client: Client;
  sharding: Sharding;
}

type Parts = Omit<HomeChange, "source" | "target"> & { source: Side; target: Side };

/**
 * A keyspace's home as the subject of a switchover. Writers are blocked by locks on the reference tables and their
 * sequences. The commit fences those tables on the source, and names the target as the home in the next epoch.
 */
export class Home implements HomeSubject, Disposable {
  readonly source: Endpoint;
  readonly contention: Contention;
  readonly participants: Participant[];
  blockedMs = 0;
  readonly #parts: Parts;
  readonly #fingerprint: string;
  /** The keyspace as the nodes are to record it. */
  readonly #next: RowsKeyspace;
  readonly #over = new AbortController();
  readonly #waits = new Map<string, string>();
  #giveUpAt = performance.now() + KEEP_TRYING_MS;
  #sequences: HomeSequence[];
  #endSequencesSql = "";
  #blockedAt = 0;
  #ofTry: Client[] = [];

  static async open(parts: Parts): Promise<Home> {
    const { source, target, slot } = parts;
    const { keyspace } = source.sharding;
    const fingerprint = await readDefinition(parts);
    // Read again after the fingerprint, so that the last check notices any DDL that this does not show.
    source.sharding = await readSharding(source.client, keyspace);
    const layout = { ...keyspace.layout, home: target.address.name };
    const next = { ...keyspace, layout, homeEpoch: (await readHomeEpoch(source)) + 1 };
    if (slot && !(await isAllPublished(source, slot)))
      throw homeNotReady(keyspace.name, `the reference tables to reach ${layout.home}`);
    return new Home(parts, fingerprint, next, await findHomeSequences(source, target));
  }

  private constructor(parts: Parts, fingerprint: string, next: RowsKeyspace, sequences: HomeSequence[]) {
    const { source, target, slot, findHold, recopy } = parts;
    this.#parts = parts;
    this.#fingerprint = fingerprint;
    this.#next = next;
    this.#sequences = sequences;
    for (const { client } of [source, target]) client.once("end", () => this.#over.abort());
    this.source = this.#endpoint(source);

    const tables = referenceOids(source);
    const locked = onRelations([...tables, ...sequences.map(({ ours }) => ours.oid)]);
    this.contention = {
      purpose: "pause the writers of the reference tables",
      holders: `${locked} and mode not in ('AccessShareLock', 'RowShareLock')`,
      tables,
      lockTimeoutMs: FIRST_LOCK_TIMEOUT_MS,
      pollFirst: true,
      command: "reshard keyspace home",
    };
    const onProved = () => {
      this.#giveUpAt = performance.now() + KEEP_TRYING_MS;
    };
    this.participants = [
      {
        async beforeTry() {
          const hold = await findHold();
          if (hold) throw homeNotReady(next.name, hold);
        },
      },
      ...(slot ? [new Proof({ source, target, signal: this.#over.signal, recopy, onProved })] : []),
      { lastCheck: () => this.#checkAndCarrySequences() },
      protectStandbys(this.source, this.#endpoint(target), { commitTimeoutMs: HOME_STANDBY_TIMEOUT_MS }),
    ];
  }

  async prepare(): Promise<void> {
    const { source, target } = this.#parts;
    this.#sequences = await findHomeSequences(source, target);
    // Enabling writes locks these tables.
    await evictAutovacuum(target.client, referenceOids(target));
  }

  /** Each try has new sessions, as the database ends the main one if the pause overruns. An interruption spares them. */
  async connect(): Promise<Sessions> {
    const { source, target } = this.#parts;
    const open = async () => {
      const client = await connect(source.address, { signal: AbortSignal.timeout(TRY_TIMEOUT_MS) });
      this.#ofTry.push(client);
      return client;
    };
    return { main: await open(), timekeeper: await open(), side: source.client, target: target.client };
  }

  closeTry(): void {
    for (const client of this.#ofTry.splice(0)) disconnect(client);
  }

  beginSql(timeoutsSql: string): string {
    return timeoutsSql;
  }

  /** `lock_timeout` would count for each table anew. Recovery waits for the member row, and so for this transaction. */
  async blockWriters(main: Client, lockTimeoutMs: number): Promise<void> {
    const tables = referenceTables(this.#parts.source.sharding);
    this.#blockedAt = performance.now();
    await main.query(`set local statement_timeout = ${lockTimeoutMs};
      ${stopWritersSql(tables)} ${stopDrawingSql(this.#sequences)} ${lockMemberSql(this.#next.name)}`);
  }

  /** The stream may run in another process. It confirms to its slot only what is durable on the target. */
  async reach(marker: Lsn, deadline: number): Promise<boolean> {
    const { source, slot } = this.#parts;
    while (slot && !(await hasConfirmed(source.client, slot, marker))) {
      if (performance.now() > deadline) return false;
      await sleep(2, this.#over.signal);
    }
    return true;
  }

  startCommitting(): Disposable {
    return setTimeout(() => this.closeTry(), this.#parts.limits.maxPauseMs + ANSWER_TIMEOUT_MS);
  }

  async commit(main: Client): Promise<void> {
    const { address, sharding } = this.#parts.source;
    const giveUp = recordHomeSql({ ...sharding, keyspace: this.#next }, address.name);
    await main.query(`${giveUp}${this.#endSequencesSql} commit`).finally(() => {
      this.blockedMs = performance.now() - this.#blockedAt;
    });
  }

  /** On a session of its own, so that it goes on though the keyspace's lock is lost. */
  async enableWrites(): Promise<void> {
    const { address } = this.#parts.target;
    const signal = AbortSignal.timeout(ANSWER_TIMEOUT_MS);
    await withClient(address, (client) => adoptHome(client, this.#next, address.name), { signal }).catch(
      blame(address.name),
    );
  }

  [Symbol.dispose](): void {
    this.#over.abort();
  }

  async #checkAndCarrySequences(): Promise<void> {
    const { source, target } = this.#parts;
    const { name, homeEpoch } = this.#next;
    // This process may have lost its lock on the keyspace unawares, and another may have changed the home since.
    if ((await readHomeEpoch(source)) + 1 !== homeEpoch)
      throw homeNotReady(name, "another change of it to end");
    if ((await readDefinition(this.#parts)) !== this.#fingerprint)
      throw homeNotReady(name, "a change of the schema to end");
    this.#endSequencesSql = await carrySequences(source.client, target.client, this.#sequences);
  }

  /** A node with the one session that the change keeps there. */
  #endpoint({ address, client }: Side): Endpoint {
    return {
      name: address.name,
      use: (work) => work(client),
      backends: () => this.#ofTry.map(backendPid),
      supervisor: {
        limits: this.#parts.limits,
        signal: this.#over.signal,
        interrupt: (reason) => this.#over.abort(reason),
        progress: { waitFor: (who, what) => this.#noteWait(who, what) },
      },
    };
  }

  /** Every wait between tries reports itself here, so this is where the change gives up, and can say why. */
  #noteWait(who: string, what: string | null): void {
    if (what === null) return void this.#waits.delete(who);
    this.#waits.set(who, what);
    if (performance.now() < this.#giveUpAt) return;
    throw new ReshardError(
      "home-busy",
      `No pause of ${this.#parts.limits.maxPauseMs} ms was long enough to change the home. The last waited for ${[...this.#waits.values()].join(", and for ")}`,
    );
  }
}

const referenceOids = ({ sharding }: Side) => referenceTables(sharding).map(({ oid }) => oid);

function readDefinition({ source: { client, sharding }, slot = "" }: Parts): Promise<string> {
  return readFingerprint(client, { schemas: sharding.schemas, publication: slot, blocks: true });
}

/** Whatever the map says, only a node that has itself on record as the home can give that up. */
async function readHomeEpoch({ client, address, sharding: { keyspace } }: Side): Promise<number> {
  const known = (await readMembership(client, keyspace.name))?.keyspace;
  if (known?.layout.home === address.name) return known.homeEpoch ?? 0;
  const message = `Node ${address.name} does not have itself on record as the home of ${keyspace.name}`;
  throw new ReshardError("ownership-mismatch", message);
}

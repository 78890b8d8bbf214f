import {
  checkAttempt,
  checkReceiver,
  forgetAttempt,
  identifyNode,
  installNode,
  lineageOf,
  moveNames,
  type NodeIdentity,
  raiseAttempt,
  readSlotWalLimit,
} from "@reshard/node";
import {
  BECOME_MOVER,
  backendPid,
  type ConnectOptions,
  connect,
  disconnect,
  isIdle,
  type NodeAddress,
  rows,
  socketOf,
  withClient,
} from "@reshard/postgres";
import { ReshardError } from "@reshard/shardmap";
import type pg from "pg";
import { connectionLost } from "../errors.ts";
import { Origins } from "./origins.ts";
import type { Supervisor } from "./supervisor.ts";
import { type NodeRole, type TrafficCount, watchNode } from "./watch.ts";

const BRIEF_TIMEOUT_MS = 2000;
/** Frees the locks of a worker that has frozen inside a transaction. */
const IDLE_IN_TRANSACTION = "set idle_in_transaction_session_timeout = '60s'";

type SessionOptions = Pick<ConnectOptions, "replication" | "pipeline" | "setup">;

interface LinkOptions extends NodeRole {
  /** A statement that raises if the node must not receive rows, beyond its owning the shards. */
  refuseRowsSql?: string;
}

/** An attempt's sessions on one node. None is handed out before the node has recorded the attempt's number. */
export class NodeLink {
  readonly address: NodeAddress;
  readonly name: string;
  readonly supervisor: Supervisor;
  /** The first statement of a transaction that changes this node. */
  readonly guard: string;
  /** The same for one that changes its copy of the shards. */
  readonly receiverGuard: string;
  /** By backend pid, the traffic of each open session, from which a half-open connection is noticed. */
  readonly traffic = new Map<number, TrafficCount>();
  /** The pids of sessions that wait for a lock under a timeout. The application is allowed to queue behind these. */
  readonly contending = new Set<number>();
  /** The server's max_slot_wal_keep_size in bytes, as last read. */
  slotWalLimit: bigint | null = null;
  /** When, by `performance.now()`, a wait for a lock here is given up with `LockUnavailable`. */
  lockDeadline = Number.POSITIVE_INFINITY;
  readonly #role: NodeRole;
  readonly #attempt: { id: string; attempt: number };
  readonly #idle: pg.Client[] = [];
  readonly #closed = new WeakSet<pg.Client>();
  readonly #origins: Origins;
  #lendable = 0;
  #claimed: Promise<void> | undefined;
  #identity: NodeIdentity | undefined;

  constructor(address: NodeAddress, supervisor: Supervisor, options: LinkOptions) {
    this.address = address;
    this.name = address.name;
    this.supervisor = supervisor;
    this.#role = options;
    this.#attempt = { id: supervisor.id, attempt: supervisor.number };
    this.guard = checkAttempt(this.#attempt);
    this.receiverGuard = [checkReceiver(this.#attempt), options.refuseRowsSql].filter(Boolean).join("; ");
    this.#origins = new Origins(this);
  }

  /** How the names of the operation's sessions and slots start. */
  get prefix(): string {
    return moveNames(this.supervisor.id).prefix;
  }

  /** The server and timeline that every session of this link is on. Known once it is claimed. */
  get lineage(): string {
    return this.#identity ? lineageOf(this.#identity) : "";
  }

  get timeline(): number {
    return this.#identity?.timeline ?? 0;
  }

  /** The most WAL that the move's slot here may hold: maxRetainedWal, or the server's own limit if that is lower. */
  get walBound(): bigint {
    const own = BigInt(this.supervisor.limits.maxRetainedWal);
    return this.slotWalLimit !== null && this.slotWalLimit < own ? this.slotWalLimit : own;
  }

  backends(): number[] {
    return [...this.traffic.keys()];
  }

  applicationName(purpose: string): string {
    return moveNames(this.supervisor.id).session(this.supervisor.number, purpose);
  }

  /** Records the attempt on the node, and ends the sessions of earlier ones. All else does this first by itself. */
  claim(): Promise<void> {
    this.#claimed ??= this.#claim();
    return this.#claimed;
  }

  /** A session that the caller keeps to itself, and ends with `close`. */
  async open(purpose: string, options: SessionOptions = {}): Promise<pg.Client> {
    await this.claim();
    return this.#connect(purpose, options);
  }

  /** Like `open`, for a session that goes on changing the application's tables. See `write`. */
  async openWriter(purpose: string, options: SessionOptions): Promise<pg.Client> {
    const client = await this.open(purpose, options);
    await this.#origins.keep(client);
    return client;
  }

  /** An idle session or a new one, which the caller gives back with `release` or `close`. */
  async borrow(): Promise<pg.Client> {
    await this.claim();
    return this.#idle.pop() ?? this.#connectLendable();
  }

  /** Opens sessions, one at a time, until it has `count` to lend, so that no later step waits for one. */
  async warm(count: number): Promise<void> {
    await this.claim();
    // Those that have worked have their caches filled, so they are lent first.
    while (this.#lendable < count) this.#idle.unshift(await this.#connectLendable());
  }

  release(client: pg.Client): void {
    this.#idle.push(client);
  }

  close(client: pg.Client): void {
    this.#closed.add(client);
    disconnect(client);
  }

  closeIdle(): void {
    for (const client of this.#idle.splice(0)) this.close(client);
  }

  async use<T>(work: (client: pg.Client) => Promise<T>): Promise<T> {
    const client = await this.borrow();
    try {
      const result = await work(client);
      this.release(client);
      return result;
    } catch (error) {
      this.close(client);
      throw error;
    }
  }

  /** Like `use`, for work that changes the application's tables, which change feeds must be able to tell apart. */
  write<T>(work: (client: pg.Client) => Promise<T>): Promise<T> {
    return this.use((client) => this.#origins.during(client, () => work(client)));
  }

  rows<Row>(text: string, values?: unknown[]): Promise<Row[]> {
    return this.use((client) => rows<Row>(client, text, values));
  }

  /** Runs statements as one transaction in one message, so a worker that freezes cannot be holding their locks. */
  async change(statements: string): Promise<void> {
    await this.rows(`${this.guard}; ${statements}`);
  }

  /** Ends this attempt's backends, from a new connection. */
  async endSessions(): Promise<void> {
    if (!this.#claimed) return;
    const sweep = "select reshard.end_earlier_sessions($1, $2)";
    await this.#briefly((client) => client.query(sweep, [this.prefix, this.supervisor.number + 1]));
  }

  /** On a connection of its own, which works after the attempt has ended. */
  #briefly(work: (client: pg.Client) => Promise<unknown>): Promise<unknown> {
    return withClient(this.address, work, { signal: AbortSignal.timeout(BRIEF_TIMEOUT_MS) });
  }

  async #claim(): Promise<void> {
    const { supervisor } = this;
    watchNode(this, this.#role, () => this.#connect("watch"));
    const [client, known] = await Promise.all([this.#connectLendable(), supervisor.nodeOf(this.name)]);
    if (known.identity === this.#identity?.identity && this.timeline < known.timeline) {
      throw new ReshardError(
        "stale-primary",
        `The URL of node ${this.name} leads to timeline ${this.timeline}, and the node has been on timeline ${known.timeline}.`,
      );
    }
    const record = () => supervisor.record(this.name, { attempt: supervisor.id });
    await Promise.all([record(), installNode(client)]);
    await raiseAttempt(client, this.#attempt);
    // Cleanup removes the attempt row. A worker that froze above and woke after that must not act on its own row.
    await record().catch(async (error) => {
      await this.#briefly((own) => forgetAttempt(own, this.#attempt)).catch(() => {});
      throw error;
    });
    this.slotWalLimit = await readSlotWalLimit(client);
    this.release(client);
  }

  async #connectLendable(): Promise<pg.Client> {
    this.#lendable++;
    return (await this.#connect("work")).once("end", () => this.#lendable--);
  }

  async #connect(purpose: string, options: SessionOptions = {}): Promise<pg.Client> {
    const { signal } = this.supervisor;
    const applicationName = this.applicationName(purpose);
    const setup = `${IDLE_IN_TRANSACTION}; ${BECOME_MOVER}; ${options.setup ?? ""}`;
    const client = await connect(this.address, { ...options, applicationName, setup, signal });
    const pid = backendPid(client);
    const socket = socketOf(client);
    this.traffic.set(pid, () => (isIdle(client) ? null : socket.bytesRead + socket.bytesWritten));
    client.once("end", () => {
      this.traffic.delete(pid);
      // The server may have crashed and lost work that this attempt takes for done.
      if (!this.#closed.has(client))
        this.supervisor.interrupt(connectionLost(`Node ${this.name} closed a connection.`));
    });
    this.#recognize(await identifyNode(client));
    return client;
  }

  /** A failover can change the server behind a URL between one connection and the next. */
  #recognize(found: NodeIdentity): void {
    if (found.standby) throw isStandby(this.name);
    this.#identity ??= found;
    if (lineageOf(found) !== this.lineage) throw connectionLost(`Node ${this.name} has failed over.`);
  }
}

export function isStandby(node: string): ReshardError {
  const hint = "Promote it, or point the node at the primary. The move then goes on by itself.";
  return new ReshardError("node-is-standby", `Node ${node} is a standby.`, hint);
}

import type {
  KeyspaceRequest,
  LedgerEntry,
  Move,
  MoveOptions,
  Rehearsal,
  RunOptions,
} from "@reshard/contract";
import type { ApplyOptions, MoveNames, MovingShard, Pending, Place, Transition } from "@reshard/node";
import type { Entry, Migration, NodeAddress, Queryable, Table } from "@reshard/postgres";
import type { Brakes, Endpoint, NodeLink, SourceTables, Stream } from "@reshard/replication";
import type { Finding, ReshardError, RowsLayout, Rule, RuleChange, ShardMap } from "@reshard/shardmap";
import type { Retirement, Subject } from "@reshard/switchover";
import type { Baseline, Figures, TenantFigures } from "@reshard/units";

// What reshard asks of a layout. `layoutOf` gives the answers for one keyspace, from that layout's folder.
// What routers, the API and the planner need to know, without a node, is `traitsOf` in packages/shardmap.

/** One way to lay out a keyspace's shards in PostgreSQL. A part that is null is a feature that the layout lacks. */
export interface Layout {
  /** Taking a keyspace on, changing its tables, and removing it. */
  registration: Registration;
  /** What would make a move fail, found before it starts. */
  checks: MoveChecks;
  /** Which rows a move streams, how its source lets go of them, and how it cleans up. */
  move(attempt: MoveAttempt): StreamLayout;
  /** Tables that belong to no shard: they are written on the keyspace's home and streamed to its other nodes. */
  references: ReferenceTables | null;
  /** Where and in what order the application's SQL migrations run. */
  migrations: Migrations;
  /** Prepares to measure the size and load of the shards that a node owns, on one connection. */
  probe(client: Queryable, node: string, shards: number[]): Promise<Probe>;
  /** Changes of the routing rule. None of them moves a row. */
  rules: RuleChanges;
  /** Claims after a failover, and `doctor`. */
  recovery: Recovery;
}

/** All that a layout may read from the control database. */
export interface Fleet {
  nodes: { address(name: string): Promise<NodeAddress>; addresses(): Promise<NodeAddress[]> };
  keyspaces: { map(name: string): Promise<ShardMap> };
  moves: {
    get(id: string): Promise<Pick<Move, "id" | "from" | "to" | "state" | "attempt">>;
    unfinished(keyspace: string): Promise<Pick<Move, "id" | "from" | "to" | "state" | "attempt">[]>;
  };
}

export interface Registration {
  /** Finds where each shard is, and refuses what cannot be registered. Changes nothing. */
  plan(request: RegistrationRequest): Promise<Adoption>;
  /** The same for a new description of a registered keyspace's tables. */
  planChange: ((wanted: RowsLayout, fleet: Fleet) => Promise<Adoption>) | null;
  /** Refuses if the application has objects on the node that `remove` would break. */
  confirmRemovable(client: Queryable): Promise<void>;
  /** Removes all that reshard keeps about the keyspace from a node. The shards' data stays. */
  remove(client: Queryable): Promise<void>;
}

export interface RegistrationRequest {
  nodes: NodeAddress[];
  /** The operator listed `nodes`. Otherwise they are all that are registered, and some may have nothing of it. */
  nodesAreListed: boolean;
  placement: KeyspaceRequest["placement"];
  /** Picks, from the nodes that could hold a new shard, those of its region. */
  preferredNodes(shard: number, nodes: string[]): string[];
}

/** Its `layout` is the one to publish, with what registration fills in. */
export interface Adoption extends Pick<Rehearsal, "layout" | "blocks" | "warnings"> {
  /** The routing's generation, where the nodes have it on record. */
  generation?: number | undefined;
  placements: ShardMap["shards"];
  /** Changes the nodes. If it fails, it undoes its work. */
  carryOut(): Promise<void>;
}

/** The checks of servers, roles and publications are the same for all layouts, and are in check/. */
export interface MoveChecks {
  /** The schemas that the move will make on the target, if that is known without asking a node. */
  schemasToBuild(shards: MovingShard[]): string[] | null;
  survey(check: CheckContext): Promise<MoveSurvey>;
  /** What a subscriber to the source's tables would see of a move, to complete "… would see". */
  seenBySubscribers: string;
}

export interface CheckedMove
  extends Pick<MoveOptions, "acknowledge" | "publications" | "ignoreStandbys" | "maxBytesPerSecond"> {
  source: NodeAddress;
  target: NodeAddress;
  keyspace: string;
  layout: ShardMap["layout"];
  routing: ShardMap["routing"];
  shards: MovingShard[];
}

export interface CheckContext {
  move: CheckedMove;
  source: Queryable;
  target: Queryable;
  /** The time left for checks that scan rows. The move repeats those later, without a limit. */
  scanMs: number;
}

export interface MoveSurvey {
  schemas: string[];
  /** The tables whose rows are copied. */
  tables: Table[];
  /** About what share of their rows is copied. */
  share: number;
  findings: Finding[];
  warnings: Finding[];
  /**
   * Calls `build` in a transaction on the target that is rolled back, with the statements that must precede the
   * tables' definitions. Null if the target has the tables already.
   */
  rehearse: ((build: (setupSql: string) => Promise<Finding[]>) => Promise<Finding[]>) | null;
}

/** Copy, catch-up, verify and cutover are the same for all layouts, and are in packages/replication and switchover. */
export interface StreamLayout {
  /** Records the stream on both nodes, so that the source's writers take the gate and the target can receive. */
  register(stream: LayoutStream): Promise<void>;
  /** Reads the source's tables, says which of their rows travel, and refuses what cannot. */
  readTables(stream: LayoutStream): Promise<MovingTables>;
  /** How to undo the ledger entries that only this layout makes, or that mean something of their own in it. */
  undo: Partial<Record<LedgerEntry["kind"], (node: NodeLink, entry: LedgerEntry) => Promise<void>>>;
}

export interface MovingTables extends SourceTables {
  /** Does all that the cutover needs and that needs no pause, and says how the source lets go of the shards. */
  readyCutover(): Promise<Retirement>;
}

/** What a layout needs of one worker's turn at a move. */
export interface MoveAttempt {
  readonly move: Move;
  /** The node that the application is using. */
  readonly owner: NodeLink;
  readonly brakes: Brakes;
  readonly control: Pick<Fleet, "nodes">;
  /** Writes to the ledger what is about to be made on a node. */
  record(node: string, names: Partial<Record<LedgerEntry["kind"], string>>): Promise<void>;
  readonly lease: {
    ledger: { remove(entry: LedgerEntry): Promise<void> };
    event(kind: string, message: string): Promise<void>;
  };
}

export interface LayoutStream extends Stream {
  /** `retained` streams back to the old copy after a cutover. `rollback` does so on the way to another cutover. */
  readonly kind: "forward" | "retained" | "rollback";
  readonly names: MoveNames;
  /** With the epochs that they have on the source. */
  readonly shards: MovingShard[];
}

export interface ReferenceTables {
  /** The stream to one node. It runs like a move that never cuts over. */
  stream(attempt: MoveAttempt): StreamLayout;
  /** For that stream's transactions on `node`: fails once the node has become the home. */
  refuseAtHomeSql(node: string): string;
  /** Whether the node and this layout agree on whether it is the home. */
  checkHome(client: Queryable, node: string): Promise<Finding[]>;
  /** Checks both nodes' tables, and gives `run` the change of home as the subject of a switchover. */
  changeHome<T>(change: HomeChange, run: (subject: HomeSubject) => Promise<T>): Promise<T>;
  /** Makes a node act on the home that this layout names. It fails on one that knows a later `homeEpoch`. */
  adoptHome(client: Queryable, node: string, homeEpoch: number | undefined): Promise<void>;
  /** Removes from the new home what it could not while writers were paused. */
  tidyHome(client: Queryable, node: string): Promise<void>;
}

export interface HomeChange {
  source: NodeAddress;
  target: NodeAddress;
  /** The slot and publication of the stream to the target. Undefined if there are no reference tables. */
  slot: string | undefined;
  limits: Endpoint["supervisor"]["limits"];
  /** Describes the hold that forbids a pause now, if there is one. */
  findHold(): Promise<string | undefined>;
  /** Has the target's reference tables copied again. */
  recopy(): Promise<void>;
}

export interface HomeSubject extends Subject {
  /** How long the source held its writers in the last try that came to the commit. */
  readonly blockedMs: number;
  /** Closes the sessions of the last try. */
  closeTry(): void;
}

/** A place is what has one record of migrations, such as a schema or a node. packages/node runs the files on it. */
export interface Migrations {
  /** What a place is, to complete "… is not". */
  placeNoun: string;
  /** Where migrations run, and which of them each place has on record. */
  findPlaces(map: ShardMap, fleet: Fleet): Promise<MigratedPlace[]>;
  /** Gives each place what it lacks, in the order that the layout needs. */
  apply(places: Pending<MigratedPlace>[], migrations: Migration[], run: MigrationRun): Promise<void>;
  /** Where the first migrations of a new keyspace run. Refuses if something else is there. */
  planCreation(creation: Creation): Promise<(Place & { record: Entry[] })[]>;
}

export interface MigratedPlace {
  name: string;
  node: NodeAddress;
  schemas: string[];
  record: Entry[];
  /** A move keeps another node's rows in the same tables. */
  holdsCopies: boolean;
}

/** Its `layout` is the one that the tables have after the last migration. */
export interface MigrationRun extends ApplyOptions, Pick<RunOptions, "canary" | "concurrency" | "layout"> {
  fleet: Fleet;
  /** Carries out `Registration.planChange`, and publishes the result. */
  changeLayout(wanted: RowsLayout): Promise<void>;
  /** Waits until the node has all that has been written to the reference tables by now. */
  awaitReferences(node: string): Promise<void>;
}

export interface Creation {
  /** The home is the first. */
  nodes: NodeAddress[];
  /** The node of each shard. */
  owners: string[];
  migrations: Migration[];
  /** Whether a place's record is what an interrupted try at this creation would have left. */
  isOwnRecord(record: Entry[] | undefined): boolean;
}

export interface Probe {
  baseline(): Promise<Baseline>;
  read(since: Baseline): Promise<Reading>;
}

export interface Reading {
  /** A shard is `rated` if its counters could be compared with the baseline's. */
  shards: (Figures & { id: number; rated: boolean })[];
  tenants: TenantFigures[];
  seconds: number;
  /** For the next reading. */
  baseline: Baseline;
}

export interface RuleChanges {
  /** Refuses the change, or does what the nodes need before it is recorded. It can be repeated. */
  prepare(map: ShardMap, change: RuleChange, fleet: Fleet): Promise<void>;
  /** Null if only routers apply the rule, so that publishing the map is all that is left. */
  onNodes: RuleOnNodes | null;
}

export interface RuleOnNodes {
  /** Gives the nodes a recorded change, calls `publishMap`, and ends the old rule. It can be repeated. */
  rollOut(
    map: ShardMap,
    change: RuleChange,
    fleet: Fleet,
    publishMap: () => Promise<unknown>,
  ): Promise<RollOut>;
  /** Gives a node a change that it has missed. */
  repeat(client: Queryable, node: string, transition: Transition): Promise<void>;
  /** The bound that splits a range shard's rows most evenly. There is none with fewer than two keys. */
  findMedian(client: Queryable, rule: Rule<"range">, shard: number): Promise<string | undefined>;
}

/** A key may get its first row while a change removes it. Then the change is partly taken back, and refused. */
export interface RollOut {
  restoring: RuleChange[];
  refusal: ReshardError | null;
}

export interface Recovery {
  /** In a claim's transaction: refuses unless the node has the shards' data, and makes that data writable. */
  claim(client: Queryable, claim: Claim): Promise<void>;
  /** Scans for rows of other nodes' shards that were written where the fence was missing. */
  findUnfencedRows(client: Queryable, node: string): Promise<Finding[]>;
}

export interface Claim {
  node: string;
  shards: MovingShard[];
  /** The moves whose old copies on the node hold some of the shards. */
  moves: string[];
  /** The transaction will be rolled back, so what a rollback cannot undo must be left out. */
  isRehearsal: boolean;
}

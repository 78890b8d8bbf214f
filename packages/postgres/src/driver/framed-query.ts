import pg from "pg";

/** A statement that runs before or after a query, and whose rows nobody reads. Without `text`, it is already prepared as `name`. */
export interface FramingStatement {
  text?: string;
  name?: string;
  values?: (string | null)[];
}

/** The part of pg.Query that its client calls, which pg's type declarations leave out. */
interface QueryProtocol extends pg.Submittable {
  name?: string;
  queryMode?: "extended";
  hasBeenParsed(connection: pg.Connection): boolean;
  prepare(connection: pg.Connection): void;
  handleRowDescription(message: unknown): void;
  _getRows(connection: pg.Connection): void;
  handleDataRow(message: unknown): void;
  handleCommandComplete(message: unknown, connection: pg.Connection): void;
  handleError(error: Error, connection: pg.Connection): void;
  handleReadyForQuery(connection: pg.Connection): void;
}
type Done = (error: Error | null, result: pg.QueryResult) => void;
const Query = pg.Query as unknown as new (
  config: object | string,
  values: unknown[] | undefined,
  done: Done,
) => QueryProtocol;

function send(connection: pg.Connection, { text, name = "", values }: FramingStatement): void {
  if (text !== undefined) connection.parse({ name, text, types: [] }, true);
  connection.bind({ statement: name, values }, true);
  connection.execute(null, true);
}

/** A query with statements before and after it. They share one Sync, and so one round trip and one transaction. */
export class FramedQuery extends Query {
  /** Whether the statement is on its way, and the server has not yet finished with it. */
  inFlight = false;
  readonly result: Promise<pg.QueryResult>;
  readonly #before: FramingStatement[];
  readonly #after: FramingStatement[];
  #completed = 0;
  #failed = false;
  /** The name under which this query prepares its statement, whose parameters the server is then asked to describe. */
  #preparing: string | undefined;

  constructor(
    { text, values, rowMode, types, name }: pg.QueryConfig & { rowMode?: "array" },
    before: FramingStatement[],
    after: FramingStatement[] = [],
  ) {
    let done: Done;
    const promise = new Promise<pg.QueryResult>((resolve, reject) => {
      done = (error, result) => (error ? reject(error) : resolve(result));
    });
    // pg copies a config by its property descriptors, which costs more than all of the routing.
    const config = rowMode || types ? { text, rowMode, types } : text;
    super(config, values, (error, result) => done(error, result));
    this.name = name;
    this.queryMode = "extended";
    this.result = promise;
    this.#before = before;
    this.#after = after;
  }

  /** Whether the statements before the query have all succeeded. */
  get reached(): boolean {
    return this.#completed >= this.#before.length;
  }

  override prepare(connection: pg.Connection): void {
    for (const step of this.#before) send(connection, step);
    if (!this.hasBeenParsed(connection)) this.#preparing = this.name;
    super.prepare(connection);
    // A value that pg cannot serialize fails inside prepare, before the statement is executed.
    this.inFlight = !this.#failed;
  }

  override _getRows(connection: pg.Connection): void {
    connection.execute(null, true);
    if (this.#preparing) connection.describe({ type: "S", name: this.#preparing }, true);
    for (const step of this.#after) send(connection, step);
    connection.sync();
  }

  override handleRowDescription(message: unknown): void {
    if (this.#completed === this.#before.length) super.handleRowDescription(message);
  }

  override handleDataRow(message: unknown): void {
    if (this.#completed === this.#before.length) super.handleDataRow(message);
  }

  override handleCommandComplete(message: unknown, connection: pg.Connection): void {
    if (this.#completed++ === this.#before.length) super.handleCommandComplete(message, connection);
  }

  override handleError(error: Error, connection: pg.Connection): void {
    this.#failed = true;
    super.handleError(error, connection);
  }

  override handleReadyForQuery(connection: pg.Connection): void {
    this.inFlight = false;
    super.handleReadyForQuery(connection);
  }
}

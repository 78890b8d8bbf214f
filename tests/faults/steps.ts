import type { Bank, FaultyProxy } from "@reshard/testkit";

type Pattern = string | RegExp;

/** A point in a worker's conversation with a server. The proxy holds the conversation there while a fault is injected. */
export interface Point {
  pattern: Pattern;
  /** Only on a connection that sent this earlier. */
  following?: Pattern;
  /** `before`: sent, but the server has yet to see it. `replied`: run, but the worker has yet to hear. */
  when: "before" | "replied";
  dropReply?: boolean;
}

export interface Step extends Point {
  name: string;
  /** In a rollback, the cutover's source is the node that the move went to. */
  on: "source" | "target" | "control";
  /** Only after any connection has sent this. */
  once?: Pattern;
  /** The worker has sent the COMMIT, so the source commits whatever becomes of the worker. */
  committed?: boolean;
  /** The reply that is held is that of a commit. */
  commits?: boolean;
  /** The only layout whose cutover has this step. */
  layout?: Bank["layout"];
}

export const COMMIT = /(?<!\w)commit\0/;
export const GATE = "pg_advisory_xact_lock(reshard.gate_class()";
const GIVE = "select reshard.change_owner(";
/** Its rehearsal starts with BEGIN. */
export const OPEN_SHARDS = /(?<!begin; )select reshard\.open_shards\(/;
const PUBLISH = 'insert into "reshard_control"."map_versions"';

const BEFORE_COMMIT: Step[] = [
  {
    name: "doubt recorded",
    commits: true,
    on: "control",
    following: '"in_doubt" = ',
    pattern: COMMIT,
    when: "replied",
  },
  {
    name: "CREATE withheld",
    layout: "schemas",
    commits: true,
    on: "source",
    pattern: "revoke create on schema",
    when: "replied",
  },
  { name: "transaction begun", on: "source", pattern: "now()::text as started", when: "replied" },
  {
    name: "catalog rows held",
    layout: "schemas",
    on: "source",
    pattern: "select reshard.hold_catalog_rows(",
    when: "replied",
  },
  { name: "timekeeper counting", on: "source", pattern: "select reshard.bound_pause(", when: "replied" },
  { name: "gate taken", on: "source", pattern: GATE, when: "replied" },
  {
    name: "sequences held",
    layout: "schemas",
    on: "source",
    pattern: "select reshard.hold_sequences(",
    when: "replied",
  },
  {
    name: "marker emitted",
    commits: true,
    on: "source",
    once: GATE,
    pattern: "pg_logical_emit_message",
    when: "replied",
  },
  {
    name: "last check for DDL",
    on: "source",
    following: GATE,
    pattern: "select from pg_locks",
    when: "replied",
  },
];

const PAST_COMMIT: Step[] = [
  { name: "COMMIT in flight", on: "source", pattern: GIVE, when: "before" },
  { name: "committed", commits: true, on: "source", pattern: GIVE, when: "replied" },
  { name: "COMMIT's reply lost", on: "source", pattern: GIVE, when: "replied", dropReply: true },
  { name: "open_shards in flight", on: "target", pattern: OPEN_SHARDS, when: "before" },
  { name: "shards opened", commits: true, on: "target", pattern: OPEN_SHARDS, when: "replied" },
  { name: "map half written", on: "control", pattern: PUBLISH, when: "replied" },
  {
    name: "map published",
    commits: true,
    on: "control",
    following: PUBLISH,
    pattern: COMMIT,
    when: "replied",
  },
];

/** Every step of the cutover, in order. */
export const STEPS: Step[] = [...BEFORE_COMMIT, ...PAST_COMMIT.map((step) => ({ ...step, committed: true }))];

export const stepNamed = (name: string) => STEPS.find((step) => step.name === name) as Step;

export const stepsOf = (layout: Bank["layout"] = "schemas") =>
  STEPS.filter((step) => (step.layout ?? layout) === layout);

/** Resolves once `inject` has run. */
export function aimAt(
  proxy: FaultyProxy,
  point: Point & Pick<Step, "once">,
  inject: () => unknown,
): Promise<void> {
  const { pattern, following, when, dropReply, once } = point;
  const arm = () => proxy.on(pattern, { following, dropReply, [when]: inject });
  return once ? new Promise((resolve) => proxy.on(once, { before: () => resolve(arm()) })) : arm();
}

/** A statement that changes a node, carries rows, or makes or reads a slot. */
export const WORK =
  /(?<!\w)commit\0|reshard\.check_(attempt|receiver)\(|copy .*std(in|out)|_replication[_ ]/i;

/** Calls `each` for every piece of work that passes the proxy, until it is disarmed. */
export function countWork(proxy: FaultyProxy, each: () => void): void {
  const before = () => {
    countWork(proxy, each);
    each();
  };
  void proxy.on(WORK, { before });
}

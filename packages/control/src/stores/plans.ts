import type { Orders, Page, PlanState, Progress } from "@reshard/contract";
import { and, desc, eq, isNotNull, isNull, sql } from "drizzle-orm";
import { found, now, only, Store, withId } from "../database.ts";
import { type LeanRow, leanColumns } from "../moves/rows.ts";
import { moves } from "../schema/moves.ts";
import { plans, reservations } from "../schema/plans.ts";

export type Plan = typeof plans.$inferSelect;
export type NewPlan = Pick<
  Plan,
  "id" | "keyspace" | "goal" | "origin" | "blueprint" | "options" | "findings" | "warnings"
>;
export type PlanChanges = Partial<
  Pick<Plan, "state" | "orders" | "change" | "fault" | "error" | "waitingFor" | "findings" | "options">
> & { finished?: boolean };

export type PlanMove = LeanRow & { progress: Omit<Progress, "tables"> | null };

export interface PlanFilter extends Page {
  keyspace?: string | undefined;
  state?: PlanState | undefined;
  origin?: Plan["origin"] | undefined;
}

const underWay = and(isNotNull(plans.startedAt), isNull(plans.finishedAt));
const progress = sql<PlanMove["progress"]>`${moves.progress}::jsonb - 'tables'`;
const nextRevision = sql`${plans.revision} + 1`;

export class Plans extends Store {
  readonly reservations = new Reservations(this.db);

  async find(id: string): Promise<Plan | undefined> {
    return (await this.db.sql.select().from(plans).where(withId(plans, id)))[0];
  }

  async get(id: string): Promise<Plan> {
    return found(
      await this.db.sql.select().from(plans).where(withId(plans, id)),
      "unknown-plan",
      `There is no plan ${id}`,
    );
  }

  /** Newest first. */
  list({ keyspace, state, origin, limit, offset }: PlanFilter): Promise<Plan[]> {
    const ofKeyspace = keyspace ? eq(plans.keyspace, keyspace) : undefined;
    return this.db.sql
      .select()
      .from(plans)
      .where(and(ofKeyspace, state && eq(plans.state, state), origin && eq(plans.origin, origin)))
      .orderBy(desc(plans.createdAt), plans.id)
      .limit(limit)
      .offset(offset);
  }

  /** Those that have started and not ended. */
  underWay(keyspace: string): Promise<Plan[]> {
    return this.db.sql
      .select()
      .from(plans)
      .where(and(underWay, eq(plans.keyspace, keyspace)));
  }

  /** The moves of these plans that have started, by id. */
  async movesOf(...wanted: Plan[]): Promise<Map<string, PlanMove>> {
    const ids = wanted.flatMap(({ blueprint, startedAt }) =>
      (startedAt ? blueprint.moves : []).map(({ id }) => id),
    );
    const rows = await this.db.sql
      .select({ ...leanColumns, progress })
      .from(moves)
      .where(sql`${moves.id} = any(${sql.param(ids)}::uuid[])`);
    return new Map(rows.map((move) => [move.id, move]));
  }

  async create(plan: NewPlan): Promise<Plan> {
    return only(await this.db.sql.insert(plans).values(plan).returning());
  }

  /** Call it inside `Control.exclusively`. */
  start({ id, keyspace, blueprint: { reserve } }: Plan, orders: Orders): Promise<Plan> {
    return this.db.transaction(async (tx) => {
      if (reserve) await tx.insert(reservations).values({ ...reserve, plan: id, keyspace });
      const started = { state: "running" as const, orders, findings: [], startedAt: now, changedAt: now };
      const set = { ...started, revision: nextRevision };
      return only(await tx.update(plans).set(set).where(eq(plans.id, id)).returning());
    });
  }

  /** Writes what `decide` makes of the plan as it is then. Another process may write in between, so it may be asked again. */
  async amend(
    id: string,
    decide: (plan: Plan) => Promise<PlanChanges | null> | PlanChanges | null,
  ): Promise<Plan> {
    for (;;) {
      const plan = await this.get(id);
      const changes = await decide(plan);
      const amended = changes ? await this.update(plan, changes) : plan;
      if (amended) return amended;
    }
  }

  /** Undefined, and nothing changes, if the plan has been written since `plan` was read. */
  async update(plan: Plan, { finished, ...changes }: PlanChanges): Promise<Plan | undefined> {
    const moved = finished || (changes.state && changes.state !== plan.state);
    const times = { ...(moved && { changedAt: now }), ...(finished && { finishedAt: now }) };
    const [row] = await this.db.sql
      .update(plans)
      .set({ ...changes, ...times, revision: nextRevision })
      .where(and(eq(plans.id, plan.id), eq(plans.revision, plan.revision)))
      .returning();
    return row;
  }

  /** The ids of all that have started and not ended. */
  async pending(): Promise<string[]> {
    return (await this.db.sql.select({ id: plans.id }).from(plans).where(underWay)).map(({ id }) => id);
  }
}

/** Cancels a plan that has not started. It takes the lock that a start takes, which could otherwise start an ended plan. */
export function withdrawPlan(
  control: { plans: Plans; exclusively<T>(use: () => Promise<T>): Promise<T> },
  id: string,
): Promise<Plan> {
  return control.exclusively(() =>
    control.plans.amend(id, ({ state }) =>
      state === "proposed" ? { state: "cancelled", finished: true } : null,
    ),
  );
}

export type Reservation = typeof reservations.$inferSelect;

export class Reservations extends Store {
  list({ limit = -1, offset = 0 } = {}): Promise<Reservation[]> {
    return this.db.sql
      .select()
      .from(reservations)
      .orderBy(reservations.node, reservations.createdAt)
      .limit(limit)
      .offset(offset);
  }

  /** All of a node's, or only the one that `plan` made. */
  release(node: string, plan?: string): Promise<Reservation[]> {
    return this.db.sql
      .delete(reservations)
      .where(and(eq(reservations.node, node), plan ? eq(reservations.plan, plan) : undefined))
      .returning();
  }
}

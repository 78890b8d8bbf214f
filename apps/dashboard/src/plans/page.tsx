import type { PlanSummary, PlanView } from "@reshard/contract";
import { duration, size } from "@reshard/units";
import { usePlan, usePlans } from "../api.ts";
import { Actions } from "../parts/actions.tsx";
import { Figure, State } from "../parts/basics.tsx";
import { Listing } from "../parts/listing.tsx";
import { Findings, Loaded, Problem, Waiting } from "../parts/notices.tsx";
import { Plots } from "../parts/plots.tsx";
import type { Column } from "../parts/table.tsx";
import { pauseText, timeText } from "../parts/text.ts";
import { planQuestions } from "../questions.ts";
import { BeforeAndAfter } from "./forecast.tsx";
import { PlanMoves } from "./moves.tsx";

const WAITS: Partial<Record<PlanView["state"], string>> = {
  proposed: "an operator to start it. Nothing has moved",
  paused: "an operator to resume it",
  ready: "an operator to ask for cutover",
  switched: "cleanup. Until then the old copies stay",
};

function Notices({ plan }: { plan: PlanView }) {
  const { error, findings, warnings, change, reserve, home, window } = plan;
  const wait = plan.waitingFor ?? WAITS[plan.state];
  const effects = [
    change && `Changes the routing rule ${change.when} the moves: ${change.summary}.`,
    reserve && `${reserve.node} becomes ${reserve.kind}${reserve.key === null ? "" : ` to ${reserve.key}`}.`,
    home && `${home} becomes the keyspace's home.`,
    window && `Moves start only from ${window.from} to ${window.to}, ${window.timeZone}.`,
  ].filter(Boolean);
  return (
    <>
      {error && <Problem error={error} />}
      {wait && (
        <Waiting>
          <strong>Waiting for</strong> {wait}.
        </Waiting>
      )}
      {findings.length > 0 && (
        <div class="notice bad">
          <strong>What keeps it from starting</strong>
          <Findings findings={findings} />
        </div>
      )}
      {warnings.length > 0 && (
        <div class="notice warn">
          <strong>Warnings</strong>
          <Findings findings={warnings} />
        </div>
      )}
      {effects.length > 0 && <p class="notice">{effects.join(" ")}</p>}
    </>
  );
}

function Figures({ plan: { progress, estimate, moves, skew, by, options } }: { plan: PlanView }) {
  const pauses = moves.flatMap(({ pauseMs }) => pauseMs ?? []);
  return (
    <dl class="card figures">
      <Figure
        label="Switched"
        value={`${progress.switched} of ${progress.moves}`}
        note={`${progress.started} started, ${progress.finished} ended`}
      />
      <Figure label="Copied" value={size(progress.bytes)} note={`of about ${size(estimate.bytes)}`} />
      <Figure
        label="Time left"
        value={progress.secondsLeft ? duration(progress.secondsLeft) : "–"}
        note={`first estimate ${duration(estimate.seconds)}`}
      />
      <Figure
        label={`Skew by ${by}`}
        value={`${skew.before.toFixed(2)} → ${skew.after.toFixed(2)}`}
        note="1.00 is even"
      />
      <Figure
        label="Longest write pause"
        value={pauseText(pauses.length > 0 ? Math.max(...pauses) : null)}
        note={`budget ${options.maxPauseMs} ms`}
      />
    </dl>
  );
}

export function PlanPage({ id }: { id: string }) {
  const query = usePlan(id);
  return (
    <Loaded query={query}>
      {(plan) => (
        <>
          <header class="heading">
            <div>
              <h1>
                {planTitle(plan)} <State state={plan.state} />
                {plan.aim !== "finish" && !plan.finishedAt && <span class="badge">toward {plan.aim}</span>}
              </h1>
              <p class="quiet">
                <a href={`#/keyspaces/${plan.keyspace}`}>{plan.keyspace}</a> · made by the {plan.origin} at{" "}
                {timeText(plan.createdAt)}
                {plan.startedAt && ` · started ${timeText(plan.startedAt)}`}
                {plan.finishedAt && ` · ended ${timeText(plan.finishedAt)}`} · <code>{plan.id}</code>
              </p>
            </div>
            <Actions
              noun="plans"
              id={id}
              verbs={plan.actions}
              questions={planQuestions(plan)}
              stale={query.isError}
            />
          </header>
          <Notices plan={plan} />
          <Figures plan={plan} />
          <BeforeAndAfter plan={plan} />
          {plan.startedAt && <Plots noun="plans" id={id} />}
          <PlanMoves plan={plan} />
        </>
      )}
    </Loaded>
  );
}

const GOALS: Record<PlanSummary["goal"], string> = {
  rebalance: "Rebalance",
  drain: "Drain a node of",
  isolate: "Isolate a tenant of",
  split: "Split shards of",
  merge: "Merge shards of",
  moves: "Move shards of",
};

const planTitle = ({ goal, keyspace }: PlanSummary): string => `${GOALS[goal]} ${keyspace}`;

const COLUMNS: Column<PlanSummary>[] = [
  { head: "Plan", cell: (plan) => <a href={`#/plans/${plan.id}`}>{planTitle(plan)}</a> },
  { head: "State", cell: ({ state }) => <State state={state} /> },
  { head: "Made by", cell: ({ origin }) => origin },
  { head: "Switched", class: "number", cell: ({ progress }) => `${progress.switched} of ${progress.moves}` },
  { head: "Size", class: "number", cell: ({ estimate }) => size(estimate.bytes) },
  { head: "Made", class: "number", cell: ({ createdAt }) => timeText(createdAt) },
];

export const PlanList = () => (
  <Listing title="Plans" useRows={usePlans} columns={COLUMNS}>
    No plans. Make one with <code>reshard plan rebalance</code>, and review it here.
  </Listing>
);

import type { PlanView } from "@reshard/contract";
import { size } from "@reshard/units";
import { useState } from "preact/hooks";
import { useMove } from "../api.ts";
import { MoveDetails } from "../moves/details.tsx";
import { Bar, Card, Empty, State } from "../parts/basics.tsx";
import { Loaded } from "../parts/notices.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { pauseText, shardsText } from "../parts/text.ts";

type PlanMove = PlanView["moves"][number];

const URGENT: PlanMove["state"][] = ["failed", "ready", "paused", "running", "queued", "planned"];
const urgency = ({ state }: PlanMove) => (URGENT.includes(state) ? URGENT.indexOf(state) : URGENT.length);

function Shown({ move: { id, shards, from, to } }: { move: PlanMove }) {
  return (
    <>
      <h2 class="part">
        <a href={`#/moves/${id}`}>
          Move {shardsText(shards)}: {from} → {to}
        </a>
      </h2>
      <Loaded query={useMove(id)} part>
        {(move) => <MoveDetails move={move} />}
      </Loaded>
    </>
  );
}

/** The moves that need attention first, and all about one of them. */
export function PlanMoves({ plan }: { plan: PlanView }) {
  const [chosen, choose] = useState<string | null>(null);
  const moves = plan.moves.toSorted((a, b) => urgency(a) - urgency(b));
  const started = moves.filter(({ state }) => state !== "planned");
  const shown = started.find(({ id }) => id === chosen) ?? started[0];
  const columns: Column<PlanMove>[] = [
    {
      head: "Move",
      cell: ({ id, shards, state }) =>
        state === "planned" ? (
          shardsText(shards)
        ) : (
          <button type="button" class="link" aria-pressed={id === shown?.id} onClick={() => choose(id)}>
            {shardsText(shards)}
          </button>
        ),
    },
    { head: "Nodes", cell: ({ from, to }) => `${from} → ${to}` },
    { head: "Size", class: "number", cell: ({ estimate }) => size(estimate.bytes) },
    { head: "State", cell: ({ state }) => <State state={state} /> },
    { head: "Phase", class: "tight", cell: ({ phase }) => phase ?? "–" },
    { head: "Copied", cell: ({ copied, shards }) => <Bar share={copied} label={shardsText(shards)} /> },
    { head: "Write pause", class: "number", cell: ({ pauseMs }) => pauseText(pauseMs) },
    { head: "Waiting for", cell: ({ error, waitingFor }) => error?.message ?? waitingFor ?? "–" },
  ];
  return (
    <>
      <Card title="Moves" aside={started.length > 1 && "Choose one to see it below"}>
        {moves.length > 0 ? (
          <Table rows={moves} columns={columns} keyOf={({ id }) => id} />
        ) : (
          <Empty>No shard has to move.</Empty>
        )}
      </Card>
      {shown && <Shown key={shown.id} move={shown} />}
    </>
  );
}

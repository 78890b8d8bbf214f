import type { MoveOutline } from "@reshard/contract";
import { useMove, useMoves } from "../api.ts";
import { Actions } from "../parts/actions.tsx";
import { State } from "../parts/basics.tsx";
import { Listing } from "../parts/listing.tsx";
import { Loaded } from "../parts/notices.tsx";
import { Plots } from "../parts/plots.tsx";
import type { Column } from "../parts/table.tsx";
import { pauseText, shardsText, timeText } from "../parts/text.ts";
import { moveQuestions } from "../questions.ts";
import { MoveDetails } from "./details.tsx";

export function MovePage({ id }: { id: string }) {
  const query = useMove(id);
  return (
    <Loaded query={query}>
      {(move) => (
        <>
          <header class="heading">
            <div>
              <h1>
                Move {shardsText(move.shards)}: {move.from} → {move.to} <State state={move.state} />
                {move.goal !== "move" && !move.finishedAt && <span class="badge">toward {move.goal}</span>}
              </h1>
              <p class="quiet">
                <a href={`#/keyspaces/${move.keyspace}`}>{move.keyspace}</a> · started{" "}
                {timeText(move.createdAt)}
                {move.finishedAt && ` · ended ${timeText(move.finishedAt)}`} · <code>{move.id}</code>
              </p>
            </div>
            <Actions
              noun="moves"
              id={id}
              verbs={move.actions}
              questions={moveQuestions(move)}
              stale={query.isError}
            />
          </header>
          <MoveDetails move={move}>
            <Plots noun="moves" id={id} />
          </MoveDetails>
        </>
      )}
    </Loaded>
  );
}

export const MOVE_COLUMNS: Column<MoveOutline>[] = [
  {
    head: "Move",
    cell: ({ id, keyspace, shards }) => (
      <a href={`#/moves/${id}`}>
        {keyspace}, {shardsText(shards)}
      </a>
    ),
  },
  { head: "Nodes", cell: ({ from, to }) => `${from} → ${to}` },
  { head: "State", cell: ({ state }) => <State state={state} /> },
  { head: "Phase", cell: ({ phase, finishedAt }) => (finishedAt ? "–" : phase) },
  { head: "Error", cell: ({ error }) => (error ? <code>{error.code}</code> : "–") },
  { head: "Write pause", class: "number", cell: ({ pauseMs }) => pauseText(pauseMs) },
  { head: "Started", class: "number", cell: ({ createdAt }) => timeText(createdAt) },
];

export const MoveList = () => (
  <Listing<MoveOutline> title="Moves" useRows={useMoves} columns={MOVE_COLUMNS}>
    No moves. Start one with <code>reshard move start</code>.
  </Listing>
);

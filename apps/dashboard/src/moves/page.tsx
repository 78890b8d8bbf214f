import { useMove } from "../api.ts";
import { Actions } from "../parts/actions.tsx";
import { State } from "../parts/basics.tsx";
import { Loaded } from "../parts/notices.tsx";
import { Plots } from "../parts/plots.tsx";
import { shardsText, timeText } from "../parts/text.ts";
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

import type { MoveOutline } from "@reshard/contract";
import { useMoves } from "../api.ts";
import { State } from "../parts/basics.tsx";
import { Listing } from "../parts/listing.tsx";
import type { Column } from "../parts/table.tsx";
import { pauseText, shardsText, timeText } from "../parts/text.ts";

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

import type { MoveEvent, MoveView, Progress, Verification } from "@reshard/contract";
import { copiedShare, count, duration, size } from "@reshard/units";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { useEvents } from "../api.ts";
import { Bar, Card, Empty } from "../parts/basics.tsx";
import { Loaded } from "../parts/notices.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { rateText, timeText } from "../parts/text.ts";
import { Figures, Notices } from "./status.tsx";
import { Timeline } from "./timeline.tsx";

type TableProgress = Progress["tables"][number];

const TABLES: Column<TableProgress>[] = [
  { head: "Table", class: "wide", cell: ({ table }) => table },
  { head: "Rows", class: "number", cell: ({ rows }) => count(rows) },
  { head: "Size", class: "number", cell: ({ bytes }) => size(bytes) },
  { head: "Copied", cell: (row) => <Bar share={copiedShare(row)} label={row.table} /> },
];

const EVENTS: Column<MoveEvent>[] = [
  { head: "Time", class: "tight", cell: ({ at }) => timeText(at) },
  { head: "Kind", class: "tight", cell: ({ kind }) => kind },
  { head: "Message", class: "wide", cell: ({ message }) => message },
];

const MISMATCHES: Column<Verification["mismatches"][number]>[] = [
  { head: "Table", cell: ({ table }) => table },
  { head: "Rows", class: "number", cell: ({ rows }) => count(rows) },
  { head: "Keys", class: "wide", cell: ({ keys }) => keys.join(" ") },
];

function Tables({ tables }: { tables: TableProgress[] }) {
  const [text, setText] = useState("");
  const rank = ({ done, bytes }: TableProgress) => (done ? 2 : bytes === "0" ? 1 : 0);
  const rows = tables
    .filter(({ table }) => table.toLowerCase().includes(text.toLowerCase()))
    .sort((a, b) => rank(a) - rank(b));
  const aside = tables.length > 0 && (
    <>
      {count(tables.filter(({ done }) => done).length)} of {count(tables.length)} copied
      {tables.length > 10 && (
        <input
          type="search"
          aria-label="Find a table"
          placeholder="Find a table"
          onInput={(event) => setText(event.currentTarget.value)}
        />
      )}
    </>
  );
  return (
    <Card title="Tables" aside={aside}>
      {rows.length > 0 ? (
        <Table rows={rows} columns={TABLES} />
      ) : (
        <Empty>{text ? "No table has that in its name." : "The copy has listed no tables."}</Empty>
      )}
    </Card>
  );
}

function settingsOf({ options, attempt, handover, rollbackHandover }: MoveView): [string, string][] {
  const { maxBytesPerSecond, maxReplicaLagMs, minFreeSpace, retainMs } = options;
  const handovers = Object.entries({ Handover: handover, "Handover back": rollbackHandover });
  return [
    ["Cutover", options.cutover],
    ["Old copy kept", retainMs === null ? "until cleanup" : duration(retainMs / 1000)],
    ["Connections", String(options.connections)],
    ["Rate limit", maxBytesPerSecond ? rateText(Number(maxBytesPerSecond)) : "off"],
    ["Replica lag limit", maxReplicaLagMs ? duration(maxReplicaLagMs / 1000) : "off"],
    ["Retained WAL limit", size(options.maxRetainedWal)],
    ["Least free space", minFreeSpace ? size(minFreeSpace) : "off"],
    ["Attempt", String(attempt)],
    ...handovers.flatMap(([name, at]): [string, string][] =>
      at ? [[name, `${at.from.node} at ${at.from.lsn} → ${at.to.node} at ${at.to.lsn}`]] : [],
    ),
  ];
}

/** All about a move below its heading. The children are its plots. */
export function MoveDetails({ move, children }: { move: MoveView; children?: ComponentChildren }) {
  const events = useEvents(move.id);
  const { mismatches = [], ok } = move.verification ?? {};
  return (
    <>
      <Notices move={move} />
      <Timeline move={move} events={events.data} />
      <Figures move={move} />
      {mismatches.length > 0 && (
        <Card
          title="Rows that differed"
          aside={ok ? "They were copied again, and now agree" : "They still differ"}
        >
          <Table rows={mismatches} columns={MISMATCHES} />
        </Card>
      )}
      {children}
      <div class="pair">
        <Tables tables={move.progress?.tables ?? []} />
        <Card title="Events" aside="Newest first">
          <Loaded query={events} part>
            {(all) => <Table rows={all.toReversed()} columns={EVENTS} />}
          </Loaded>
        </Card>
      </div>
      <Card title="Settings">
        <dl class="settings">
          {settingsOf(move).map(([name, value]) => (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ))}
        </dl>
      </Card>
    </>
  );
}

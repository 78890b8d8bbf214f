import type { StatsView } from "@reshard/contract";
import { counted, size } from "@reshard/units";
import { useMemo, useState } from "preact/hooks";
import { loadText } from "../parts/text.ts";
import type { Cell } from "./cells.ts";

const isOwned = ({ role }: Cell) => role === "owned" || role === "leaving";

/** One SVG path for each CSS class, so that the document stays small however many shards there are. */
function pathsOf(cells: Cell[], columns: number): [className: string, path: string][] {
  const paths = new Map<string, string>();
  const add = (className: string, path: string) => paths.set(className, (paths.get(className) ?? "") + path);
  for (const [index, cell] of cells.entries()) {
    const corner = `M${(index % columns) * 10 + 0.5} ${Math.floor(index / columns) * 10 + 0.5}`;
    add(isOwned(cell) ? `shade${cell.shade ?? ""}` : cell.role, `${corner}h9v9h-9z`);
    if (cell.role === "leaving") add("leaving", `${corner}h9v9h-9z`);
    if (cell.role === "leaving") add("flag", `${corner}m5 0h4v4z`);
  }
  const onTop = ([className]: [string, string]) => Number(className === "leaving" || className === "flag");
  return [...paths].sort((a, b) => onTop(a) - onTop(b));
}

function describe({ shard, role, figures, move }: Cell, node: string): string {
  const other = node === move?.from ? move.to : move?.from;
  const roles = {
    owned: "",
    leaving: `moving to ${other}`,
    arriving: `arriving from ${other}`,
    spare: "copy until cleanup",
  };
  const load = figures?.rates === "unknown" ? "load unknown" : figures && loadText(figures.load);
  return [`Shard ${shard}`, figures && size(figures.bytes), load, roles[role]].filter(Boolean).join(" · ");
}

function summarise(cells: Cell[]): string {
  const owned = cells.filter(isOwned);
  const known = owned.flatMap(({ figures }) => figures ?? []);
  const sum = (field: "bytes" | "load") =>
    known.reduce((total, figures) => total + Number(figures[field]), 0);
  const shards = counted(owned.length, "shard");
  return known.length === 0 ? shards : `${shards} · ${size(sum("bytes"))} · ${loadText(sum("load"))}`;
}

interface NodeProps {
  name: string;
  cells: Cell[];
  columns: number;
  /** Whether the cells are big and few enough to carry their numbers. */
  numbered: boolean;
  stats: StatsView["nodes"][number] | undefined;
}

export function NodeCard({ name, cells, columns, numbered, stats }: NodeProps) {
  const [at, point] = useState(-1);
  const paths = useMemo(() => pathsOf(cells, columns), [cells, columns]);
  const summary = useMemo(() => summarise(cells), [cells]);
  const pointed = cells[at];
  const place = (index: number) => ({ x: (index % columns) * 10, y: Math.floor(index / columns) * 10 });
  const open = () => pointed?.move && location.assign(`#/moves/${pointed.move.id}`);

  function follow({ currentTarget, clientX, clientY }: MouseEvent) {
    const { left, top, width } = (currentTarget as Element).getBoundingClientRect();
    const step = (offset: number) => Math.floor((offset / width) * columns);
    point(step(clientY - top) * columns + Math.min(columns - 1, step(clientX - left)));
  }

  function steer(event: KeyboardEvent) {
    if (event.key === "Enter") return open();
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    if (!step) return;
    event.preventDefault();
    point((at) => (cells[at + step] ? at + step : at));
  }

  return (
    <section class="card node" aria-label={name}>
      <h2>
        {name} {stats?.reserved && <span class="badge">reserved</span>}
      </h2>
      <p class="quiet">{summary}</p>
      {stats?.fault && <p class="notice bad">Not measured: {stats.fault}</p>}
      {cells.length > 0 && (
        <div
          role="slider"
          tabIndex={0}
          aria-label={`Shards on ${name}`}
          aria-valuenow={Math.max(0, at)}
          aria-valuemax={cells.length - 1}
          aria-valuetext={pointed && describe(pointed, name)}
          class={pointed?.move ? "cells linked" : "cells"}
          onPointerMove={follow}
          onPointerDown={follow}
          onPointerLeave={({ pointerType }) => pointerType === "mouse" && point(-1)}
          onFocus={() => point((at) => Math.max(0, at))}
          onBlur={() => point(-1)}
          onKeyDown={steer}
          onClick={open}
        >
          <svg aria-hidden="true" viewBox={`0 0 ${columns * 10} ${Math.ceil(cells.length / columns) * 10}`}>
            {paths.map(([className, path]) => (
              <path key={className} class={className} d={path} />
            ))}
            {numbered &&
              cells.map(({ shard, shade }, index) => (
                <text key={shard} x={place(index).x + 5} y={place(index).y + 5} class={`on${shade ?? ""}`}>
                  {shard}
                </text>
              ))}
            {pointed && <rect {...place(at)} width="10" height="10" />}
          </svg>
        </div>
      )}
      {pointed && <p class="readout">{describe(pointed, name)}</p>}
    </section>
  );
}

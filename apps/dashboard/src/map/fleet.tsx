import type { MoveOutline, ShardStats, StatsView } from "@reshard/contract";
import type { ShardMap } from "@reshard/shardmap";
import { size } from "@reshard/units";
import { useMemo, useState } from "preact/hooks";
import { Choice } from "../parts/basics.tsx";
import { loadText } from "../parts/text.ts";
import { cellsOf, type Measure, SHADES } from "./cells.ts";
import { NodeCard } from "./node.tsx";

const Swatch = ({ classes }: { classes: string[] }) => (
  <svg aria-hidden="true" viewBox="0 0 10 10">
    {classes.map((className) => (
      <path key={className} class={className} d={className === "flag" ? "M4 1h5v5z" : "M1 1h8v8H1z"} />
    ))}
  </svg>
);

const MARKS = {
  Moving: ["shade1", "leaving", "flag"],
  Arriving: ["arriving"],
  "Copy until cleanup": ["spare"],
  "Not measured": ["shade"],
};

interface FleetProps {
  map: ShardMap;
  stats: { summary: StatsView; shards: ShardStats[] } | undefined;
  moves: MoveOutline[] | undefined;
}

export function Fleet({ map, stats, moves }: FleetProps) {
  const [measure, setMeasure] = useState<Measure>("bytes");
  // Preact passes over elements that it has already seen, so a poll that brings nothing new costs nothing.
  const { most, grid } = useMemo(() => {
    const { nodes, most } = cellsOf(map, stats?.shards ?? [], moves ?? [], measure);
    const nodeStats = new Map(stats?.summary.nodes.map((node) => [node.name, node]));
    const names = [...new Set([...nodes.keys(), ...nodeStats.keys()])];
    const fullest = Math.max(...[...nodes.values()].map((cells) => cells.length));
    const columns = Math.max(8, Math.ceil(Math.sqrt(fullest / 4)) * 4);
    const grid = (
      <div class="fleet" style={{ "--least": `${Math.max(270, columns * 7)}px` }}>
        {names.sort(new Intl.Collator("en", { numeric: true }).compare).map((name) => (
          <NodeCard
            key={name}
            name={name}
            cells={nodes.get(name) ?? []}
            columns={columns}
            numbered={columns <= 12 && map.shards.length <= 1000}
            stats={nodeStats.get(name)}
          />
        ))}
      </div>
    );
    return { most, grid };
  }, [map, stats, moves, measure]);

  return (
    <>
      <div class="legend">
        <Choice
          label="Colour by"
          options={{ bytes: "Size", load: "Load" }}
          value={measure}
          onChoose={setMeasure}
        />
        {stats && (
          <span class="ramp">
            0
            <span>
              {SHADES.map((shade) => (
                <Swatch key={shade} classes={[`shade${shade}`]} />
              ))}
            </span>
            {measure === "bytes" ? size(most) : loadText(most)}
          </span>
        )}
        {Object.entries(MARKS).map(([label, classes]) => (
          <span key={label}>
            <Swatch classes={classes} /> {label}
          </span>
        ))}
      </div>
      {grid}
    </>
  );
}

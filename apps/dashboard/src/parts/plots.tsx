import type { Sample } from "@reshard/contract";
import { size } from "@reshard/units";
import { useEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { type Noun, useSamples } from "../api.ts";
import { Card } from "./basics.tsx";
import { Loaded } from "./notices.tsx";
import { rateText, timeText } from "./text.ts";

const HEIGHT = 150;
const STEPS = Array.from({ length: 50 }, (_, power) => 2 ** power);

interface PlotProps {
  title: string;
  about: string;
  samples: Sample[];
  field: "bytesPerSecond" | "lagBytes";
  text(value: number): string;
}

function draw(box: HTMLElement, text: PlotProps["text"], point: (index: number | null) => void): uPlot {
  // A canvas knows no CSS variables, so each drawing looks them up.
  const colour = (name: string) => () => getComputedStyle(box).getPropertyValue(name);
  const axis = {
    stroke: colour("--quiet"),
    font: `11px ${getComputedStyle(box).fontFamily}`,
    grid: { stroke: colour("--line"), width: 1 },
    ticks: { show: false },
  };
  const options: uPlot.Options = {
    width: box.clientWidth,
    height: HEIGHT,
    legend: { show: false },
    cursor: { y: false, drag: { x: false } },
    scales: {
      x: { range: (_, min, max) => [min, Math.max(max, min + 10)] },
      y: { range: (_, _min, max) => [0, Math.max(1024, max * 1.1)] },
    },
    axes: [
      { ...axis, size: 26, space: 130, values: (_, ticks) => ticks.map((at) => timeText(at * 1000)) },
      { ...axis, size: 80, space: 26, incrs: STEPS, values: (_, ticks) => ticks.map(text) },
    ],
    series: [
      {},
      {
        stroke: colour("--accent"),
        fill: colour("--wash"),
        width: 2,
        points: {
          show: ({ data: [, values = []] }) => [...values].filter((value) => value !== null).length < 3,
        },
      },
    ],
    hooks: { setCursor: [({ cursor }) => point(cursor.idx ?? null)] },
  };
  return new uPlot(options, [[], []], box);
}

function Plot({ title, about, samples, field, text }: PlotProps) {
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | null>(null);
  const [pointed, point] = useState<number | null>(null);
  const empty = samples.every((sample) => sample[field] === null);

  useEffect(() => {
    const element = box.current;
    if (empty || !element) return;
    const drawn = draw(element, text, point);
    plot.current = drawn;
    const sizes = new ResizeObserver(() => drawn.setSize({ width: element.clientWidth, height: HEIGHT }));
    sizes.observe(element);
    const scheme = matchMedia("(prefers-color-scheme: dark)");
    scheme.onchange = () => drawn.redraw();
    return () => {
      scheme.onchange = null;
      sizes.disconnect();
      drawn.destroy();
      plot.current = null;
    };
  }, [empty, text]);

  useEffect(() => {
    plot.current?.setData([samples.map(({ at }) => at), samples.map((sample) => sample[field])]);
  }, [samples, field]);

  const sample = samples.at(pointed ?? -1);
  const value = sample?.[field] ?? null;
  return (
    <Card title={title} aside={sample && value !== null && `${text(value)} at ${timeText(sample.at * 1000)}`}>
      {empty ? (
        <p class="plot empty">
          {samples.length > 0 ? "No figure so far." : "This orchestrator has no figures to plot."}
        </p>
      ) : (
        <div ref={box} class="plot" role="img" aria-label={about} />
      )}
      <p class="quiet caption">{about}</p>
    </Card>
  );
}

const ABOUT = {
  moves: [
    "Bytes copied, and after the copy, bytes of WAL read.",
    "WAL that the other copy has yet to apply.",
  ],
  plans: [
    "Bytes copied and WAL read, by all moves together.",
    "WAL yet to apply, in the move that is furthest behind.",
  ],
} as const;

export const Plots = ({ noun, id }: { noun: Noun; id: string }) => (
  <Loaded query={useSamples(noun, id)} part>
    {(samples) => (
      <div class="pair">
        <Plot
          title="Throughput"
          about={ABOUT[noun][0]}
          samples={samples}
          field="bytesPerSecond"
          text={rateText}
        />
        <Plot title="Lag" about={ABOUT[noun][1]} samples={samples} field="lagBytes" text={size} />
      </div>
    )}
  </Loaded>
);

import type { PlanView } from "@reshard/contract";
import { count, size } from "@reshard/units";
import { useState } from "preact/hooks";
import { Card, Choice } from "../parts/basics.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { loadText } from "../parts/text.ts";

type Forecast = PlanView["nodes"][number];

const MEASURES = {
  count: { field: "shards", text: count },
  bytes: { field: "bytes", text: size },
  load: { field: "load", text: loadText },
} as const;

export function BeforeAndAfter({ plan }: { plan: PlanView }) {
  const [by, setBy] = useState(plan.by);
  const { field, text } = MEASURES[by];
  const amount = (node: Forecast, when: "before" | "after") => Number(node[when][field]);
  const gain = (node: Forecast) => amount(node, "after") - amount(node, "before");
  const most = Math.max(...plan.nodes.flatMap((node) => [amount(node, "before"), amount(node, "after")]));
  const bars = (head: string, when: "before" | "after"): Column<Forecast> => ({
    head,
    cell: (node) => (
      <span class={`bar amount ${when}`}>
        <progress aria-hidden="true" value={amount(node, when) / (most || 1)} />
        <span>{text(amount(node, when))}</span>
      </span>
    ),
  });
  const columns: Column<Forecast>[] = [
    { head: "Node", cell: ({ name, weight }) => (weight === 1 ? name : `${name} (weight ${weight})`) },
    bars("Before", "before"),
    bars("After", "after"),
    {
      head: "Change",
      class: "number",
      cell: (node) => (gain(node) === 0 ? "–" : `${gain(node) > 0 ? "+" : "−"}${text(Math.abs(gain(node)))}`),
    },
  ];
  const changedFirst = plan.nodes.toSorted((a, b) => Number(!gain(a)) - Number(!gain(b)));
  const options = { count: "Shards", bytes: "Size", load: "Load" };
  return (
    <Card
      title="Before and after"
      aside={<Choice label="Compare by" options={options} value={by} onChoose={setBy} />}
    >
      <Table rows={changedFirst} columns={columns} pageSize={16} />
    </Card>
  );
}

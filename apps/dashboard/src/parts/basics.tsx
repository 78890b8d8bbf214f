import type { PlanView } from "@reshard/contract";
import type { ComponentChildren } from "preact";

type AnyState = PlanView["state"] | PlanView["moves"][number]["state"];

// The word and the sign tell the states apart without the colour.
const BADGES: Record<AnyState, [tone: string, sign: string]> = {
  proposed: ["", "○"],
  planned: ["", "○"],
  queued: ["", "○"],
  running: ["busy", "●"],
  paused: ["warn", "‖"],
  ready: ["warn", "◆"],
  switched: ["good", "✓"],
  done: ["good", "✓"],
  "rolled-back": ["", "↶"],
  cancelled: ["", "–"],
  failed: ["bad", "✕"],
};

export const State = ({ state }: { state: AnyState }) => (
  <span class={`badge ${BADGES[state][0]}`}>
    <span aria-hidden="true">{BADGES[state][1]}</span> {state}
  </span>
);

export const Card = (props: { title: string; aside?: ComponentChildren; children: ComponentChildren }) => (
  <section class="card" aria-label={props.title}>
    <header>
      <h2>{props.title}</h2>
      {props.aside && <div class="quiet">{props.aside}</div>}
    </header>
    {props.children}
  </section>
);

export const Empty = ({ children }: { children: ComponentChildren }) => <p class="empty">{children}</p>;

export const Figure = ({ label, value, note }: { label: string; value: string; note?: string | false }) => (
  <div class="figure">
    <dt>{label}</dt>
    <dd>
      {value}
      <small>{note}</small>
    </dd>
  </div>
);

/** It shows 100% only for what is whole. */
export const Bar = ({ share, label }: { share: number; label: string }) => (
  <span class="bar">
    <progress value={share} aria-label={label} />
    {Math.floor(share * 100)}%
  </span>
);

interface ChoiceProps<T> {
  label: string;
  options: Record<T & string, string>;
  value: T;
  onChoose(value: NoInfer<T>): void;
}

export const Choice = <T extends string>({ label, options, value, onChoose }: ChoiceProps<T>) => (
  <fieldset class="choice" aria-label={label}>
    {(Object.keys(options) as T[]).map((option) => (
      <button key={option} type="button" aria-pressed={option === value} onClick={() => onChoose(option)}>
        {options[option]}
      </button>
    ))}
  </fieldset>
);

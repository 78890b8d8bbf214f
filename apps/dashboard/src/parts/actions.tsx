import type { PlanVerb } from "@reshard/contract";
import { useMutation } from "@tanstack/preact-query";
import { useEffect, useRef, useState } from "preact/hooks";
import { type Noun, sendVerb, useIdentity } from "../api.ts";
import type { Questions } from "../questions.ts";
import { Problem } from "./notices.tsx";

const BUTTONS: Record<PlanVerb, [label: string, style: string]> = {
  start: ["Start", "primary"],
  resume: ["Resume", "primary"],
  cutover: ["Cut over", "primary"],
  pause: ["Pause", ""],
  rollback: ["Roll back", "risky"],
  cancel: ["Cancel", "risky"],
  cleanup: ["Clean up", "risky"],
};

function Question({
  verb,
  question,
  onAnswer,
}: {
  verb: PlanVerb;
  question?: string;
  onAnswer(yes: boolean): void;
}) {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  const [label, style] = BUTTONS[verb];
  // The first button gets the focus, so a stray Enter changes nothing.
  return (
    <dialog
      ref={dialog}
      aria-labelledby="verb"
      aria-describedby="question"
      onClose={() => onAnswer(dialog.current?.returnValue === "yes")}
    >
      <h2 id="verb">{label}?</h2>
      <p id="question">{question}</p>
      <div class="buttons">
        <button type="button" onClick={() => dialog.current?.close()}>
          Go back
        </button>
        <button type="button" class={style} onClick={() => dialog.current?.close("yes")}>
          Yes, {label.toLowerCase()}
        </button>
      </div>
    </dialog>
  );
}

interface ActionsProps {
  noun: Noun;
  id: string;
  /** What the API says is possible now. */
  verbs: PlanVerb[];
  questions: Questions;
  stale: boolean;
}

export function Actions({ noun, id, verbs, questions, stale }: ActionsProps) {
  const access = useIdentity().data?.access;
  const [asked, setAsked] = useState<PlanVerb | null>(null);
  const { mutate, error, isPending, variables } = useMutation({
    mutationFn: (verb: PlanVerb) => sendVerb(noun, id, verb),
  });
  // A question lapses when the state no longer allows its verb.
  const lapsed = stale || !verbs.some((verb) => verb === asked);
  useEffect(() => {
    if (asked && lapsed) setAsked(null);
  }, [asked, lapsed]);
  if (access !== "write") return null;
  return (
    <>
      <div class="buttons" role="toolbar" aria-label="Actions">
        {verbs.map((verb) => (
          <button
            key={verb}
            type="button"
            class={BUTTONS[verb][1]}
            disabled={stale || isPending}
            onClick={() => (questions[verb] ? setAsked(verb) : mutate(verb))}
          >
            {BUTTONS[verb][0]}
            {isPending && variables === verb && "…"}
          </button>
        ))}
      </div>
      {error && <Problem error={error} />}
      {asked && !lapsed && (
        <Question
          verb={asked}
          question={questions[asked]}
          onAnswer={(yes) => {
            setAsked(null);
            if (yes) mutate(asked);
          }}
        />
      )}
    </>
  );
}

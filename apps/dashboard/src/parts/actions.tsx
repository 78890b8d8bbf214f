import { useMutation } from "@tanstack/preact-query";
import { useEffect, useRef, useState } from "preact/hooks";
import { ask, type Noun, useIdentity } from "../api/queries.ts";
import { Problem } from "./notices.tsx";
import type { Offer } from "./offer.ts";

const BUTTONS: Record<Offer["verb"], [label: string, look: string]> = {
  start: ["Start", "primary"],
  resume: ["Resume", "primary"],
  cutover: ["Cut over", "primary"],
  pause: ["Pause", ""],
  rollback: ["Roll back", "risky"],
  cancel: ["Cancel", "risky"],
  cleanup: ["Clean up", "risky"],
};

function Question({ offer, onAnswer }: { offer: Offer; onAnswer(yes: boolean): void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  const [label, look] = BUTTONS[offer.verb];
  // The first button gets the focus, so a stray Enter changes nothing.
  return (
    <dialog
      ref={dialog}
      aria-labelledby="verb"
      aria-describedby="question"
      onClose={() => onAnswer(dialog.current?.returnValue === "yes")}
    >
      <h2 id="verb">{label}?</h2>
      <p id="question">{offer.question}</p>
      <div class="buttons">
        <button type="button" onClick={() => dialog.current?.close()}>
          Go back
        </button>
        <button type="button" class={look} onClick={() => dialog.current?.close("yes")}>
          Yes, {label.toLowerCase()}
        </button>
      </div>
    </dialog>
  );
}

export function Actions({
  noun,
  id,
  offers,
  stale,
}: {
  noun: Noun;
  id: string;
  offers: Offer[];
  stale: boolean;
}) {
  const access = useIdentity().data?.access;
  const [asked, setAsked] = useState<Offer | null>(null);
  const { mutate, error, isPending, variables } = useMutation({
    mutationFn: (verb: Offer["verb"]) => ask(noun, id, verb),
  });
  // A question lapses when the state no longer allows its verb.
  const lapsed = stale || !offers.some(({ verb }) => verb === asked?.verb);
  useEffect(() => {
    if (asked && lapsed) setAsked(null);
  }, [asked, lapsed]);
  if (access !== "write") return null;
  return (
    <>
      <div class="buttons" role="toolbar" aria-label="Actions">
        {offers.map((offer) => (
          <button
            key={offer.verb}
            type="button"
            class={BUTTONS[offer.verb][1]}
            disabled={stale || isPending}
            onClick={() => (offer.question ? setAsked(offer) : mutate(offer.verb))}
          >
            {BUTTONS[offer.verb][0]}
            {isPending && variables === offer.verb && "…"}
          </button>
        ))}
      </div>
      {error && <Problem error={error.detail} />}
      {asked && !lapsed && (
        <Question
          offer={asked}
          onAnswer={(yes) => {
            setAsked(null);
            if (yes) mutate(asked.verb);
          }}
        />
      )}
    </>
  );
}

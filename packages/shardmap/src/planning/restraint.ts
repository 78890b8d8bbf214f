/** What keeps a balancer from flapping. */
export interface Restraint {
  /** It acts on a skew above 1 + this. */
  threshold: number;
  /** How many looks in a row must find a reason. */
  patience: number;
  cooldownMs: number;
}

export interface Look {
  /** As it is, and as the best plan would leave it. */
  skew: { before: number; after: number };
  /** A reason to act that is not skew. */
  need: string | null;
  /** Since the last plan of the keyspace came to rest. */
  quietMs: number;
}

/** Whether to act now. `streak` counts the looks in a row that found a reason. */
export function deliberate(
  { threshold, patience, cooldownMs }: Restraint,
  streak: number,
  { skew: { before, after }, need, quietMs }: Look,
): { act: boolean; streak: number; note: string } {
  const wait = (note: string, kept = 0) => ({ act: false, streak: kept, note });
  if (quietMs < cooldownMs) return wait("cooling down after the last plan");
  if (!need && before <= 1 + threshold) return wait(`in balance: the skew is ${before}`);
  if (!need && before - after < threshold / 2)
    return wait(`the skew is ${before}, and no move would lower it much`);
  const reason = need ?? `the skew is ${before}`;
  if (streak + 1 < patience) return wait(`${reason}: look ${streak + 1} of ${patience}`, streak + 1);
  return { act: true, streak: patience, note: reason };
}

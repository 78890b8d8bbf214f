import type { Verb } from "@reshard/contract";

/** A button. One with a question asks it first. */
export interface Offer {
  verb: Verb | "start";
  question?: string;
}

export const offerIf = (possible: unknown, verb: Offer["verb"], question?: string): Offer[] =>
  possible ? [{ verb, question }] : [];

import type { Finding } from "@reshard/shardmap";
import type { Change } from "../keyspaces/changing.ts";

/** What `reshard doctor --fix` does about a problem. */
export interface Repair {
  /** For the operator. */
  description: string;
  run(held: Change): Promise<unknown>;
}

/** A repair, or else what the operator has to do. */
export type Remedy = Repair | string;

/** Findings that have one cause. */
export interface Problem {
  /** The keyspace whose lock the repair needs, and whose changes can look like the problem while they are under way. */
  keyspace: string | undefined;
  findings: Finding[];
  repair?: Repair | undefined;
}

type Symptom = Omit<Finding, "hint">;

export function problem(
  keyspace: string | undefined,
  symptoms: Symptom | Symptom[],
  remedy: Remedy,
): Problem {
  const [hint, repair] =
    typeof remedy === "string" ? [remedy, undefined] : ["Run `reshard doctor --fix`.", remedy];
  return { keyspace, findings: [symptoms].flat().map((symptom) => ({ ...symptom, hint })), repair };
}

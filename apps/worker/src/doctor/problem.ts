import type { Finding } from "@reshard/shardmap";

export interface Fix {
  /** What it does, for the operator. */
  what: string;
  run(): Promise<unknown>;
}

/** Findings with one cause. Without a fix, their hints give the remedy. */
export interface Problem {
  findings: Finding[];
  fix?: Fix | undefined;
  /** The keyspace whose lock its fix needs, and whose changes can look like it while they are under way. */
  keyspace?: string | undefined;
}

export const within = (keyspace: string | undefined, problems: Problem[]): Problem[] =>
  problems.map((problem) => ({ ...problem, keyspace }));

const RUN_FIX = "Run `reshard doctor --fix`.";

export function problem(finding: Omit<Finding, "hint">, remedy: Fix | string): Problem {
  return remedied([finding], remedy);
}

export function remedied(findings: Omit<Finding, "hint">[], remedy: Fix | string): Problem {
  const [hint, fix] = typeof remedy === "string" ? [remedy, undefined] : [RUN_FIX, remedy];
  return { findings: findings.map((finding) => ({ ...finding, hint })), fix };
}

export function shardList(ids: number[]): string {
  const more = ids.length > 20 ? ` and ${ids.length - 20} more` : "";
  return `${ids.length > 1 ? "shards" : "shard"} ${ids.slice(0, 20).join(", ")}${more}`;
}

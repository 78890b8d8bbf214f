import { ReshardError } from "@reshard/shardmap/error";
import { ApiError } from "./client.ts";

/** The exit statuses. docs/cli.md explains them. */
export const EXIT = {
  refused: 1,
  usage: 2,
  notFound: 3,
  unreachable: 4,
  watchFailed: 5,
  findings: 6,
  fault: 70,
} as const;

const USAGE = /^(invalid-(request|file|setting)|password-in-argument|confirmation-needed)$/;
const UNREACHABLE = /^(orchestrator-unreachable|unexpected-answer)$/;

const BY_STATUS: Record<number, number> = {
  400: EXIT.usage,
  401: EXIT.unreachable,
  403: EXIT.unreachable,
  404: EXIT.notFound,
  413: EXIT.usage,
  429: EXIT.unreachable,
  500: EXIT.fault,
  503: EXIT.unreachable,
};

export function exitStatusOf(error: unknown): number {
  if (!(error instanceof ReshardError)) return EXIT.fault;
  if (error instanceof ApiError) return BY_STATUS[error.status] ?? EXIT.refused;
  if (USAGE.test(error.code)) return EXIT.usage;
  return UNREACHABLE.test(error.code) ? EXIT.unreachable : EXIT.refused;
}

/** For a command that checks something: it did its work, and a script must learn that all is not well. */
export function exitOnFindings(found: boolean): void {
  if (found) process.exitCode = EXIT.findings;
}

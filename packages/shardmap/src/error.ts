import type { Finding } from "./finding.ts";

export type { Finding };

/** A fault whose cause is known: it has a stable code and tells the operator what to do. */
export class ReshardError extends Error {
  override readonly name: string = "ReshardError";
  readonly code: string;
  readonly hint: string;
  readonly findings: Finding[] | undefined;

  constructor(
    code: string,
    message: string,
    hint: string,
    more: ErrorOptions & { findings?: Finding[] } = {},
  ) {
    super(message, more);
    this.code = code;
    this.hint = hint;
    this.findings = more.findings;
  }
}

/** Throws when there is any finding. The error takes the first one's code and carries them all. */
export function refuse(findings: Finding[]): void {
  const [first] = findings;
  if (!first) return;
  const others = findings.length > 1 ? ` (and ${findings.length - 1} more findings)` : "";
  throw new ReshardError(first.code, first.message + others, first.hint, { findings });
}

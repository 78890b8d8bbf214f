import { type CodeTraits, type ErrorCode, errorCodes } from "./error-codes.ts";

export { type ErrorCode, errorCodes };

/** One thing that stands in the way, with the object it concerns and the remedy. */
export interface Finding {
  code: ErrorCode;
  object: string;
  message: string;
  hint: string;
}

/** A later release, or a record that an earlier one stored, may have a code that this one does not know. */
export const traitsOfCode = (code: ErrorCode): CodeTraits =>
  errorCodes[code] ?? { status: 422, transient: false, remedy: "" };

/** Give a `hint` only where there is more to say than the code's remedy in the catalogue. */
export const finding = (
  code: ErrorCode,
  object: string,
  message: string,
  hint = traitsOfCode(code).remedy,
): Finding => ({ code, object, message, hint });

/** A fault whose cause is known: it has a stable code and tells the operator what to do. */
export class ReshardError extends Error {
  override readonly name: string = "ReshardError";
  readonly code: ErrorCode;
  readonly hint: string;
  readonly findings: Finding[] | undefined;

  /** Give a `hint` only where there is more to say than the code's remedy in the catalogue. */
  constructor(
    code: ErrorCode,
    message: string,
    hint = traitsOfCode(code).remedy,
    more: ErrorOptions & { findings?: Finding[] } = {},
  ) {
    super(message, more);
    this.code = code;
    this.hint = hint;
    this.findings = more.findings;
  }
}

export const hasCode = <Code extends ErrorCode>(
  error: unknown,
  ...codes: Code[]
): error is ReshardError & { code: Code } =>
  error instanceof ReshardError && codes.some((code) => code === error.code);

/** Whether it is a ReshardError whose code the catalogue marks as transient. */
export const hasTransientCode = (error: unknown): boolean =>
  error instanceof ReshardError && traitsOfCode(error.code).transient;

/** Throws when there is any finding. The error takes the first one's code and carries them all. */
export function refuse(findings: Finding[]): void {
  const [first] = findings;
  if (!first) return;
  const others = findings.length > 1 ? ` (and ${findings.length - 1} more findings)` : "";
  throw new ReshardError(first.code, first.message + others, first.hint, { findings });
}

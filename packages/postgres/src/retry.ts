import pRetry from "p-retry";
import { isTransient } from "./errors.ts";

export interface RetryOptions {
  /** Ends the backoff, and is thrown in place of the try's own error. A try that succeeds is always returned. */
  signal?: AbortSignal;
  /** For how long after the first failure another try may begin. */
  timeoutMs?: number;
  /** The most tries, the first included. */
  tries?: number;
  /** The first backoff. Each is `factor` times the one before, plus up to as much again at random. */
  firstDelayMs?: number;
  maxDelayMs?: number;
  factor?: number;
  /** By default `isTransient`. A TypeError is taken for a bug and never retried, unless it is fetch's. */
  shouldRetry?(error: Error): boolean;
  /** Runs before each backoff. */
  onRetry?(error: Error, failedTries: number): unknown;
}

/** Runs `attempt`, whose argument counts from 1, until it succeeds or a bound is reached. Throws the last error. */
export async function retry<T>(
  attempt: (tryNumber: number) => Promise<T>,
  options: RetryOptions & ({ signal: AbortSignal } | { timeoutMs: number } | { tries: number }),
): Promise<T> {
  const { signal, timeoutMs = Infinity, tries = Infinity, shouldRetry = isTransient, onRetry } = options;
  let giveUpAt: number | undefined;
  let success: { value: T } | undefined;
  try {
    return await pRetry(
      async (tryNumber) => {
        success = { value: await attempt(tryNumber) };
        return success.value;
      },
      {
        signal,
        retries: tries - 1,
        minTimeout: options.firstDelayMs ?? 50,
        maxTimeout: options.maxDelayMs ?? 2000,
        factor: options.factor ?? 2,
        randomize: true,
        async shouldRetry({ error, attemptNumber }) {
          giveUpAt ??= performance.now() + timeoutMs;
          if (performance.now() >= giveUpAt || !shouldRetry(error)) return false;
          await onRetry?.(error, attemptNumber);
          return true;
        },
      },
    );
  } catch (error) {
    // p-retry drops the result of a try during which the signal was aborted, though its work is done.
    if (success) return success.value;
    throw error;
  }
}

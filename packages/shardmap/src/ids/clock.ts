import { ReshardError } from "../error.ts";

export const ID_EPOCH = Date.UTC(2025, 0, 1);
const MAX_ID = 2n ** 63n - 1n;

export interface IdOptions {
  /** The millisecond from which time is counted. It must never change. */
  epoch?: number;
  /** The last ID of an earlier run, which guards against a clock that stepped back across the restart. */
  after?: bigint;
}

/** An ID is time, origin and counter, from the highest bits down. */
export interface Bits {
  origin: bigint;
  counter: bigint;
}

export function invalidId(message: string, hint: string): ReshardError {
  return new ReshardError("invalid-id", message, hint);
}

function checkRange(name: string, value: number, most: number): void {
  if (Number.isInteger(value) && value >= 0 && value <= most) return;
  throw invalidId(`The ${name} is ${String(value)}`, `Give a whole number from 0 to ${most}.`);
}

export const checkEpoch = (epoch: number) => checkRange("epoch", epoch, Date.now());
export const checkOrigin = (name: string, origin: number, bits: Bits) =>
  checkRange(name, origin, 2 ** Number(bits.origin) - 1);

/** Takes a string too, as that is how `pg` and JSON carry a bigint. */
export function split(id: bigint | string, bits: Bits) {
  const value = typeof id === "string" && /^\d{1,19}$/.test(id) ? BigInt(id) : id;
  if (typeof value !== "bigint" || value < 0n || value > MAX_ID) {
    const hint = "Pass a bigint or its digits, below 2^63. A number may already have lost digits.";
    throw invalidId(`The ${typeof id} ${String(id).slice(0, 40)} is not an ID`, hint);
  }
  return {
    ms: value >> (bits.origin + bits.counter),
    origin: BigInt.asUintN(Number(bits.origin), value >> bits.counter),
    counter: BigInt.asUintN(Number(bits.counter), value),
  };
}

/**
 * Time and counter are one number that only grows. When the clock steps back, or a millisecond's counter runs out,
 * it goes on from where it was and the clock catches up later, so no caller waits.
 */
export function createGenerator(
  origin: number,
  bits: Bits,
  { epoch = ID_EPOCH, after }: IdOptions,
): () => bigint {
  checkEpoch(epoch);
  const earlier = split(after ?? 0n, bits);
  let tick = (earlier.ms << bits.counter) | earlier.counter;
  const middle = BigInt(origin) << bits.counter;
  const counterMask = (1n << bits.counter) - 1n;
  return () => {
    const now = BigInt(Date.now() - epoch) << bits.counter;
    tick = now > tick ? now : tick + 1n;
    const id = ((tick & ~counterMask) << bits.origin) | middle | (tick & counterMask);
    if (id <= MAX_ID) return id;
    throw new ReshardError("ids-exhausted", "The time since the epoch no longer fits a bigint ID");
  };
}

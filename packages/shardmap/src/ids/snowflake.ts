import { checkOrigin, createGenerator, ID_EPOCH, type IdOptions, split } from "./clock.ts";

const BITS = { origin: 10n, counter: 12n };

/** 41 bits of milliseconds, 10 of worker and 12 of counter. No two running generators may share a worker. */
export function createSnowflake({ worker, ...options }: IdOptions & { worker: number }): () => bigint {
  checkOrigin("worker", worker, BITS);
  return createGenerator(worker, BITS, options);
}

export function readSnowflake(id: bigint | string, { epoch = ID_EPOCH } = {}) {
  const { ms, origin, counter } = split(id, BITS);
  return { time: new Date(epoch + Number(ms)), worker: Number(origin), counter: Number(counter) };
}

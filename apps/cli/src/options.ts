import { InvalidArgumentError } from "commander";

const maxListLength = 16_384;

export function wholeNumber(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError("Expected a whole number.");
  return Number(text);
}

export function decimal(text: string): number {
  if (!/^\d{1,15}(\.\d+)?$/.test(text)) throw new InvalidArgumentError("Expected a number.");
  return Number(text);
}

/** Separated by commas, and added to what an earlier use of the option gave. */
export const list = (text: string, earlier: string[] = []): string[] => [...earlier, ...text.split(",")];

/** "0-3,7". */
export function shardList(text: string, earlier: number[] = []): number[] {
  const shards = [...earlier];
  for (const part of list(text)) {
    const [, first, last = first] = /^(\d{1,9})(?:-(\d{1,9}))?$/.exec(part) ?? [];
    const length = Number(last) - Number(first) + 1;
    if (!(length > 0)) throw new InvalidArgumentError("Expected shard numbers and ranges, such as 0-3,7.");
    if (shards.length + length > maxListLength)
      throw new InvalidArgumentError(`Expected at most ${maxListLength} shards.`);
    for (let index = 0; index < length; index++) shards.push(Number(first) + index);
  }
  return shards;
}

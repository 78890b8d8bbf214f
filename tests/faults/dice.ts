import { createHash } from "node:crypto";

/** Choices that follow from a seed. */
export class Dice {
  readonly #seed: number;
  #rolls = 0;

  constructor(seed: number) {
    this.#seed = seed;
  }

  /** From 0 up to, but not including, 1. */
  fraction(): number {
    return (
      createHash("sha256")
        .update(`${this.#seed} ${this.#rolls++}`)
        .digest()
        .readUInt32BE() /
      2 ** 32
    );
  }

  pick<T>(choices: readonly T[]): T {
    return choices[Math.floor(this.fraction() * choices.length)] as T;
  }

  shuffle<T>(items: readonly T[]): T[] {
    const ranked = items.map((item) => ({ item, rank: this.fraction() }));
    return ranked.sort((a, b) => a.rank - b.rank).map(({ item }) => item);
  }
}

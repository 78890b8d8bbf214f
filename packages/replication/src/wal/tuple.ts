const [NULL, UNCHANGED, BINARY] = [..."nub"].map((form) => form.charCodeAt(0));

/** Roughly the heap that a tuple or message takes beyond its bytes. */
export const OVERHEAD = 100;

/** Where the field at `at` ends. A field is a letter for its form and, if it has a value, a length and bytes. */
export function fieldEnd(bytes: Buffer, at: number): number {
  const form = bytes[at];
  return form === NULL || form === UNCHANGED ? at + 1 : at + 5 + bytes.readUInt32BE(at + 1);
}

export type Image = string | number;

/** Most keys are integers, and a number is far cheaper to look up and to sort than a string. */
function asNumber(bytes: Buffer, at: number): number | null {
  const length = fieldEnd(bytes, at) - at - 5;
  if (length === 4) return bytes.readInt32BE(at + 5);
  if (length !== 8) return null;
  const pastFourBytes = 2 ** 31 + bytes.readUInt32BE(at + 5) * 2 ** 32 + bytes.readUInt32BE(at + 9);
  return Number.isSafeInteger(pastFourBytes) ? pastFourBytes : null;
}

/** Images in about the order of their values. */
export function sorted(images: Iterable<Image>): Image[] {
  const [numbers, strings]: [number[], string[]] = [[], []];
  for (const image of images) {
    if (typeof image === "number") numbers.push(image);
    else strings.push(image);
  }
  return [...Float64Array.from(numbers).sort(), ...strings.sort()];
}

/**
 * A row's fields, left in the bytes in which they came: an object for each would cost more than applying them.
 * An UPDATE does not carry the TOASTed values that it left alone. Those fields are "unchanged".
 */
export class Tuple {
  readonly bytes: Buffer;
  readonly start: number;
  readonly end: number;
  readonly width: number;
  readonly hasUnchanged: boolean = false;

  constructor(bytes: Buffer, start: number, width: number) {
    this.bytes = bytes;
    this.start = start;
    this.width = width;
    let at = start;
    for (let i = 0; i < width; i++) {
      if (bytes[at] === UNCHANGED) this.hasUnchanged = true;
      at = fieldEnd(bytes, at);
    }
    this.end = at;
  }

  static of(fields: Buffer[]): Tuple {
    return new Tuple(Buffer.concat(fields), 0, fields.length);
  }

  static field(value: Uint8Array): Buffer {
    const field = Buffer.allocUnsafe(5 + value.length).fill(BINARY as number, 0, 1);
    field.set(value, field.writeUInt32BE(value.length, 1));
    return field;
  }

  get size(): number {
    return this.end - this.start;
  }

  fields(): Buffer[] {
    let at = this.start;
    return Array.from({ length: this.width }, () => {
      const start = at;
      at = fieldEnd(this.bytes, at);
      return this.bytes.subarray(start, at);
    });
  }

  pick(places: number[]): Tuple {
    const [first = 0] = places;
    if (places.every((place, i) => place === first + i))
      return new Tuple(this.bytes, this.#skip(this.start, first), places.length);
    const fields = this.fields();
    return Tuple.of(places.map((place) => fields[place] as Buffer));
  }

  /** Equal exactly for equal fields at `places`. */
  image(places: number[]): Image {
    if (places.length === 1) {
      const number = asNumber(this.bytes, this.#skip(this.start, places[0] as number));
      if (number !== null) return number;
    }
    let image = "";
    for (let i = 0; i < places.length; ) {
      const first = places[i] as number;
      let count = 1;
      while (places[i + count] === first + count) count++;
      const start = this.#skip(this.start, first);
      image += this.bytes.toString("latin1", start, this.#skip(start, count));
      i += count;
    }
    return image;
  }

  isNull(place: number): boolean {
    return this.bytes[this.#skip(this.start, place)] === NULL;
  }

  /** A byte for each field: 1 if it is unchanged. */
  unchanged(): Uint8Array {
    return Uint8Array.from(this.fields(), ([form]) => Number(form === UNCHANGED));
  }

  /** With the unchanged fields for which `earlier` has a value filled in. */
  filledFrom(earlier: Tuple): Tuple {
    if (!this.hasUnchanged) return this;
    const known = earlier.fields();
    const fill = (field: Buffer, i: number) =>
      (field[0] === UNCHANGED && known[i]?.[0] !== NULL && known[i]) || field;
    return Tuple.of(this.fields().map(fill));
  }

  #skip(from: number, count: number): number {
    let at = from;
    for (let i = 0; i < count; i++) at = fieldEnd(this.bytes, at);
    return at;
  }
}

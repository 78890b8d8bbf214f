import murmurhash from "murmurhash";

/** Each gives an unsigned 32-bit number, and has an SQL function of the same name in the `reshard` schema on nodes. */
export const hashes = {
  hashtext,
  murmur3: (bytes: Uint8Array) => murmurhash.v3(bytes, 0),
  fnv1a(bytes: Uint8Array) {
    let hash = 0x811c9dc5;
    for (let at = 0; at < bytes.length; at++) hash = Math.imul(hash ^ (bytes[at] as number), 0x01000193);
    return hash >>> 0;
  },
};

const scratch = new Uint8Array(128);
const views = Array.from({ length: scratch.length + 1 }, (_, length) => scratch.subarray(0, length));
const encoder = new TextEncoder();

/** The hash of a text in UTF-8. Short ASCII, which nearly every key is, allocates nothing. */
export function textHasher(name: keyof typeof hashes): (text: string) => number {
  const hash = hashes[name];
  return (text) => {
    const view = views[text.length];
    let seen = 0;
    for (let at = 0; view && at < text.length; at++) seen |= view[at] = text.charCodeAt(at);
    return hash(view && seen < 0x80 ? view : encoder.encode(text));
  };
}

const BLOCK = 12;
const MIX_ROTATIONS = [4, 6, 8, 16, 19, 4];
const FINAL_ROTATIONS = [14, 11, 25, 16, 4, 14, 24];

const rotate = (word: number, bits: number) => (word << bits) | (word >>> (32 - bits));

/** Little-endian, with zeros past the end. */
function wordAt(bytes: Uint8Array, start: number): number {
  let word = 0;
  for (let at = Math.min(start + 4, bytes.length) - 1; at >= start; at--)
    word = (word << 8) | (bytes[at] as number);
  return word;
}

/**
 * PostgreSQL's own hash of text on a little-endian server, a variant of Bob Jenkins's lookup3. Hash
 * partitions are stored by it, so it does not change between versions.
 */
function hashtext(bytes: Uint8Array): number {
  let a = (0x9e3779b9 + bytes.length + 3923095) | 0;
  let b = a;
  let c = a;
  for (let at = 0; ; at += BLOCK) {
    const last = at + BLOCK > bytes.length;
    a = (a + wordAt(bytes, at)) | 0;
    b = (b + wordAt(bytes, at + 4)) | 0;
    c = (c + (wordAt(bytes, at + 8) << (last ? 8 : 0))) | 0;
    if (last) break;
    // Each step changes two of the words, and the next takes the three in turn.
    for (const bits of MIX_ROTATIONS) {
      const mixed = (a - c) ^ rotate(c, bits);
      a = b;
      b = (c + b) | 0;
      c = mixed;
    }
  }
  for (const bits of FINAL_ROTATIONS) {
    const mixed = ((c ^ b) - rotate(b, bits)) | 0;
    c = a;
    a = b;
    b = mixed;
  }
  return b >>> 0;
}

import murmurhash from "murmurhash";

/** Each gives an unsigned 32-bit number, and has a twin of the same name in the `reshard` schema on nodes. */
export const hashes = {
  hashtext,
  murmur3: (bytes: Buffer) => murmurhash.v3(bytes, 0),
  fnv1a(bytes: Buffer) {
    let hash = 0x811c9dc5;
    for (const byte of bytes) hash = Math.imul(hash ^ byte, 0x01000193);
    return hash >>> 0;
  },
};

const BLOCK = 12;
const MIX_ROTATIONS = [4, 6, 8, 16, 19, 4];
const FINAL_ROTATIONS = [14, 11, 25, 16, 4, 14, 24];

const rotate = (word: number, bits: number) => (word << bits) | (word >>> (32 - bits));

/**
 * PostgreSQL's own hash of text on a little-endian server, a variant of Bob Jenkins's lookup3. Hash
 * partitions are stored by it, so it does not change between versions.
 */
function hashtext(bytes: Buffer): number {
  const word = (at: number, most: number) => {
    const size = Math.min(most, bytes.length - at);
    return size > 0 ? bytes.readUIntLE(at, size) : 0;
  };
  let a = (0x9e3779b9 + bytes.length + 3923095) | 0;
  let [b, c, at] = [a, a, 0];
  for (; at + BLOCK <= bytes.length; at += BLOCK) {
    [a, b, c] = [(a + word(at, 4)) | 0, (b + word(at + 4, 4)) | 0, (c + word(at + 8, 4)) | 0];
    // Each step changes two of the words, and the next takes the three in turn.
    for (const bits of MIX_ROTATIONS) [a, b, c] = [b, (c + b) | 0, (a - c) ^ rotate(c, bits)];
  }
  [a, b, c] = [(a + word(at, 4)) | 0, (b + word(at + 4, 4)) | 0, (c + (word(at + 8, 3) << 8)) | 0];
  for (const bits of FINAL_ROTATIONS) [a, b, c] = [b, ((c ^ b) - rotate(b, bits)) | 0, a];
  return b >>> 0;
}

import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from "node:crypto";
import { ReshardError } from "@reshard/shardmap";

const ivBytes = 12;
const authTagLength = 16;

export class Secrets {
  readonly #key: Buffer;
  readonly #hashKey: Buffer;

  constructor(hexKey: string) {
    if (!/^[0-9a-f]{64}$/i.test(hexKey)) {
      throw new ReshardError(
        "invalid-setting",
        "RESHARD_SECRET_KEY must be 64 hex digits",
        "Make one with: openssl rand -hex 32",
      );
    }
    this.#key = Buffer.from(hexKey, "hex");
    this.#hashKey = Buffer.from(hkdfSync("sha256", this.#key, "", "fingerprint", 32));
  }

  /** The node's name is authenticated too, so a sealed URL opens for no other node. */
  seal(node: string, text: string): string {
    const iv = randomBytes(ivBytes);
    const cipher = createCipheriv("aes-256-gcm", this.#key, iv, { authTagLength }).setAAD(Buffer.from(node));
    return Buffer.concat([iv, cipher.update(text), cipher.final(), cipher.getAuthTag()]).toString("base64");
  }

  open(node: string, sealed: string): string {
    const bytes = Buffer.from(sealed, "base64");
    try {
      const decipher = createDecipheriv("aes-256-gcm", this.#key, bytes.subarray(0, ivBytes), {
        authTagLength,
      });
      decipher.setAAD(Buffer.from(node)).setAuthTag(bytes.subarray(-authTagLength));
      return Buffer.concat([
        decipher.update(bytes.subarray(ivBytes, -authTagLength)),
        decipher.final(),
      ]).toString();
    } catch {
      throw new ReshardError(
        "wrong-secret-key",
        `RESHARD_SECRET_KEY does not decrypt the password of node ${node}`,
      );
    }
  }

  fingerprint(text: string): string {
    return createHmac("sha256", this.#hashKey).update(text).digest("hex");
  }
}

import { createHash, createHmac, pbkdf2Sync, randomBytes } from "node:crypto";

/** An ASCII password as pg_authid stores it (RFC 5803). Every client computes that many iterations at each login. */
export function scramSecret(password: string, iterations: number): string {
  const salt = randomBytes(16);
  const salted = pbkdf2Sync(password, salt, iterations, 32, "sha256");
  const key = (name: string) => createHmac("sha256", salted).update(name).digest();
  const storedKey = createHash("sha256").update(key("Client Key")).digest("base64");
  const serverKey = key("Server Key").toString("base64");
  return `SCRAM-SHA-256$${iterations}:${salt.toString("base64")}$${storedKey}:${serverKey}`;
}

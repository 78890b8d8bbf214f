import { createPrivateKey } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { createSecureContext, type SecureContext } from "node:tls";
import { LRUCache } from "lru-cache";
import { TlsError, type TlsSettings } from "./url.ts";

const MAX_FILE_BYTES = 4 * 1024 * 1024;

/** To libpq, a file that is not there is a setting that is not made. */
function readIfThere(parameter: string, path: string): string | undefined {
  try {
    const stats = statSync(path);
    if (!stats.isFile() || stats.size > MAX_FILE_BYTES) throw new Error("it is not a file of at most 4 MB");
    if (parameter === "sslkey" && stats.mode & (stats.uid === 0 ? 0o037 : 0o077))
      throw new Error("others have access to it, so set its mode to 0600");
    const text = new TextDecoder().decode(readFileSync(path));
    if (!text.includes("-----BEGIN ")) throw new Error("it is not in PEM format");
    return text;
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === "ENOENT" || code === "ENOTDIR") return undefined;
    throw new TlsError(`cannot use ${parameter} ${path}: ${message}`);
  }
}

/** The client's certificate and its key, if it has one. */
function identityOf({ certificateFile, keyFile }: TlsSettings) {
  const cert = readIfThere("sslcert", certificateFile);
  const key = cert && readIfThere("sslkey", keyFile);
  if (cert && !key) throw new TlsError(`there is a client certificate, but no sslkey ${keyFile}`);
  return { cert, key };
}

function unlock(key: string, { keyFile, passphrase = "" }: TlsSettings): string {
  try {
    return createPrivateKey({ key, passphrase }).export({ type: "pkcs8", format: "pem" }) as string;
  } catch {
    throw new TlsError(`sslkey ${keyFile} is no private key, or sslpassword does not open it`);
  }
}

export function unlockedKey(settings: TlsSettings): string | undefined {
  const { key } = identityOf(settings);
  return key && unlock(key, settings);
}

// A move opens dozens of connections, and parsing a bundle of authorities can cost more than the handshake.
const contexts = new LRUCache<string, SecureContext>({ max: 100 });

/** Reads the files each time, so that a renewed certificate needs no restart. */
export function credentials(settings: TlsSettings): { secureContext: SecureContext; verifies: boolean } {
  const { mode, rootFile, minVersion, maxVersion } = settings;
  const system = rootFile === "system";
  const ca = system ? undefined : readIfThere("sslrootcert", rootFile);
  const verifies = system || ca !== undefined;
  if (!verifies && mode.startsWith("verify"))
    throw new TlsError(`sslmode=${mode} needs sslrootcert, and there is no file ${rootFile}`);
  // Node reads only the first list of each text, and fails on a text that has none.
  const crl =
    ca &&
    readIfThere("sslcrl", settings.revokedFile)
      ?.split(/(?=-----BEGIN )/)
      .filter((part) => part.startsWith("-----BEGIN "));
  const { cert, key } = identityOf(settings);
  const options = { ca: system ? undefined : (ca ?? []), crl, cert, minVersion, maxVersion };

  const id = JSON.stringify([options, key, settings.passphrase]);
  let secureContext = contexts.get(id);
  if (!secureContext) {
    try {
      secureContext = createSecureContext({ ...options, key: key && unlock(key, settings) });
    } catch (error) {
      if (error instanceof TlsError) throw error;
      throw new TlsError(`cannot use sslcert, sslkey or sslcrl: ${(error as Error).message}`);
    }
    contexts.set(id, secureContext);
  }
  return { secureContext, verifies };
}

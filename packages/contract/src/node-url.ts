import { z } from "zod";

function isNodeUrl(text: string): boolean {
  const url = URL.parse(text);
  if (!url || !/^postgres(ql)?:$/.test(url.protocol) || !url.hostname) return false;
  // An unescaped "/", "?" or "#" in a password would pass its tail off as a part that is shown.
  if (
    url.hash ||
    !/^\/[^@]+$/.test(url.pathname) ||
    [...url.searchParams.keys()].some((key) => key.includes("@"))
  )
    return false;
  try {
    return !decodeURIComponent(text).includes("\0");
  } catch {
    return false;
  }
}

export const nodeUrlSchema = z
  .string()
  .max(2048)
  .refine(
    isNodeUrl,
    "expected postgres://user:password@host:port/database, with special characters percent-encoded",
  );

export function withoutPasswords(text: string): string {
  const url = new URL(text);
  url.password = "";
  for (const key of [...url.searchParams.keys()]) if (/password/i.test(key)) url.searchParams.delete(key);
  return url.href;
}

/** Where a client finds the database: no user, no password, no file of this machine. */
export function addressOf(text: string): string {
  const url = new URL(text);
  const port = url.searchParams.get("port") || url.port || "5432";
  const kept = new URLSearchParams(
    [...url.searchParams].filter(([key]) => key === "sslmode" || key === "host"),
  );
  // These two parameters imply an sslmode. Unless it is spelt out, a client would accept a weaker one.
  if (url.searchParams.get("sslrootcert") === "system") {
    kept.set("sslmode", "verify-full");
    kept.set("sslrootcert", "system");
  } else if (url.searchParams.get("ssl") === "true" && !kept.has("sslmode")) kept.set("sslmode", "require");
  return `postgres://${url.hostname}:${port}${url.pathname}${kept.size ? `?${kept}` : ""}`;
}

import { userInfo } from "node:os";
import { ReshardError } from "@reshard/shardmap/error";

export interface ClientSettings {
  url: string;
  token: string;
  /** Who asks, for the audit trail. */
  user?: string | undefined;
  /** How long each request may take. */
  timeoutMs?: number;
}

export const TOKEN = /^[!-~]+$/;

/** No message repeats a value. */
export const invalidSetting = (message: string) =>
  new ReshardError(
    "invalid-setting",
    message,
    "Settings are environment variables, listed in docs/cli.md. `openssl rand -hex 32` makes a key or a token.",
  );

/** A container's user may have no entry in /etc/passwd. */
function loginName(): string | undefined {
  try {
    return userInfo().username;
  } catch {
    return undefined;
  }
}

/** Apart from the services' settings, as loading zod would take longer than most requests do. */
export function clientSettings({ env } = process): ClientSettings {
  const url = env.RESHARD_URL || "http://127.0.0.1:7400";
  const token = env.RESHARD_TOKEN || env.RESHARD_READ_TOKEN;
  if (!/^https?:\/\/[^@?#]+$/.test(url) || !URL.canParse(url))
    throw invalidSetting("RESHARD_URL must be a URL such as http://127.0.0.1:7400");
  if (!token) throw invalidSetting("RESHARD_TOKEN is not set");
  if (!TOKEN.test(token)) throw invalidSetting("RESHARD_TOKEN must be printable ASCII without spaces");
  return { url, token, user: env.RESHARD_USER || env.SUDO_USER || loginName() };
}

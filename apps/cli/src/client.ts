import { randomUUID } from "node:crypto";
import { userInfo } from "node:os";
import type { AnswerOf, RouteName } from "@reshard/contract";
import { ApiClient, type ClientSettings, type InputArgs, isOrchestratorAway } from "@reshard/contract/client";
import { ReshardError } from "@reshard/shardmap/error";
import pRetry from "p-retry";

export const TOKEN = /^[!-~]+$/;

/** The message must not repeat the setting's value, which may be a secret. */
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

/** Unlike the services' settings these are checked by hand, as loading zod would take longer than most requests do. */
export function clientSettings({ env } = process): ClientSettings {
  const url = env.RESHARD_URL || "http://127.0.0.1:7400";
  const token = env.RESHARD_TOKEN || env.RESHARD_READ_TOKEN;
  if (!/^https?:\/\/[^@?#]+$/.test(url) || !URL.canParse(url))
    throw invalidSetting("RESHARD_URL must be a URL such as http://127.0.0.1:7400");
  if (!token) throw invalidSetting("RESHARD_TOKEN is not set");
  if (!TOKEN.test(token)) throw invalidSetting("RESHARD_TOKEN must be printable ASCII without spaces");
  return { url, token, user: env.RESHARD_USER || env.SUDO_USER || loginName() };
}

export const client = (): ApiClient => new ApiClient(clientSettings());

/** Calls the API. While the orchestrator is away a POST is sent again, under one Idempotency-Key, so it takes effect once. */
export function api<Name extends RouteName>(route: Name, ...input: InputArgs<Name>): Promise<AnswerOf<Name>> {
  if (!route.startsWith("POST ")) return client().call(route, ...input);
  const once = new ApiClient({ ...clientSettings(), idempotencyKey: randomUUID() });
  return pRetry(() => once.call(route, ...input), {
    retries: 2,
    minTimeout: 100,
    shouldRetry: ({ error }) => isOrchestratorAway(error),
  });
}

/** Passes what the operator has typed, or a file holds, as a request's body. The API checks it, and names each fault. */
export const unchecked = (body: object) => body as never;

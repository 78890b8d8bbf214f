import { z } from "zod";
import { invalidSetting, TOKEN } from "./client.ts";

const text = z.string("is not set");
const url = (protocol: RegExp, example: string) =>
  text.refine((value) => protocol.test(value) && URL.canParse(value), `must be a URL such as ${example}`);
const token = text.regex(TOKEN, "must be printable ASCII without spaces");

const workerShape = z.object({
  RESHARD_DATABASE_URL: url(/^postgres(ql)?:\/\//, "postgres://user:password@host:5432/reshard"),
  RESHARD_SECRET_KEY: text.regex(/^[0-9a-f]{64}$/i, "must be 64 hex digits"),
  RESHARD_REDIS_URL: url(/^rediss?:\/\//, "redis://host:6379").optional(),
  RESHARD_LOG_LEVEL: z
    .enum(["debug", "info", "warn", "error"], "must be debug, info, warn or error")
    .default("info"),
});

const listenerShape = workerShape.extend({
  RESHARD_TOKEN: token.optional(),
  RESHARD_READ_TOKEN: token.optional(),
  RESHARD_RATE_LIMIT: text
    .regex(/^[1-9]\d{0,8}$/, "must be a whole number of requests a second")
    .transform(Number)
    .optional(),
});

const probeShape = listenerShape.refine((env) => env.RESHARD_TOKEN || env.RESHARD_READ_TOKEN, {
  path: ["RESHARD_READ_TOKEN"],
  error: "is not set, and /metrics needs a token",
});

const serveShape = listenerShape
  .extend({ RESHARD_TOKEN: token })
  .refine((env) => env.RESHARD_TOKEN !== env.RESHARD_READ_TOKEN, {
    path: ["RESHARD_READ_TOKEN"],
    error: "must differ from RESHARD_TOKEN",
  });

export type ProbeSettings = z.infer<typeof probeShape>;
export type ServiceSettings = z.infer<typeof workerShape>;

/** An empty variable counts as unset. No message repeats a value. */
function read<T>(shape: z.ZodType<T>): T {
  const result = shape.safeParse(
    Object.fromEntries(Object.entries(process.env).filter(([, value]) => value)),
  );
  if (result.success) return result.data;
  throw invalidSetting(
    result.error.issues.map(({ path, message }) => `${path.join(".")} ${message}`).join("; "),
  );
}

export const workerSettings = () => read(workerShape);
export const probeSettings = () => read(probeShape);
export const serveSettings = () => read(serveShape);

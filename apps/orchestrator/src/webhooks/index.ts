import type { Feature } from "../feature.ts";

export const webhooks: Feature = { routes() {} };

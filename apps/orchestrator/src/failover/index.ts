import type { Feature } from "../feature.ts";

export const failover: Feature = { routes() {} };

import type { Feature } from "../feature.ts";

export const balancer: Feature = { routes() {} };

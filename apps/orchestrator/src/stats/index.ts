import type { Feature } from "../feature.ts";

export const stats: Feature = { routes() {} };

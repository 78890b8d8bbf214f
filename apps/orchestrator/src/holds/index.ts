import type { Feature } from "../feature.ts";

export const holds: Feature = { routes() {} };

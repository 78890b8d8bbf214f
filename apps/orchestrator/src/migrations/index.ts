import type { Feature } from "../feature.ts";

export const migrations: Feature = { routes() {} };

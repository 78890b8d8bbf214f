import type { Feature } from "../feature.ts";

export const plans: Feature = { routes() {} };

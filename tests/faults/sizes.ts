export const PAUSE_BUDGET_MS = 500;
export const BANK_SHARDS = 3;
export const MOVING_SHARDS = [0, 2];

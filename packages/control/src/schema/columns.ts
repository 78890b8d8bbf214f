import { bigint, customType, pgSchema, timestamp } from "drizzle-orm/pg-core";

export const control = pgSchema("reshard_control");

export const time = (name: string) => timestamp(name, { withTimezone: true });
export const serial = () => bigint("id", { mode: "number" }).generatedAlwaysAsIdentity();
// jsonb refuses some strings, and drizzle's own json column parses a string value twice.
export const json = <T>(name: string) =>
  customType<{ data: T }>({ dataType: () => "json", toDriver: (value) => JSON.stringify(value) })(name);

/** The columns in which a row keeps its `Lease`. The key is an advisory lock that the holder's session keeps. */
export const lease = () => ({
  leaseKey: bigint("lease_key", { mode: "bigint" }),
  leaseUntil: time("lease_until"),
});

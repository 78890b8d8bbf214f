/** Lets a test change a copy, which refuses the writes of ordinary sessions. */
export const PAST_THE_FENCE = "set session_replication_role = replica; set reshard.mover = on";

export const numbers = (table) =>
  `create table ${table} (id integer primary key, v integer); insert into ${table} select i, i from generate_series(1, 1000) i`;

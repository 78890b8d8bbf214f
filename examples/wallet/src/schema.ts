import { lookupTablesSql, outboxTablesSql } from "@reshard/router";

const keyTypes = ["uuid"] as const;

export const SCHEMA = `
create table accounts (
  account_id uuid primary key,
  email text not null,
  balance bigint not null check (balance >= 0)
);
${lookupTablesSql({ keyTypes })}${outboxTablesSql({ keyTypes })}`;

if (import.meta.main) console.log(SCHEMA);

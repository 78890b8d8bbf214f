create table accounts (
  id integer primary key,
  balance bigint not null
);

-- `write` names one write of one client. Neither it nor `id` is unique alone: a key that refused
-- a doubled write or a repeated sequence value would hide the fault from the audit.
create table appends (
  id bigserial,
  write text not null,
  accepted_by name not null default current_database(),
  accepted_at timestamptz not null default clock_timestamp(),
  primary key (id, write)
);

create table transfers (
  id bigint generated always as identity,
  write text not null,
  accepted_by name not null default current_database(),
  accepted_at timestamptz not null default clock_timestamp(),
  payer integer not null references accounts,
  payee integer not null references accounts,
  amount integer not null,
  primary key (id, write)
);

create index on transfers (payer);

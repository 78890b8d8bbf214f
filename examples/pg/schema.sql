create table orders (
  tenant_id bigint not null,
  id bigint generated always as identity,
  total numeric not null check (total >= 0),
  refunded boolean not null default false,
  primary key (tenant_id, id)
);

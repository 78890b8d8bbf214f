-- Turns the tables of bank.sql into tables that all shards share. Transfers follow their payer.
create table currencies (
  code text primary key,
  rate bigint not null
);
insert into currencies values ('EUR', 1);

alter table accounts add tenant text not null default current_setting('bank.tenant', true);
alter table appends add tenant text not null default current_setting('bank.tenant', true);
alter table transfers add currency text not null default 'EUR' references currencies;

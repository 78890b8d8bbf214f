create schema reshard;
grant usage on schema reshard to public;

create table reshard.format (version integer primary key);
insert into reshard.format values (1);

-- A row changes only when its shard changes hands: writers above READ COMMITTED lock it, and any
-- other update would fail them.
create table reshard.ownership (
  keyspace text not null,
  shard integer not null,
  -- Null in the `rows` layout.
  schema_name text unique,
  owned boolean not null,
  owner text not null,
  epoch integer not null,
  primary key (keyspace, shard)
);

-- A keyspace of the `schemas` layout gains a shard with no new generation. Its nodes hear of it before the map does.
create table reshard.counts (keyspace text primary key, shards integer not null);

-- The latest attempt at each move. Every transaction of a worker locks and checks its row.
create table reshard.attempts (
  move uuid primary key,
  attempt integer not null
);

-- The shards that a move has a copy of on this node. In the `schemas` layout the copy's schema has the
-- shard's own name, or while it is hidden `retired_name`. While it has the shard's name, whatever else
-- would is under `aside_name`.
create table reshard.copies (
  keyspace text not null,
  shard integer not null,
  move uuid not null,
  gate integer not null,
  schema_name text,
  retired_name text,
  aside_name text,
  -- The node that the shard is about to go to from here.
  destination text,
  primary key (keyspace, shard)
);

-- The rest is the state of the node as a receiver. It commits together with what it describes.

create table reshard.streams (
  move uuid primary key,
  -- The copy holds every transaction of the other node whose commit starts before this position.
  position pg_lsn,
  -- The other node's schema fingerprint when the copy's definition was last complete.
  built_for text,
  -- The copy is to be dropped and made again from nothing.
  condemned boolean not null default false,
  -- The stream has met something that it cannot apply, so the copy must be refreshed from a snapshot.
  needs_refresh boolean not null default false,
  -- Set if this is no move, but the stream that keeps a keyspace's reference tables current.
  feeds text,
  -- The position in this node's log at which it became the owner.
  opened_at pg_lsn,
  -- Which servers and timelines the two nodes were when the stream began. With others, `position` means nothing.
  lineages text,
  -- Written at the commit point: the pause's marker, and the server and timeline that had applied it.
  given_at pg_lsn,
  given_to text,
  -- The other node's marker, written once it is applied. A standby that has this has the whole copy.
  sealed_at pg_lsn,
  -- The statements that put the tables into the operator's publications when this node is opened, and those
  -- that put them back into the ones that they left when it gave the shards up.
  joins text[] not null default '{}',
  rejoins text[] not null default '{}'
);

create table reshard.objects (
  move uuid not null,
  key text not null,
  made bigint generated always as identity,
  definition jsonb not null,
  -- For a table: which incarnation of the other node's table its rows came from.
  version text,
  primary key (move, key)
);

create table reshard.chunks (
  move uuid not null,
  key text not null,
  first_block bigint not null,
  -- Null in a table's last chunk, which also covers whatever the table grows by.
  end_block bigint,
  filenode oid not null,
  row_count bigint not null,
  byte_count bigint not null,
  primary key (move, key, first_block)
);

create table reshard.proofs (
  move uuid not null,
  key text not null,
  row_count bigint not null,
  took_ms double precision not null,
  primary key (move, key)
);

name: wallet
nodes: [pg1]
layout:
  kind: rows
  tables:
    public.accounts: account_id
    public.lookup_entries: shard_key
    public.lookup_claims: shard_key
    public.outbox_messages: shard_key
    public.outbox_receipts: shard_key
routing: { kind: hash, shards: 64 }

import type { DeployedNode } from "../deployment.ts";
import { type Bank, type BankShard, OPENING_BALANCE } from "./bank.ts";

/** Each list names the faults of its kind, as "shard 3: routed-1:17". */
export interface Faults {
  /** Acknowledged writes that the owner lacks, or has under another sequence value. */
  lost: string[];
  doubled: string[];
  /** Rows of writes that surely failed, or that no client made. */
  phantom: string[];
  /** Accounts that are missing, or whose balance is not what the transfers add up to. */
  unbalanced: string[];
  repeatedIds: string[];
  /** Shards whose writes went from one node to another more often than the shard did. */
  twoOwners: string[];
}

export interface Audit extends Faults {
  ok: boolean;
  /** Every fault, with its kind. */
  problems: string[];
}

/** The shard's part of each table, as common table expressions. */
function ownRows({ sharesTables }: Bank, { schema, key }: BankShard): string {
  const only = (condition: string) => (sharesTables ? `where ${condition}` : "");
  return `accounts as (select * from ${schema}.accounts ${only(`tenant = '${key}'`)}),
    appends as (select * from ${schema}.appends ${only(`tenant = '${key}'`)}),
    transfers as (select * from ${schema}.transfers ${only("payer in (select id from accounts)")})`;
}

function checks(first: number, last: number, epoch: number): Record<keyof Faults, string> {
  return {
    lost: `
      select write from told where outcome = 'acknowledged'
      and not exists (select from stored where (write, id) = (told.write, told.id))`,
    doubled: "select write from stored group by write having count(*) > 1",
    phantom: `
      select write from stored
      where not exists (select from told where write = stored.write and outcome <> 'failed')`,
    unbalanced: `
      select 'account ' || id
      from generate_series(${first}, ${last}) id
      full join accounts using (id)
      left join (select payer, sum(amount) from transfers group by 1) paid (id, total) using (id)
      left join (select payee, sum(amount) from transfers group by 1) got (id, total) using (id)
      where id not between ${first} and ${last}
         or balance is distinct from ${OPENING_BALANCE} - coalesce(paid.total, 0) + coalesce(got.total, 0)`,
    repeatedIds: "select kind || ' ' || id from stored group by kind, id having count(distinct write) > 1",
    twoOwners: `
      select count(*) || ' handovers by epoch ${epoch}'
      from (select accepted_by <> lag(accepted_by) over (order by accepted_at) as changed from stored) steps
      where changed having count(*) >= ${epoch}`,
  };
}

async function auditShard(bank: Bank, own: BankShard, owner: DeployedNode, epoch: number) {
  const { id, accountsAfter } = own;
  const told = bank.journal.writes.filter(({ shard }) => shard === id);
  const found = Object.entries(checks(accountsAfter + 1, accountsAfter + bank.accounts, epoch)).map(
    ([kind, sql]) => `select '${kind}' as kind, fault from (${sql}) faults (fault)`,
  );
  return owner.query<{ kind: keyof Faults; fault: string }>(
    `with told as (select * from unnest($1::text[], $2::text[], $3::bigint[]) told (write, outcome, id)),
     ${ownRows(bank, own)},
     stored as (
       select 'transfers' as kind, id, write, accepted_by, accepted_at from transfers
       union all select 'appends', id, write, accepted_by, accepted_at from appends)
     ${found.join(" union all ")}`,
    [told.map(({ name }) => name), told.map(({ outcome }) => outcome), told.map((write) => write.id)],
  );
}

/** Compares what the clients were told with what the shards' owners hold, in plain SQL. Stop the workloads first. */
export async function audit(bank: Bank): Promise<Audit> {
  const faults: Faults = {
    lost: [],
    doubled: [],
    phantom: [],
    unbalanced: [],
    repeatedIds: [],
    twoOwners: [],
  };
  const map = await bank.map();
  for (const shard of bank.shards) {
    const place = map.shards.find(({ id }) => id === shard.id);
    if (!place) throw new Error(`The map has no shard ${shard.id}`);
    for (const { kind, fault } of await auditShard(bank, shard, bank.fleet.node(place.node), place.epoch)) {
      faults[kind].push(`shard ${shard.id}: ${fault}`);
    }
  }
  const problems = Object.entries(faults).flatMap(([kind, list]) =>
    list.map((fault: string) => `${kind}: ${fault}`),
  );
  return { ...faults, problems, ok: problems.length === 0 };
}

import {
  audit,
  type Bank,
  createBank,
  type PostgresServer,
  startDeployment,
  startSeveral,
  startWorkload,
} from "@reshard/sandbox";
import { count } from "@reshard/units";
import { keepRunning } from "./keep.ts";
import { moveShard } from "./move.ts";
import { heading, type Moved, printTable, report } from "./report.ts";
import { exitOnSignals, program } from "./shell.ts";

const SHARDS = 6;
const ACCOUNTS = 200_000;

async function showMap(bank: Bank): Promise<void> {
  const { nodes, shards } = await bank.map();
  const held = (name: string) => shards.filter(({ node }) => node === name).map(({ id }) => id);
  printTable(
    nodes.map(({ name }) => [name, held(name).length > 0 ? `shards ${held(name).join(", ")}` : "empty"]),
  );
}

/** Moves two shards to a new node under load, on servers of its own, and audits every write. */
export async function demo({ keep }: { keep: boolean }): Promise<void> {
  exitOnSignals();

  heading("Starting a control database, three PostgreSQL nodes and reshard");
  await using stack = new AsyncDisposableStack();
  const [control, ...servers] = await startSeveral(stack, 4);
  const fleet = stack.use(await startDeployment(program, control as PostgresServer, servers));
  printTable(
    servers.map(({ major, port }, index) => [`pg${index + 1}`, `PostgreSQL ${major} on port ${port}`]),
  );

  heading(`Filling ${SHARDS} shards with ${count(ACCOUNTS)} accounts each`);
  const bank = await createBank(fleet, {
    shards: SHARDS,
    accounts: ACCOUNTS,
    nodes: fleet.nodes.slice(0, 2),
  });
  await showMap(bank);

  heading("Starting transfers: 4 clients through the router, 2 straight to the nodes");
  const workload = stack.use(await startWorkload(bank, { routed: 4, direct: 2 }));
  await workload.advance(100);

  const moves: Moved[] = [];
  for (const shard of [0, 1]) {
    heading(`Moving shard ${shard} to pg3, with ${count(bank.journal.counts.acknowledged)} writes so far`);
    moves.push(await moveShard(fleet, bank.keyspace, shard, "pg3"));
    await workload.advance(50);
  }
  await workload.stop();

  heading("The map now");
  await showMap(bank);

  heading("Auditing every shard on its owner, in plain SQL");
  if (!report(bank.journal, await audit(bank), moves)) process.exitCode = 1;

  if (keep) await keepRunning(fleet, bank.keyspace);
}

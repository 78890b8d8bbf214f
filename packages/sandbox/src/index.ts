// Throwaway PostgreSQL servers, a reshard over them, and a workload with an audit. `reshard demo` and `reshard sandbox`
// run on these, and the test kit builds on them.
export { type Audit, audit } from "./bank/audit.ts";
export { type Bank, type BankOptions, type BankShard, createBank } from "./bank/bank.ts";
export { type Gap, Journal, type Write } from "./bank/journal.ts";
export { startWorkload, type Workload, type WorkloadOptions } from "./bank/workload.ts";
export { append } from "./bank/write.ts";
export { type LocalDeployment, newSecrets, startDeployment, waitUntilListening } from "./deployment.ts";
export {
  onFreePort,
  openPool,
  openSession,
  type PostgresOptions,
  type PostgresServer,
  startPostgres,
  startSeveral,
  withSession,
} from "./postgres.ts";
export { type Child, run, startChild } from "./processes/child.ts";
export { makeScratch } from "./processes/scratch.ts";
export { processTree, signalAll, stillRunning } from "./processes/tree.ts";
export { serverUser } from "./processes/user.ts";
export { cached, cacheFolder } from "./programs/cache.ts";
export { findPostgres, lookForPostgres } from "./programs/find.ts";
export { aptInstall, findOrInstall, installFromConda } from "./programs/install.ts";
export { entriesOf, onPath } from "./programs/path.ts";
export { DEFAULT_TIMEOUT_MS, until } from "./until.ts";

export { describeHold } from "./participants/holds.ts";
export { protectStandbys } from "./participants/standbys.ts";
export { type NodeSessions, recover } from "./recovery.ts";
export { connectAsAttempt, recoverOnNodes, shardsInDoubt } from "./shards/in-doubt.ts";
export { prepareReverseStream, type Retirement } from "./shards/move.ts";
export { prepareShards } from "./shards/subject.ts";
export { NotNow, type Participant, type Pause, type Sessions, type Subject } from "./subject.ts";
export { switchOver } from "./switchover.ts";

import { type Command, InvalidArgumentError } from "commander";
import { decimal, list, shardList, wholeNumber } from "../options.ts";

/** commander would turn null into an empty string, so "off" stays a word until `withoutOff`. */
const OFF = "off";
const CAN_BE_OFF = ["retain", "maxBytesPerSecond", "maxReplicaLag", "minFreeSpace"];

const names = (text: string, earlier?: string[]) => list(text, earlier).filter(Boolean);

/** The flags of a move's options, to start it with or to change. Each is named as its field. */
export const withMoveOptions = (command: Command): Command =>
  command
    .option("--cutover <mode>", "auto (the default), or manual to wait for `move cutover`")
    .option("--max-pause-ms <ms>", "the longest that writes may wait (default 500)", wholeNumber)
    .option("--retain <duration>", "clean up this long after the cutover (default off: when asked)")
    .option("--max-snapshot-age <duration>", "the longest that a snapshot may live (default 10m)")
    .option("--publications <names>", "the target's publications that the tables join", names)
    .option("--acknowledge <codes>", "findings that you accept", names)
    .option("--connections <count>", "parallel copy connections (default 2)", wholeNumber)
    .option("--max-bytes-per-second <size>", "how fast to copy and to clean up (default off)")
    .option("--max-replica-lag <duration>", "wait while a standby lags by more (default 30s), or off")
    .option("--max-retained-wal <size>", "the most WAL that a slot may hold (default 16GB)")
    .option("--min-free-space <size>", "wait while less of a node's capacity is free (default 1GB), or off")
    .option("--ignore-standbys <names>", "standbys not to wait for, or * for all", names)
    .hook("preAction", withoutOff);

function withoutOff(command: Command): void {
  for (const name of CAN_BE_OFF) if (command.getOptionValue(name) === OFF) command.setOptionValue(name, null);
}

/** "60%" or "0.6". */
export const share = (text: string): number =>
  text.endsWith("%") ? decimal(text.slice(0, -1)) / 100 : decimal(text);

type Capacities = Record<string, { bytes?: string; load?: number }>;

/** "pg1=500GB", or "pg1=2000/s" for load. */
function capacities(text: string, earlier: Capacities = {}): Capacities {
  const all = new Map(Object.entries(earlier));
  for (const entry of list(text)) {
    const [, node, amount, perSecond] = /^([^=]+)=([^/]+)(\/s)?$/.exec(entry) ?? [];
    if (!node || !amount)
      throw new InvalidArgumentError("Expected such as pg1=500GB, or pg1=2000/s for load.");
    all.set(node, { ...all.get(node), ...(perSecond ? { load: decimal(amount) } : { bytes: amount }) });
  }
  return Object.fromEntries(all);
}

function timeWindow(text: string) {
  const [, from, to, timeZone] = /^(\d\d:\d\d)-(\d\d:\d\d)(?: (\S+))?$/.exec(text) ?? [];
  if (!from) throw new InvalidArgumentError('Expected such as 01:00-05:00, or "01:00-05:00 Europe/Oslo".');
  return { from, to, timeZone };
}

/** "0-3,7:pg2". */
export function moveList(text: string, earlier: object[] = []): object[] {
  const [shards, to, ...more] = text.split(":");
  if (!shards || !to || more.length > 0)
    throw new InvalidArgumentError("Expected shards and a node, such as 0-3,7:pg2.");
  return [...earlier, { shards: shardList(shards), to }];
}

export const withPlacingOptions = (command: Command): Command =>
  command
    .option("--by <measure>", "what to even out: count (the default), bytes or load")
    .option("--nodes <names>", "only these nodes take part", list)
    .option("--capacity <list>", "such as pg1=500GB,pg1=2000/s (default: each node's own)", capacities)
    .option("--headroom <share>", "the room to grow that a node with a capacity keeps (default 60%)", share)
    .option(
      "--tolerance <share>",
      "the difference in bytes or load that counts as even (default 10%)",
      share,
    );

export const withRunningOptions = (command: Command): Command =>
  withMoveOptions(
    command
      .option("--moves-per-node <count>", "the most moves at work on one node (default 2)", wholeNumber)
      .option(
        "--window <times>",
        "start moves only then, such as 01:00-05:00 (UTC, or add a zone)",
        timeWindow,
      ),
  );

import type { Command } from "commander";
import { list, wholeNumber } from "./parse.ts";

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

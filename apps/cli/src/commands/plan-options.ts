import { type Command, InvalidArgumentError } from "commander";
import { withMoveOptions } from "./move-options.ts";
import { decimal, list, shardList, wholeNumber } from "./parse.ts";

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

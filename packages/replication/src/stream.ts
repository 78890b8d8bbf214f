import type { Verification } from "@reshard/contract";
import type { Brakes } from "./link/brakes.ts";
import type { NodeLink } from "./link/node-link.ts";
import type { Limits, ProgressSink } from "./link/supervisor.ts";

/** Rows of one table that are not the same on the source and the target. */
export type Mismatch = Verification["mismatches"][number];

/**
 * One target that follows one source. Which rows it carries is said by its `SourceTables`. A stream keeps no
 * state of its own: how far it has come is recorded on the target, so any attempt can take it up.
 */
export interface Stream {
  /** The UUID under which the target records this stream's copy. */
  readonly key: string;
  readonly source: NodeLink;
  readonly target: NodeLink;
  /** The name of the publication and of the slot on the source. */
  readonly slot: string;
  /** Names the servers and timelines of both ends. If it differs from the recorded one, a node has failed over. */
  readonly lineages: string;
  /** Fires when the stream is closed, or its attempt ends. */
  readonly signal: AbortSignal;
  readonly limits: Limits;
  readonly progress: ProgressSink;
  /** Streams that share them share one limit on bytes per second. */
  readonly brakes: Brakes;
  /** Announces a step. Copy and index do so only if they have work left. */
  enter(step: "copy" | "index" | "catch-up" | "verify"): Promise<void>;
  /** Tells the operator of something that has happened. */
  event(kind: string, message: string): Promise<void>;
  /** Awaited before any repair, so that no crash can hide that the copy needed one. */
  reportMismatches(found: Mismatch[]): Promise<void>;
  /** Counts a failure that deserves only a few retries, and says whether it has had them. */
  isOutOfRetries(code: "slot-lost" | "refreshing"): boolean;
  /** Lets work run until the stream is closed. If it fails before that, the attempt ends. */
  background(work: Promise<unknown>): void;
}

import type { Verification } from "@reshard/contract";
import { formatLsn, type Lsn } from "@reshard/postgres";
import type { Stream } from "../../runtime/stream.ts";

type Mismatch = Verification["mismatches"][number];

const MAX_MISMATCHES = 100;

/** Recorded before anything is repaired, so that no crash can lead to an automatic cutover after it. */
export async function reportMismatches({ lease, move, target }: Stream, found: Mismatch[]): Promise<void> {
  const mismatches = [...(move.verification?.mismatches ?? []), ...found].slice(-MAX_MISMATCHES);
  const at = new Date().toISOString();
  await lease.recordVerification(
    { ok: false, tables: 0, rows: "0", lsn: null, at, repaired: false, mismatches },
    true,
  );
  for (const { table, keys } of found.slice(0, MAX_MISMATCHES)) {
    await lease.event("mismatch", `${table} differs on ${target.name}: ${keys.join(", ")}`);
  }
}

export async function reportAgreement({ lease, move, target, id }: Stream, lsn: Lsn): Promise<void> {
  const [proved] = await target.rows<{ tables: number; rows: string }>(
    `select count(*)::integer as tables, coalesce(sum(row_count), 0)::text as rows from reshard.proofs where move = ${id}`,
  );
  const mismatches = move.verification?.mismatches ?? [];
  const outcome = {
    ok: true,
    lsn: formatLsn(lsn),
    at: new Date().toISOString(),
    repaired: mismatches.length > 0,
  };
  await lease.recordVerification({ tables: 0, rows: "0", ...proved, ...outcome, mismatches }, false);
}

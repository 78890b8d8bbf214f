import type {
  Creation,
  CreationRequest,
  DoctorReport,
  Drift,
  DryRun,
  HomeAnswer,
  HomeRequest,
  KeyspaceRequest,
  MigrationPreview,
  MoveRequest,
  NodeChange,
  NodeRequest,
  Page,
  PlanRequest,
  Rehearsal,
  RoutingAnswer,
} from "@reshard/contract";
import type { ChangeRequest, Inspection, InspectionRequest, RowsLayout } from "@reshard/shardmap";
import type { MoveRow } from "../moves/rows.ts";
import type { Keyspace, Placement } from "../stores/maps.ts";
import type { RunRequest } from "../stores/migrations.ts";
import type { Node } from "../stores/nodes.ts";
import type { Plan } from "../stores/plans.ts";
import type { StoredStats } from "../stores/stats.ts";

/**
 * The operations that the orchestrator may request, with what each takes and gives. The worker's `requestHandlers`
 * must have a handler for each. Both values are structured-cloned: dates and maps survive, classes do not.
 */
export interface Requests {
  diagnose: { input: null; result: DoctorReport };
  repair: { input: null; result: DoctorReport };
  "claim-shards": { input: { node: string; keyspace: string; shards: number[] }; result: Placement[] };

  "add-node": { input: NodeRequest; result: Node };
  "change-node": { input: { name: string } & NodeChange; result: Node };
  "remove-node": { input: string; result: Node };
  "inspect-node": { input: { node: string; request: InspectionRequest }; result: Inspection };

  "register-keyspace": { input: KeyspaceRequest; result: Keyspace };
  "rehearse-registration": { input: KeyspaceRequest; result: Rehearsal };
  "create-keyspace": { input: CreationRequest; result: Creation };
  "unregister-keyspace": { input: { keyspace: string; force: boolean }; result: Keyspace };
  "change-layout": { input: { keyspace: string; layout: RowsLayout }; result: unknown };
  "change-home": { input: { keyspace: string } & HomeRequest; result: HomeAnswer };
  "change-routing": {
    input: {
      keyspace: string;
      id: string;
      request: ChangeRequest;
      generation?: number | undefined;
      dryRun: boolean;
    };
    result: RoutingAnswer;
  };

  "preview-migrations": { input: RunRequest; result: MigrationPreview };
  "report-drift": { input: { keyspace: string; page: Page }; result: Drift };
  measure: { input: { keyspace: string; watchMs: number }; result: StoredStats };
  "refresh-stats": { input: string; result: StoredStats };

  "start-move": { input: { id: string; request: MoveRequest }; result: MoveRow };
  "rehearse-move": { input: MoveRequest; result: DryRun };
  "check-publications": { input: { targets: string[]; publications: string[] }; result: unknown };
  "propose-plan": { input: { id: string; request: PlanRequest }; result: Plan };
  "start-plan": { input: string; result: Plan };
}

export type RequestKind = keyof Requests;

/** Those behind a GET, which must answer when the control database takes no writes. They change nothing there. */
export const READ_ONLY = new Set<RequestKind>(["diagnose", "report-drift"]);

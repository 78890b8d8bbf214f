CREATE UNLOGGED TABLE "reshard_control"."leases" (
	"kind" text NOT NULL,
	"subject" text NOT NULL,
	"lease_key" bigint,
	"lease_until" timestamp with time zone,
	"not_before" timestamp with time zone,
	CONSTRAINT "leases_kind_subject_pk" PRIMARY KEY("kind","subject")
);
--> statement-breakpoint
CREATE UNLOGGED TABLE "reshard_control"."operations" (
	"id" uuid PRIMARY KEY NOT NULL,
	"kind" text NOT NULL,
	"caller" bigint NOT NULL,
	"input" text NOT NULL,
	"outcome" text,
	"lease_key" bigint,
	"lease_until" timestamp with time zone,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
ALTER TABLE "reshard_control"."migration_runs" DROP COLUMN "runner";--> statement-breakpoint
ALTER TABLE "reshard_control"."migration_runs" DROP COLUMN "lease_until";--> statement-breakpoint
CREATE UNLOGGED TABLE "reshard_control"."survey" (
	"single" boolean PRIMARY KEY DEFAULT true NOT NULL,
	"wanted_at" timestamp with time zone NOT NULL,
	"surveyed_at" timestamp with time zone,
	"figures" json
);
--> statement-breakpoint
ALTER TABLE "reshard_control"."idempotency_keys" ADD COLUMN "lease_key" bigint;--> statement-breakpoint
ALTER TABLE "reshard_control"."plans" DROP COLUMN "runner", DROP COLUMN "runner_until";--> statement-breakpoint
ALTER TABLE "reshard_control"."stats" DROP COLUMN "tried_at";--> statement-breakpoint
-- Takes a topic and the column that holds the subject. The topics are listed in packages/control/src/changes.ts.
CREATE FUNCTION "reshard_control"."announce_change"() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
	subject text;
BEGIN
	EXECUTE format('SELECT ($1).%I::text', TG_ARGV[1]) INTO subject USING CASE TG_OP WHEN 'DELETE' THEN OLD ELSE NEW END;
	PERFORM pg_notify('reshard_changes', TG_ARGV[0] || ' ' || subject);
	RETURN NULL;
END $$;
--> statement-breakpoint
-- Not in_doubt: it is set just before a pause, which the listeners' queries would lengthen.
CREATE TRIGGER "announce" AFTER INSERT OR UPDATE OF state, phase, goal, options, pause_requested, approved, lease_key, not_before ON "reshard_control"."moves"
	FOR EACH ROW EXECUTE FUNCTION "reshard_control"."announce_change"('moves', 'id');
--> statement-breakpoint
-- Every command sets one of these two, and the holder's own writes do so only when its lease begins or ends.
CREATE TRIGGER "announce_commands" AFTER UPDATE OF not_before, lease_key ON "reshard_control"."moves"
	FOR EACH ROW EXECUTE FUNCTION "reshard_control"."announce_change"('commands', 'id');
--> statement-breakpoint
CREATE TRIGGER "announce_progress" AFTER UPDATE OF progress, verification, error ON "reshard_control"."moves"
	FOR EACH ROW EXECUTE FUNCTION "reshard_control"."announce_change"('progress', 'id');
--> statement-breakpoint
CREATE TRIGGER "announce" AFTER INSERT ON "reshard_control"."events"
	FOR EACH ROW EXECUTE FUNCTION "reshard_control"."announce_change"('progress', 'move');
--> statement-breakpoint
CREATE TRIGGER "announce" AFTER INSERT OR UPDATE OR DELETE ON "reshard_control"."balancers"
	FOR EACH ROW EXECUTE FUNCTION "reshard_control"."announce_change"('balancers', 'keyspace');
--> statement-breakpoint
CREATE TRIGGER "announce" AFTER INSERT OR UPDATE OF next_attempt_at ON "reshard_control"."deliveries"
	FOR EACH ROW EXECUTE FUNCTION "reshard_control"."announce_change"('deliveries', 'webhook');
--> statement-breakpoint
CREATE TRIGGER "announce" AFTER INSERT OR UPDATE OR DELETE ON "reshard_control"."holds"
	FOR EACH ROW EXECUTE FUNCTION "reshard_control"."announce_change"('holds', 'id');
--> statement-breakpoint
CREATE TRIGGER "announce" AFTER INSERT OR UPDATE OR DELETE ON "reshard_control"."keyspaces"
	FOR EACH ROW EXECUTE FUNCTION "reshard_control"."announce_change"('keyspaces', 'name');
--> statement-breakpoint
CREATE TRIGGER "announce" AFTER INSERT OR UPDATE OF state, cancel_requested ON "reshard_control"."migration_runs"
	FOR EACH ROW EXECUTE FUNCTION "reshard_control"."announce_change"('migration_runs', 'id');
--> statement-breakpoint
CREATE TRIGGER "announce" AFTER INSERT OR UPDATE OR DELETE ON "reshard_control"."nodes"
	FOR EACH ROW EXECUTE FUNCTION "reshard_control"."announce_change"('nodes', 'name');
--> statement-breakpoint
CREATE TRIGGER "announce" AFTER UPDATE OF outcome OR DELETE ON "reshard_control"."operations"
	FOR EACH ROW EXECUTE FUNCTION "reshard_control"."announce_change"('operations', 'id');
--> statement-breakpoint
CREATE TRIGGER "announce" AFTER INSERT OR UPDATE OF revision ON "reshard_control"."plans"
	FOR EACH ROW EXECUTE FUNCTION "reshard_control"."announce_change"('plans', 'id');
--> statement-breakpoint
CREATE TRIGGER "announce" AFTER INSERT ON "reshard_control"."sidecars"
	FOR EACH ROW EXECUTE FUNCTION "reshard_control"."announce_change"('sidecars', 'keyspace');
--> statement-breakpoint
CREATE TRIGGER "announce_awaited" AFTER UPDATE OF awaited ON "reshard_control"."sidecars"
	FOR EACH ROW WHEN (OLD.awaited <> NEW.awaited) EXECUTE FUNCTION "reshard_control"."announce_change"('sidecars', 'keyspace');

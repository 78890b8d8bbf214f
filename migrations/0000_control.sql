CREATE SCHEMA IF NOT EXISTS "reshard_control";
--> statement-breakpoint
CREATE TABLE "reshard_control"."audit" (
	"id" bigint GENERATED ALWAYS AS IDENTITY (sequence name "reshard_control"."audit_id_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"at" timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
	"access" text NOT NULL,
	"address" text NOT NULL,
	"stated_user" text,
	"method" text NOT NULL,
	"path" text NOT NULL,
	"input" json,
	"status" integer,
	"code" text,
	"location" text,
	CONSTRAINT "audit_id_pk" PRIMARY KEY("id")
);
--> statement-breakpoint
CREATE TABLE "reshard_control"."balancers" (
	"keyspace" text NOT NULL,
	"settings" json NOT NULL,
	"revision" integer DEFAULT 0 NOT NULL,
	"streak" integer DEFAULT 0 NOT NULL,
	"note" text,
	"plan" uuid,
	"looked_at" timestamp with time zone,
	"next_look_at" timestamp with time zone DEFAULT now() NOT NULL,
	CONSTRAINT "balancers_keyspace_pk" PRIMARY KEY("keyspace")
);
--> statement-breakpoint
CREATE TABLE "reshard_control"."holds" (
	"id" text PRIMARY KEY NOT NULL,
	"keyspace" text,
	"reason" text NOT NULL,
	"ttl_ms" integer NOT NULL,
	"granted_at" timestamp with time zone,
	"expires_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "reshard_control"."idempotency_keys" (
	"key" text PRIMARY KEY NOT NULL,
	"fingerprint" text NOT NULL,
	"resource" uuid DEFAULT gen_random_uuid() NOT NULL,
	"busy_until" timestamp with time zone NOT NULL,
	"status" integer,
	"response" text,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "reshard_control"."keyspaces" (
	"name" text PRIMARY KEY NOT NULL,
	"layout" json NOT NULL,
	"routing" json NOT NULL,
	"generation" integer DEFAULT 1 NOT NULL,
	"changing" json,
	"heir" text,
	"description" text,
	"version" integer NOT NULL,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "reshard_control"."map_versions" (
	"keyspace" text NOT NULL,
	"version" integer NOT NULL,
	"at" timestamp with time zone DEFAULT now() NOT NULL,
	"reason" text NOT NULL,
	"move" uuid,
	"nodes" json,
	"layout" json,
	"routing" json,
	"generation" integer,
	"shard_count" integer,
	"change" json,
	"change_id" uuid,
	CONSTRAINT "map_versions_keyspace_version_pk" PRIMARY KEY("keyspace","version")
);
--> statement-breakpoint
CREATE TABLE "reshard_control"."placements" (
	"keyspace" text NOT NULL,
	"shard" integer NOT NULL,
	"version" integer NOT NULL,
	"node" text NOT NULL,
	"epoch" integer NOT NULL,
	CONSTRAINT "placements_keyspace_shard_version_pk" PRIMARY KEY("keyspace","shard","version")
);
--> statement-breakpoint
CREATE TABLE "reshard_control"."creations" (
	"keyspace" text PRIMARY KEY NOT NULL
);
--> statement-breakpoint
CREATE TABLE "reshard_control"."migration_runs" (
	"id" uuid PRIMARY KEY NOT NULL,
	"keyspace" text NOT NULL,
	"files" json NOT NULL,
	"options" json NOT NULL,
	"state" text DEFAULT 'queued' NOT NULL,
	"progress" json,
	"error" json,
	"cancel_requested" boolean DEFAULT false NOT NULL,
	"runner" uuid,
	"lease_until" timestamp with time zone,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL,
	"finished_at" timestamp with time zone
);
--> statement-breakpoint
CREATE TABLE "reshard_control"."events" (
	"id" bigint GENERATED ALWAYS AS IDENTITY (sequence name "reshard_control"."events_id_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"move" uuid NOT NULL,
	"at" timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
	"kind" text NOT NULL,
	"message" text NOT NULL,
	CONSTRAINT "events_move_id_pk" PRIMARY KEY("move","id")
);
--> statement-breakpoint
CREATE TABLE "reshard_control"."ledger" (
	"id" bigint GENERATED ALWAYS AS IDENTITY (sequence name "reshard_control"."ledger_id_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"move" uuid NOT NULL,
	"node" text NOT NULL,
	"kind" text NOT NULL,
	"name" text NOT NULL,
	"detail" json,
	CONSTRAINT "ledger_move_node_kind_name_pk" PRIMARY KEY("move","node","kind","name")
);
--> statement-breakpoint
CREATE TABLE "reshard_control"."moves" (
	"id" uuid PRIMARY KEY NOT NULL,
	"kind" text DEFAULT 'shards' NOT NULL,
	"keyspace" text NOT NULL,
	"from_node" text NOT NULL,
	"to_node" text NOT NULL,
	"shards" json NOT NULL,
	"options" json NOT NULL,
	"state" text DEFAULT 'queued' NOT NULL,
	"phase" text DEFAULT 'check' NOT NULL,
	"goal" text DEFAULT 'move' NOT NULL,
	"attempt" integer DEFAULT 0 NOT NULL,
	"pause_requested" boolean DEFAULT false NOT NULL,
	"approved" boolean DEFAULT false NOT NULL,
	"repaired" boolean DEFAULT false NOT NULL,
	"in_doubt" boolean DEFAULT false NOT NULL,
	"lease_key" bigint,
	"lease_until" timestamp with time zone,
	"not_before" timestamp with time zone,
	"retries" integer DEFAULT 0 NOT NULL,
	"progress" json,
	"verification" json,
	"error" json,
	"pause_ms" double precision,
	"rollback_pause_ms" double precision,
	"handover" json,
	"rollback_handover" json,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL,
	"switched_at" timestamp with time zone,
	"rolled_back_at" timestamp with time zone,
	"finished_at" timestamp with time zone
);
--> statement-breakpoint
CREATE TABLE "reshard_control"."moving_shards" (
	"keyspace" text NOT NULL,
	"shard" integer NOT NULL,
	"move" uuid NOT NULL,
	CONSTRAINT "moving_shards_keyspace_shard_pk" PRIMARY KEY("keyspace","shard")
);
--> statement-breakpoint
CREATE TABLE "reshard_control"."fleet" (
	"only_row" boolean PRIMARY KEY DEFAULT true NOT NULL,
	"id" uuid DEFAULT gen_random_uuid() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "reshard_control"."nodes" (
	"name" text PRIMARY KEY NOT NULL,
	"url" text NOT NULL,
	"sealed_url" text,
	"client_url" text,
	"identity" text NOT NULL,
	"region" text,
	"weight" double precision NOT NULL,
	"capacity" text,
	"timeline" integer DEFAULT 1 NOT NULL,
	"promoted_at" timestamp with time zone,
	"settled" boolean DEFAULT true NOT NULL,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "reshard_control"."plans" (
	"id" uuid PRIMARY KEY NOT NULL,
	"keyspace" text NOT NULL,
	"goal" text NOT NULL,
	"origin" text NOT NULL,
	"blueprint" json NOT NULL,
	"options" json NOT NULL,
	"findings" json NOT NULL,
	"warnings" json NOT NULL,
	"state" text DEFAULT 'proposed' NOT NULL,
	"orders" json,
	"change" text,
	"fault" json,
	"error" json,
	"waiting_for" text,
	"revision" integer DEFAULT 0 NOT NULL,
	"runner" uuid,
	"runner_until" timestamp with time zone,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL,
	"changed_at" timestamp with time zone DEFAULT now() NOT NULL,
	"started_at" timestamp with time zone,
	"finished_at" timestamp with time zone
);
--> statement-breakpoint
CREATE TABLE "reshard_control"."reservations" (
	"node" text NOT NULL,
	"plan" uuid NOT NULL,
	"keyspace" text NOT NULL,
	"kind" text NOT NULL,
	"key" json,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL,
	CONSTRAINT "reservations_node_plan_pk" PRIMARY KEY("node","plan")
);
--> statement-breakpoint
CREATE TABLE "reshard_control"."pauses" (
	"move" uuid PRIMARY KEY NOT NULL,
	"id" uuid NOT NULL,
	"expires_at" timestamp with time zone NOT NULL,
	"committing" boolean NOT NULL
);
--> statement-breakpoint
CREATE TABLE "reshard_control"."sidecars" (
	"id" uuid PRIMARY KEY NOT NULL,
	"name" text NOT NULL,
	"keyspace" text NOT NULL,
	"version" integer NOT NULL,
	"paused" uuid[] NOT NULL,
	"problem" text,
	"grace_ms" integer NOT NULL,
	"awaited" boolean NOT NULL,
	"seen_at" timestamp with time zone NOT NULL,
	"healthy_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "reshard_control"."stats" (
	"keyspace" text NOT NULL,
	"tried_at" timestamp with time zone DEFAULT now() NOT NULL,
	"measured_at" timestamp with time zone,
	"measurement" json,
	"baselines" json,
	CONSTRAINT "stats_keyspace_pk" PRIMARY KEY("keyspace")
);
--> statement-breakpoint
CREATE TABLE "reshard_control"."deliveries" (
	"id" bigint GENERATED ALWAYS AS IDENTITY (sequence name "reshard_control"."deliveries_id_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"message" uuid PRIMARY KEY DEFAULT gen_random_uuid() NOT NULL,
	"webhook" uuid NOT NULL,
	"type" text NOT NULL,
	"body" text NOT NULL,
	"attempts" integer DEFAULT 0 NOT NULL,
	"next_attempt_at" timestamp with time zone DEFAULT now(),
	"last_error" text,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL,
	"delivered_at" timestamp with time zone
);
--> statement-breakpoint
CREATE TABLE "reshard_control"."webhooks" (
	"id" uuid PRIMARY KEY NOT NULL,
	"name" text NOT NULL,
	"origin" text NOT NULL,
	"sealed_url" text NOT NULL,
	"sealed_secret" text NOT NULL,
	"events" text[] NOT NULL,
	"keyspace" text,
	"timeout_ms" integer NOT NULL,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL,
	CONSTRAINT "webhooks_name_unique" UNIQUE("name")
);
--> statement-breakpoint
ALTER TABLE "reshard_control"."balancers" ADD CONSTRAINT "balancers_keyspace_keyspaces_name_fk" FOREIGN KEY ("keyspace") REFERENCES "reshard_control"."keyspaces"("name") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "reshard_control"."map_versions" ADD CONSTRAINT "map_versions_keyspace_keyspaces_name_fk" FOREIGN KEY ("keyspace") REFERENCES "reshard_control"."keyspaces"("name") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "reshard_control"."placements" ADD CONSTRAINT "placements_keyspace_keyspaces_name_fk" FOREIGN KEY ("keyspace") REFERENCES "reshard_control"."keyspaces"("name") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "reshard_control"."migration_runs" ADD CONSTRAINT "migration_runs_keyspace_keyspaces_name_fk" FOREIGN KEY ("keyspace") REFERENCES "reshard_control"."keyspaces"("name") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "reshard_control"."events" ADD CONSTRAINT "events_move_moves_id_fk" FOREIGN KEY ("move") REFERENCES "reshard_control"."moves"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "reshard_control"."ledger" ADD CONSTRAINT "ledger_move_moves_id_fk" FOREIGN KEY ("move") REFERENCES "reshard_control"."moves"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "reshard_control"."moving_shards" ADD CONSTRAINT "moving_shards_keyspace_keyspaces_name_fk" FOREIGN KEY ("keyspace") REFERENCES "reshard_control"."keyspaces"("name") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "reshard_control"."moving_shards" ADD CONSTRAINT "moving_shards_move_moves_id_fk" FOREIGN KEY ("move") REFERENCES "reshard_control"."moves"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "reshard_control"."plans" ADD CONSTRAINT "plans_keyspace_keyspaces_name_fk" FOREIGN KEY ("keyspace") REFERENCES "reshard_control"."keyspaces"("name") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "reshard_control"."reservations" ADD CONSTRAINT "reservations_node_nodes_name_fk" FOREIGN KEY ("node") REFERENCES "reshard_control"."nodes"("name") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "reshard_control"."reservations" ADD CONSTRAINT "reservations_plan_plans_id_fk" FOREIGN KEY ("plan") REFERENCES "reshard_control"."plans"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "reshard_control"."reservations" ADD CONSTRAINT "reservations_keyspace_keyspaces_name_fk" FOREIGN KEY ("keyspace") REFERENCES "reshard_control"."keyspaces"("name") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "reshard_control"."pauses" ADD CONSTRAINT "pauses_move_moves_id_fk" FOREIGN KEY ("move") REFERENCES "reshard_control"."moves"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "reshard_control"."sidecars" ADD CONSTRAINT "sidecars_keyspace_keyspaces_name_fk" FOREIGN KEY ("keyspace") REFERENCES "reshard_control"."keyspaces"("name") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "reshard_control"."stats" ADD CONSTRAINT "stats_keyspace_keyspaces_name_fk" FOREIGN KEY ("keyspace") REFERENCES "reshard_control"."keyspaces"("name") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "reshard_control"."deliveries" ADD CONSTRAINT "deliveries_webhook_webhooks_id_fk" FOREIGN KEY ("webhook") REFERENCES "reshard_control"."webhooks"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
CREATE INDEX "audit_by_access" ON "reshard_control"."audit" USING btree ("access","id");--> statement-breakpoint
CREATE INDEX "idempotency_keys_by_age" ON "reshard_control"."idempotency_keys" USING btree ("created_at");--> statement-breakpoint
CREATE INDEX "placements_by_version" ON "reshard_control"."placements" USING btree ("keyspace","version");--> statement-breakpoint
CREATE UNIQUE INDEX "one_migration_run" ON "reshard_control"."migration_runs" USING btree ("keyspace") WHERE finished_at is null;--> statement-breakpoint
CREATE INDEX "moves_by_age" ON "reshard_control"."moves" USING btree ("created_at");--> statement-breakpoint
CREATE INDEX "moves_unfinished" ON "reshard_control"."moves" USING btree ("keyspace") WHERE finished_at is null;--> statement-breakpoint
CREATE INDEX "plans_by_age" ON "reshard_control"."plans" USING btree ("created_at");--> statement-breakpoint
CREATE INDEX "plans_under_way" ON "reshard_control"."plans" USING btree ("keyspace") WHERE started_at is not null and finished_at is null;--> statement-breakpoint
CREATE INDEX "deliveries_by_webhook" ON "reshard_control"."deliveries" USING btree ("webhook","id");--> statement-breakpoint
CREATE INDEX "deliveries_pending" ON "reshard_control"."deliveries" USING btree ("webhook","id") WHERE next_attempt_at is not null;
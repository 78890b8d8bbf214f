ALTER TABLE "reshard_control"."idempotency_keys" ADD COLUMN "location" text;--> statement-breakpoint
ALTER TABLE "reshard_control"."moves" ADD COLUMN "failures" json;--> statement-breakpoint
ALTER TABLE "reshard_control"."moves" ADD COLUMN "reverse_stream_fault" json;--> statement-breakpoint
UPDATE "reshard_control"."moves" SET "reverse_stream_fault" = "error"
WHERE "finished_at" IS NULL AND "error"::text LIKE '{"code":"reverse-stream-broken"%';

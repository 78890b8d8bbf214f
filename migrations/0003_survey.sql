CREATE UNLOGGED TABLE "reshard_control"."survey" (
	"single" boolean PRIMARY KEY DEFAULT true NOT NULL,
	"wanted_at" timestamp with time zone NOT NULL,
	"surveyed_at" timestamp with time zone,
	"figures" json
);

import type { Command } from "commander";

/** Each is shown by the command that it names, and the first of each verb also by the verb's noun. */
const EXAMPLES = `
demo
demo --keep
sandbox
serve
serve --host 0.0.0.0 --port 7400 --no-worker
worker
worker --port 7401
apply -f cluster.yaml --dry-run
apply -f cluster.yaml
inspect --key tenant_id --node pg1 --out app.yaml
node add pg1 --url-env PG1_URL --region north
node list
node show pg1
node set pg1 --weight 2 --capacity 500GB
node claim pg1 app --shards 0-3
node remove pg3
keyspace add app --pattern shard_%04d --shards 64
keyspace create -f keyspace.yaml --dry-run
keyspace create app --from schema.sql --pattern shard_%04d --shards 64
keyspace update -f keyspace.yaml
keyspace list
keyspace show app
keyspace set app --description "Orders and invoices"
keyspace remove app
keyspace map app
keyspace map app --at 3
keyspace history app --limit 10
keyspace references app
keyspace home app pg2
keyspace route app 4711
map validate keyspace.yaml
route --keys tenants.txt --keyspace app --to keyspace.yaml
routing show app
routing pin app acme
routing split app 0 --at 5000
routing merge app 2 3
routing double app
routing halve app --dry-run
routing add-keys app acme globex --shard 2
routing add-shard app acme --node pg2 --schema tenant_acme
routing remove-keys app acme
routing salt app acme --count 8
routing unsalt app acme
routing add-member app d --weight 2
migrate app db/migrations
migrate app db/migrations --dry-run
migration drift app
migration list --keyspace app
migration show <id>
migration watch <id>
migration cancel <id>
move start app --shards 0-31 --to pg2 --watch
move start app --shards 0-31 --to pg2 --dry-run
move start app --shards 7 --to pg2 --cutover manual --retain 2h
move set <id> --max-bytes-per-second 20MB --max-replica-lag off
move list --state running
move show <id>
move watch <id>
move events <id>
move ledger <id>
move pause <id>
move resume <id> --watch
move cutover <id> --watch
move cancel <id>
move rollback <id> --watch
move cleanup <id> --watch
plan rebalance app --by bytes --retain 1h
plan drain app --node pg3 --retain 0 --watch
plan isolate app --key 4711 --node pg9
plan split app --shard 2 --to pg4
plan merge app --shards 2,5
plan moves app --move 0-3:pg2 --move 7:pg3
plan start <id> --watch
plan pause <id>
plan resume <id> --watch
plan cutover <id> --watch
plan cancel <id>
plan rollback <id> --watch
plan cleanup <id> --watch
plan set <id> --max-bytes-per-second 20MB
plan list --keyspace app
plan show <id>
plan watch <id>
plan reservations
plan release pg3
balancer set app --by load
balancer set app --mode run --by bytes --window 01:00-05:00 --split-above 50GB
balancer show app
balancer list
balancer off app
hold run --keyspace app -- ./manage.py migrate
hold take --reason "Black Friday" --ttl 86400
hold list
hold renew <id>
hold release <id>
pgbouncer run --keyspace app --file /etc/pgbouncer/reshard/app.ini --url-env CONSOLE_URL
pgbouncer list
stats app
stats app --seconds 30
stats app --shards --sort load --limit 10
doctor
doctor --fix
audit --path /keyspaces/app --user ana
audit --refused --json
webhook add deploys --url https://example.com/hooks/reshard --secret-env SECRET
webhook list
webhook show deploys
webhook set deploys --events move.failed
webhook remove deploys
webhook deliveries deploys
webhook retry deploys
webhook test deploys
api status
api metrics
api spec
`.split("\n");

function addTo(command: Command, name: string): string[] {
  const lines =
    command.commands.length > 0
      ? command.commands.flatMap((verb) => addTo(verb, `${name} ${verb.name()}`).slice(0, 1))
      : EXAMPLES.filter((line) => `${line} `.startsWith(`${name} `));
  command.addHelpText("after", ["\nExamples:", ...lines.map((line) => `  reshard ${line}`)].join("\n"));
  return lines;
}

export function addExamples(program: Command): void {
  for (const noun of program.commands) addTo(noun, noun.name());
}

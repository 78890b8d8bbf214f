// The error catalogue: every code that an error or a finding can have, with its HTTP status, whether it is
// transient, and its remedy. It is in this package, and not in the contract, because this package throws too.

export interface CodeTraits {
  /** What the API answers with. */
  status: number;
  /** The same work may succeed later with no change to it, so whatever retries tries it again. */
  transient: boolean;
  /** The hint of an error that gives none of its own. */
  remedy: string;
}

const codes =
  (transient: boolean) =>
  <Code extends string>(status: number, remedies: Record<Code, string>) =>
    Object.fromEntries(
      Object.entries(remedies).map(([code, remedy]) => [code, { status, transient, remedy }]),
    ) as Record<Code, CodeTraits>;
const transient = codes(true);
const fatal = codes(false);

export const errorCodes = {
  ...transient(409, {
    "home-not-ready": "Nothing was changed. Ask again after that.",
    interrupted: "Send the request again.",
    "lock-timeout": "Send the request again when that has ended.",
    "routing-changing":
      "Try again in a moment. If this lasts, a node cannot be reached, and the orchestrator's log names it.",
  }),
  ...transient(429, {
    "rate-limited": "Try again later, or raise RESHARD_RATE_LIMIT.",
    "too-many-streams": "Close one, or poll GET /moves/:id.",
  }),
  ...transient(503, {
    "control-unavailable": "Try again when it is back. Shards keep serving meanwhile.",
    "orchestrator-unreachable": "Start it with `reshard serve`, or set RESHARD_URL.",
    stopping: "Ask another one.",
  }),
  ...transient(422, {
    "connection-lost": "The move goes on by itself once the server answers.",
    "copy-incomplete":
      "Point the node at a server that has the cutover, or claim the shards on the old owner.",
    deposed: "Nothing to do: the next attempt goes on with it.",
    "map-unavailable": "Check that the orchestrator is running, and make the call again.",
    "node-is-standby": "Give the URL of its primary.",
    "node-unreachable": "Check that the server runs and that the URL is right.",
    "node-upgrade-blocked":
      "End the long transaction or dump, or wait for it. reshard keeps trying, and the application is not affected.",
    "pg-dump-interrupted": "Check the node and its URL.",
    "pgbouncer-unreachable": "Start PgBouncer, or correct the URL.",
    refreshing: "The move goes on by itself, and can cut over once a few seconds pass without such a change.",
    "stale-primary":
      "Stop the old primary, or point the node at the promoted server with `reshard node set`.",
  }),
  ...fatal(400, {
    "body-too-deep": "No request needs that. Check what made the body.",
    "confirmation-needed": "Add --yes. Nothing was changed.",
    "invalid-file": "Correct the file that the message names.",
    "invalid-json": "Send one JSON object.",
    "invalid-request": "The routes and their fields are on the orchestrator's page /docs.",
    "invalid-setting": "Correct the setting that the message names.",
    "password-in-argument": "Give the URL with --url-stdin or --url-env.",
  }),
  ...fatal(401, {
    unauthorized:
      "Send `Authorization: Bearer <token>` with the orchestrator's RESHARD_TOKEN or RESHARD_READ_TOKEN.",
  }),
  ...fatal(403, {
    "read-only-token": "Send the value of RESHARD_TOKEN.",
  }),
  ...fatal(404, {
    "unknown-balancer": "Give it one with `reshard balancer set`.",
    "unknown-hold": "Cutovers may have run meanwhile. List the holds with `reshard hold list`.",
    "unknown-key": "Add it with `reshard routing add-keys` or `add-shard`.",
    "unknown-keyspace": "List the keyspaces with `reshard keyspace list`.",
    "unknown-migration": "List the runs with `reshard migration list`.",
    "unknown-move": "List the moves with `reshard move list`.",
    "unknown-node": "List the nodes with `reshard node list`, or add it with `reshard node add`.",
    "unknown-plan": "List the plans with `reshard plan list`.",
    "unknown-publication": "Create the publication on the target.",
    "unknown-reservation": "List them with `reshard plan reservations`.",
    "unknown-route": "The routes and their fields are on the orchestrator's page /docs.",
    "unknown-version": "List the versions with `reshard keyspace history`.",
    "unknown-webhook": "List the webhooks with `reshard webhook list`.",
  }),
  ...fatal(409, {
    "cutover-in-doubt":
      "Try again in a moment. If this lasts, start a worker and make the move's nodes reachable.",
    "home-busy": "The home is as it was. Remove the cause or allow a longer pause, and ask again.",
    "key-in-use": "Delete their rows, or give the rows another key, and ask again.",
    "keyspace-exists": "Choose another name.",
    "keyspace-in-use": "Finish or cancel that move first.",
    "map-changed": "Look at the map again.",
    "node-exists": "Choose another name, or change that node with `reshard node set`.",
    "node-in-use": "Finish or cancel that move first.",
    "node-reserved": "Choose another node, or give this one back with `reshard plan release`.",
    "plan-in-progress": "Let it finish or cancel it, and then plan again.",
    "request-in-progress": "Send it again later to get its answer.",
    "same-database": "Use it under the name that it has: a database can be only one node.",
    "shard-moving":
      "Let that move finish, or end it: cancel it before its cutover, clean it up or roll it back afterward.",
    "shards-apart": "Move the named shards to one node first.",
    "webhook-exists": "Choose another name, or change that one with `reshard webhook set`.",
    "wrong-state": "Look at its state, and at the actions that it lists.",
  }),
  ...fatal(413, {
    "body-too-large": "Split the work among several requests.",
  }),
  ...fatal(415, {
    "not-json": "Send `Content-Type: application/json`.",
  }),
  ...fatal(500, {
    internal: "This is a bug in reshard. Please report it with the process's log.",
    "wrong-secret-key":
      "Give every reshard process the key that the node was registered with. If it is lost, run `update reshard_control.nodes set sealed_url = null` on the control database and set each node's URL again.",
  }),
  ...fatal(502, {
    "unexpected-answer": "Check that RESHARD_URL leads to the orchestrator.",
  }),
  // The request was understood, and cannot be done. A schema, table, column or shard is no resource of the
  // API, so an unknown one is here and not under 404.
  ...fatal(422, {
    "alias-file-foreign":
      "Give --file a new or empty file, one for each keyspace, and %include it from pgbouncer.ini.",
    "alias-file-unusable": "The sidecar must be allowed to read it, and to make files in its folder.",
    "aliases-not-loaded": "%include the alias file at the end of [databases] in pgbouncer.ini.",
    "already-owner": "Leave that shard out.",
    "ambiguous-owner":
      "One is a clone of the other. Stop its clients and take it out of the fleet; reshard cannot tell which.",
    "ambiguous-schema":
      'Say which nodes hold the keyspace with "nodes", or drop the copy that is not the shard.',
    "cannot-listen": "Choose another --port or --host.",
    "cannot-run": "Give a program and its arguments. For a shell's features, use: sh -c '…'",
    "copy-diverged": "Find out what writes to the copy, then resume.",
    "copy-in-use": "Drop it, or save it elsewhere if it is needed, and resume the move.",
    "deadline-exceeded":
      "Nothing was committed, so the call can be made again. Check the node, and any move of this shard.",
    declined: "Answer y to go on, or add --yes.",
    "deferrable-unique":
      'It is deferrable, so a collision would go unnoticed. Add the key to it, or acknowledge "deferrable-unique".',
    "definition-differs": "Stop whatever runs DDL on the copy, and resume.",
    "definition-rejected": "Give the target what the message names, and resume.",
    "demo-failed": "reshard's log is above.",
    "different-database":
      "Give a URL of the same database or of its promoted standby. For a restored backup, add force.",
    "disk-full": "Free some space and resume the move, or cancel it.",
    "dominant-key": "Consider a finer or a compound key.",
    "duplicate-node": "List each node once.",
    "duplicate-schema": "Give each shard a schema of its own.",
    encoding: "Create the target database with ENCODING 'UTF8'.",
    "extension-in-shard":
      "Put the extension in a schema of its own (ALTER EXTENSION … SET SCHEMA) that is on the application's search_path.",
    "external-routing": "Compute the shard with your own function, and address it by its number.",
    "feed-not-ended": "Make sure that a worker runs and can reach both nodes, and try again.",
    "figures-missing": "Plan again once the nodes answer and no move is under way.",
    "file-exists": "Choose another --out, or add --force.",
    "foreign-key-class": "Make the parent a reference table, shard both tables, or drop the foreign key.",
    "foreign-key-crosses":
      "Correct the row, move the shards of both rows together, or drop the foreign key. Then resume.",
    "foreign-key-resets-key":
      "Make its action CASCADE or RESTRICT, leave that column out of SET NULL, or shard the table by another column.",
    "foreign-publication": 'Plan how its subscribers change over, then acknowledge "foreign-publication".',
    "handover-unfinished": "Run reshard doctor --fix.",
    "hash-differs": "Use the murmur3 hash.",
    "hold-lost":
      "Check what the command did on each shard's present owner, and run it again. A longer --ttl outlasts longer outages.",
    "home-behind": "Run reshard doctor --fix.",
    "idempotency-key-reused": "Use a new key for each distinct request.",
    "ids-exhausted": "Check the clock and the epoch.",
    "invalid-alias": "Give an --alias that makes at most 61 letters, digits, '_', '.' or '-'.",
    "invalid-change": "Correct the change as the message says.",
    "invalid-cursor": "Pass the `next` of the page before, with the same orderBy.",
    "invalid-home": 'Choose one of "nodes" as "home".',
    "invalid-id": "Correct the ID, worker, shard or epoch that the message names.",
    "invalid-key": "Give the key as a string or an integer that fits its type.",
    "invalid-map": "Give a map as the orchestrator serves it.",
    "invalid-migration": "Correct the line that the message names. Nothing has run.",
    "invalid-options": "Correct the option that the message names.",
    "invalid-placement": "Place each shard on exactly one node.",
    "invalid-query": "Call router.query(key, sql, values).",
    "invalid-range": 'Give bounds of the rule\'s type, with "to" above "from".',
    "invalid-value": 'Pass values as in {email: "ann@example.com"}, and leave out those that are null.',
    "invalid-via": 'Give each "via" a foreign key to its parent table.',
    "joins-publication": "Make its subscribers' slots before the cutover.",
    "key-collision": "Change one of the two rows on its owner, and resume.",
    "key-mismatch": "Give the key the same type in the routing rule and in every table.",
    "key-not-selected": "Select the shard key, and name its column in `key`.",
    "keyless-virtual-column":
      "Give it a primary key with REPLICA IDENTITY DEFAULT, or make the column STORED.",
    "large-objects":
      'Store them as bytea. If the column holds no large objects, acknowledge "large-objects".',
    "layout-fixed": "Only a keyspace of the rows layout takes a new one.",
    "layout-mismatch": "Register the keyspace with the layout that it had before.",
    "local-tables-stay": "Copy any that you still need before you retire its server.",
    "map-behind": "Run reshard doctor --fix.",
    "map-gap": "Give the named keys a range, or the named shard a node.",
    "map-overlap": "List each key, member, region, prefix and shard once.",
    "map-refused": "Check the router's url, token and keyspace, and that the orchestrator is running.",
    "migration-blocked":
      "End the long transaction that holds the table, or bring the node back, and run it again.",
    "migration-changed":
      "Restore the file, and put the change in a new one. If both texts have the same effect, give --accept-changed.",
    "migration-failed": "Remove the cause of PostgreSQL's error, and run it again.",
    "migration-leaves-shard":
      "Write names without a schema, and leave search_path alone. From a pg_dump, remove both.",
    "migration-must-split": "Divide the file as the message says.",
    "migration-record-damaged": "Drop it, and say what the shard has with `reshard migrate --mark-applied`.",
    "migration-renamed":
      "Give it its name back, or record it with --mark-applied. To run it a second time, give both files.",
    "migration-spans-nodes":
      "Read the values from all shards with the router's scatter, and write them out in the file or in a homeTransaction.",
    "misplaced-row":
      "Give the routing and the placement by which the data was split, or put the row on its shard's node.",
    "missing-privilege": "Grant it to the node's role, and resume.",
    "missing-role": "Create the role there, and grant it to the node's role.",
    "move-abandoned": "Resume the plan to go on without that move, or cancel it.",
    "move-behind": "Run reshard doctor --fix.",
    "no-free-slots":
      "Clean up finished moves, drop unused slots, or raise max_replication_slots and max_wal_senders.",
    "no-home": "Only the rows layout has one.",
    "no-median": 'Say where to split it with "at".',
    "no-nodes": "Add one with `reshard node add`.",
    "no-progress":
      "Stop what repeats that, such as DDL, TRUNCATE or a job that ends sessions. Resume the move if it has stopped.",
    "no-room": 'Add a node, or name one as "node": its other shards are then moved away.',
    "node-error": "Check that the node is healthy, and that its role has the privileges that reshard needs.",
    "node-format-unknown": "Run the release of reshard that last worked on this node, or a later one.",
    "node-login-refused": "Check the node's URL, its role and pg_hba.conf.",
    "nothing-to-claim": "Restore the shards' data there first, or claim them on another node.",
    "null-keys":
      "They go where that key goes. If all tenants share these rows, put them in a reference table.",
    "old-snapshot": "Let it end, and send the request again.",
    "order-not-unique":
      "End orderBy with columns that are unique across shards, such as the shard key and the id.",
    "orphan-fence": "Run reshard doctor --fix.",
    "orphan-publication": "Run reshard doctor --fix.",
    "orphan-rows": "Run reshard doctor --fix.",
    "orphan-schema": "Run reshard doctor --fix.",
    "orphan-slot": "Run reshard doctor --fix.",
    "other-keyspaces": "Move the other keyspaces' shards too.",
    "outcome-unknown": "Look for its effect before you run it again, or make it idempotent.",
    "outside-dependent": "Change or drop it, and send the request again.",
    "outside-parent": "Detach it, or put the parent in the shard's schema.",
    "outside-reference":
      'Put the sequence in the shard\'s schema. Or give the target its own range, and acknowledge "outside-reference".',
    "outside-region":
      "Give the node its region with `reshard node set`, or place the shard on a node of that region.",
    "over-headroom": "Add a node, or more capacity.",
    "owner-missing": "Point the node at the database that has its latest commits, or claim the shard.",
    "ownership-mismatch": "Run reshard doctor.",
    "partition-listed": "List the partitioned table, and none of its partitions.",
    "pg-dump-failed": "Make pg_dump --schema-only work on the shard with the node's role.",
    "pg-dump-missing": "Set RESHARD_PG_DUMP to a pg_dump as new as the servers.",
    "pg-dump-too-old": "Set RESHARD_PG_DUMP to a pg_dump as new as the servers.",
    "pg-dump-unsupported": "Set RESHARD_PG_DUMP to a pg_dump of version 15 to 18.",
    "pgbouncer-refused": "Give the URL of a user in admin_users, with its password.",
    "pgbouncer-unfit": "Change the setting of PgBouncer that the message names.",
    "placement-needed":
      'Give "placement": "round-robin" for data split by hash mod N, or {"node": [shards]}. If one node has all the rows, name only that in "nodes".',
    "publication-differs": "Give it the same `publish` setting as on the source.",
    "queue-unreachable": "Check RESHARD_REDIS_URL, or unset it to keep the queue in the control database.",
    "reference-differs": "Make the rows equal to the home's, or empty the table on that node.",
    "replica-trigger": "Enable the trigger or rule without ALWAYS or REPLICA.",
    "reserved-schema": "Choose a name that begins with neither pg_ nor reshard.",
    "reverse-stream-broken": "Remove the cause and resume, or clean up.",
    "router-closed": "Create a new router.",
    "routing-behind": "Bring back a node that held the keyspace when its routing last changed.",
    "routing-fixed": "Change the rule with `reshard routing`.",
    "routing-too-large": "Use fewer shards, keys or ranges.",
    "row-security":
      'Drop it. Or send the layout without "policy", enable row-level security with your policies, and send it with "policy" again.',
    "rule-changed": "Nothing was committed. The number may mean other keys now, so route by key.",
    "salted-key": "Isolate each sub-key.",
    "schema-missing": "Restore the schema, or create it empty.",
    "schema-name-too-long": "Choose a name of at most 63 bytes.",
    "schema-taken": "A schema can be only one shard. Choose other schemas, or remove that keyspace first.",
    "sequence-no-room":
      "Make the sequence, its columns and those that refer to them bigint, or raise its MAXVALUE.",
    "sequence-overlap":
      "Send the keyspace's layout again (PATCH /keyspaces/:name), which gives each node a block of every new sequence.",
    "several-sources": "Start one move for each of those nodes.",
    "shard-has-owner": "Run reshard doctor to see who has them now.",
    "shards-arriving": "Cancel that move, or drain the node again after it.",
    "shards-left-alone": "Finish and clean up those moves, and plan again.",
    "slot-lost": "Raise max_slot_wal_keep_size, or find what drops the slot, and resume.",
    "slots-run-out":
      'The plan will wait for cleanup partway. Give it a "retain", or raise max_replication_slots and max_wal_senders.',
    "snapshot-too-short":
      "Resume when the load is lower, or cancel and move again with a higher maxSnapshotAge.",
    "stale-copy": "Save what you need, then drop or rename the schema.",
    "standby-hidden":
      "GRANT pg_read_all_stats to the role, give the standby a replication slot, or name it in ignoreStandbys.",
    "statement-failed": "Remove the cause and resume, or cancel.",
    "still-primary":
      "Stop the old server first. Or add force, which fences its shards if it can and gives up the writes that only it has.",
    "subscribed-table":
      "Take the table out of the subscription for the move, and subscribe again on the new owner.",
    "synchronous-standby-wildcard": "List the standbys by name in synchronous_standby_names.",
    "table-busy": "End the long transaction that uses it, and send the request again.",
    "table-listed-twice": "List each table once.",
    "tables-differ": "Apply the same migrations to both nodes.",
    "target-not-empty": "reshard overwrites nothing. Remove those rows, or choose another node.",
    "too-many-nodes": "Remove a node that holds no shards.",
    "track-activities": "Turn track_activities on.",
    "transaction-aborted": "Let the error leave the callback, or roll back to a savepoint before going on.",
    "transaction-control": "Return to commit and throw to roll back. Use savepoints to nest.",
    "transaction-ended": "Await every query inside the callback, and do not keep its client.",
    "two-owners": "Run reshard doctor --fix.",
    "unclassified-table": 'Drop the table first, or list it under "local".',
    "unfenced-rows": "Run `reshard keyspace update`, which searches and fences them.",
    "unique-without-key":
      "Add the key to it, or keep the values apart in the application. A move stops at rows that collide.",
    "unknown-column":
      "Spell the column as the catalog does, without quotes, and check the database and the schemas.",
    "unknown-schema": "Check its spelling.",
    "unknown-shard": "Shards are numbered from 0 to one less than the keyspace's shard count.",
    "unknown-table": "Check the spelling, and write each table's name as schema.table.",
    "unlogged-table": "Make the table LOGGED, or drop it.",
    "unowned-rows-visible":
      'Filter queries across shards with reshard.owns, or set "policy": true in the layout.',
    "unregistered-keyspace": "Register it with `reshard keyspace add`.",
    "unregistered-node": "Register it under that name with `reshard node add`.",
    "unsupported-key": "Use plain integer, text, varchar, uuid, timestamp or date columns as the key.",
    "unusable-address": "Rename the database, or give the node another --client-url.",
    "value-taken": "Choose another, or release it first.",
    "verify-failed":
      "Look at the rows in verification.mismatches. A generated column may compute differently there.",
    "version-too-old": "Upgrade it to PostgreSQL 15 or later.",
    "via-cycle": 'End each chain of "via" at a keyed table.',
    "waits-for-moves": "Clean them up.",
    "wal-bound": "Let the write load ease, or raise maxRetainedWal with `reshard move set`, and resume.",
    "wal-level": "Set wal_level = logical and restart.",
    "whole-shard": "The tenant's neighbours in its shard move with it.",
    "wrong-shard": "Nothing was committed. Write each row in a transaction on that row's own key.",
  }),
  // The demo and the tests start servers of their own.
  ...fatal(422, {
    "chromium-missing": "Install Chromium.",
    "pgbouncer-missing": "Install PgBouncer.",
    "postgres-missing": "Install PostgreSQL 15 or later.",
    "redis-missing": "Install Redis.",
    "unsafe-cache": "Set RESHARD_TEST_CACHE to a folder that you own and that no one else can write to.",
  }),
};

export type ErrorCode = keyof typeof errorCodes;

# Example alerts for Prometheus. docs/operations.md explains the metrics, and docs/runbook.md the remedies.
# Every orchestrator reports the whole fleet, so the rules take the highest figure among them.
groups:
  - name: reshard
    rules:
      - alert: ReshardMoveFailed
        expr: max by (keyspace) (reshard_moves{state="failed"}) > 0
        labels: { severity: warning }
        annotations:
          summary: A move of {{ $labels.keyspace }} has failed, and holds its shards and WAL until you act
          action: reshard move list --state failed

      - alert: ReshardMoveStuck
        expr: max by (keyspace) (reshard_moves_faulty) > 0 or max by (keyspace) (reshard_moves_unattended) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A move of {{ $labels.keyspace }} has had an error or no worker for 10 minutes
          action: reshard move list, then reshard move show

      - alert: ReshardCopyStalled
        expr: >-
          max by (keyspace) (reshard_move_phase_seconds{phase="copy"}) > 1800
          and max by (keyspace) (changes(reshard_move_copied_bytes[30m])) == 0
        labels: { severity: warning }
        annotations:
          summary: The moves of {{ $labels.keyspace }} have copied nothing for 30 minutes
          action: reshard move show says what a move waits for

      # Fit the hours to your largest shard.
      - alert: ReshardMoveSlow
        expr: >-
          max by (keyspace, phase) (reshard_move_phase_seconds{phase=~"check|prepare|cutover|cleanup"}) > 1800
          or max by (keyspace, phase) (reshard_move_phase_seconds{phase=~"index|catch-up|verify"}) > 6 * 3600
        labels: { severity: warning }
        annotations:
          summary: A move of {{ $labels.keyspace }} has been in {{ $labels.phase }} for {{ $value | humanizeDuration }}
          action: reshard move show says what it waits for

      # Half of the default maxRetainedWal, at which a slot is dropped and its move copies again.
      - alert: ReshardRetainedWal
        expr: max by (node) (reshard_node_retained_wal_bytes) > 8 * 1024 ^ 3
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: A slot of reshard keeps {{ $value | humanize1024 }}B of WAL on {{ $labels.node }}
          action: Resume, cancel or clean up the moves of that node

      - alert: ReshardMismatch
        expr: max by (keyspace) (reshard_moves_mismatched) > 0
        labels: { severity: critical }
        annotations:
          summary: The two copies in a move of {{ $labels.keyspace }} were found to differ
          action: reshard move show lists the rows. Find the cause before you let it switch

      # A survey that falls within a cutover can see no owner, or two. The next one does not.
      - alert: ReshardShardWithoutOwner
        expr: max by (keyspace) (reshard_shards_unowned) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No node accepts writes to {{ $value }} shards of {{ $labels.keyspace }}
          action: reshard doctor

      - alert: ReshardShardWithTwoOwners
        expr: max by (keyspace) (reshard_shards_contested) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Several nodes accept writes to {{ $value }} shards of {{ $labels.keyspace }}
          action: reshard doctor --fix

      - alert: ReshardShardsUnreachable
        expr: min by (keyspace) (reshard_shards_unreachable) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No orchestrator reaches the nodes of {{ $value }} shards of {{ $labels.keyspace }}
          action: reshard doctor

      - alert: ReshardReferenceFeedStuck
        expr: max by (keyspace) (reshard_reference_feeds_faulty) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A node's reference tables of {{ $labels.keyspace }} have not followed their home for 10 minutes
          action: reshard keyspace references

      - alert: ReshardRoutingErrors
        expr: sum by (keyspace, code) (rate(reshard_router_errors_total[5m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Routers of {{ $labels.keyspace }} fail calls with {{ $labels.code }}
          action: Look the code up in docs/router.md

      - alert: ReshardRouterMapStale
        expr: min by (keyspace) (reshard_router_map_version) < max by (keyspace) (reshard_map_version)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A router of {{ $labels.keyspace }} has had an old map for 5 minutes
          action: Check that it reaches an orchestrator, and its token

      - alert: ReshardSkew
        expr: max by (keyspace, measure) (reshard_keyspace_skew{measure=~"bytes|load"}) > 1.5
        for: 1h
        labels: { severity: info }
        annotations:
          summary: A node has {{ $value }} times its share of the {{ $labels.measure }} of {{ $labels.keyspace }}
          action: reshard stats, then a plan to rebalance

      - alert: ReshardControlDown
        expr: reshard_control_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach the control database, so moves wait and the other alerts are blind"
          action: Shards keep serving. Bring the control database back

      - alert: ReshardUnwatched
        expr: absent(reshard_map_version)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No orchestrator reports any keyspace, so the other alerts are blind
          action: Start reshard serve, and check the scrape's address and token

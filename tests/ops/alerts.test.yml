# For `promtool test rules`. metrics.test.ts checks that reshard exports these series.
rule_files: [../../docs/alerts.yml]
evaluation_interval: 1m

tests:
  - name: no alert fires on a healthy fleet, nor for what a move or a restart shows in passing
    interval: 1m
    input_series:
      - { series: 'reshard_control_up{instance="a"}', values: 1x20 0 1x100 }
      - { series: 'reshard_map_version{keyspace="app"}', values: 1x60 2x60 }
      - { series: 'reshard_router_map_version{keyspace="app"}', values: 1x62 2x58 }
      - { series: 'reshard_moves{keyspace="app",state="running"}', values: 1x60 0x60 }
      - { series: 'reshard_moves{keyspace="app",state="failed"}', values: 0x120 }
      - { series: 'reshard_moves_faulty{keyspace="app"}', values: 0x10 1x5 0x105 }
      - { series: 'reshard_moves_unattended{keyspace="app"}', values: 1 0x120 }
      - { series: 'reshard_moves_mismatched{keyspace="app"}', values: 0x120 }
      - { series: 'reshard_move_phase_seconds{keyspace="app",phase="copy"}', values: 0+60x50 stale }
      - { series: 'reshard_move_phase_seconds{keyspace="app",phase="verify"}', values: _x50 0+60x9 stale }
      - { series: 'reshard_move_copied_bytes{keyspace="app"}', values: 0+1000000x50 0x70 }
      - { series: 'reshard_node_retained_wal_bytes{node="pg1"}', values: 0+100000000x60 0x60 }
      - { series: 'reshard_shards_unowned{keyspace="app"}', values: 0x59 8 0x60 }
      - { series: 'reshard_shards_contested{keyspace="app"}', values: 0x60 8 0x60 }
      - { series: 'reshard_shards_unreachable{keyspace="app",instance="a"}', values: 0x120 }
      - { series: 'reshard_shards_unreachable{keyspace="app",instance="b"}', values: 8x120 }
      - { series: 'reshard_reference_feeds_faulty{keyspace="app"}', values: 1x2 0x118 }
      - { series: 'reshard_router_errors_total{keyspace="app",code="invalid-key"}', values: 3x120 }
      - { series: 'reshard_keyspace_skew{keyspace="app",measure="load"}', values: 2x50 1.1x70 }
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertstate="firing"}[2h])', eval_time: 2h, exp_samples: [] }

  - name: each fault fires its alert
    interval: 1m
    input_series:
      - { series: 'reshard_control_up{instance="a"}', values: 0x70 }
      - { series: 'reshard_map_version{keyspace="app"}', values: 2x70 }
      - { series: 'reshard_router_map_version{keyspace="app"}', values: 1x70 }
      - { series: 'reshard_moves{keyspace="app",state="failed"}', values: 1x70 }
      - { series: 'reshard_moves_faulty{keyspace="app"}', values: 1x70 }
      - { series: 'reshard_moves_faulty{keyspace="other"}', values: 0x70 }
      - { series: 'reshard_moves_unattended{keyspace="other"}', values: 1x70 }
      - { series: 'reshard_moves_mismatched{keyspace="app"}', values: 1x70 }
      - { series: 'reshard_move_phase_seconds{keyspace="app",phase="copy"}', values: 0+60x70 }
      - { series: 'reshard_move_phase_seconds{keyspace="app",phase="cutover"}', values: 0+60x70 }
      - { series: 'reshard_move_phase_seconds{keyspace="app",phase="index"}', values: 20000+60x70 }
      - { series: 'reshard_move_copied_bytes{keyspace="app"}', values: 0+1000x10 10000x60 }
      - { series: 'reshard_node_retained_wal_bytes{node="pg1"}', values: 9000000000x70 }
      - { series: 'reshard_shards_unowned{keyspace="app"}', values: 8x70 }
      - { series: 'reshard_shards_contested{keyspace="app"}', values: 8x70 }
      - { series: 'reshard_shards_unreachable{keyspace="app"}', values: 8x70 }
      - { series: 'reshard_reference_feeds_faulty{keyspace="app"}', values: 1x70 }
      - { series: 'reshard_router_errors_total{keyspace="app",code="deadline-exceeded"}', values: 0+5x70 }
      - { series: 'reshard_keyspace_skew{keyspace="app",measure="load"}', values: 2x70 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 70m
        exp_samples:
          - { labels: '{alertname="ReshardMoveFailed"}', value: 1 }
          - { labels: '{alertname="ReshardMoveStuck"}', value: 2 }
          - { labels: '{alertname="ReshardCopyStalled"}', value: 1 }
          - { labels: '{alertname="ReshardMoveSlow"}', value: 2 }
          - { labels: '{alertname="ReshardRetainedWal"}', value: 1 }
          - { labels: '{alertname="ReshardMismatch"}', value: 1 }
          - { labels: '{alertname="ReshardShardWithoutOwner"}', value: 1 }
          - { labels: '{alertname="ReshardShardWithTwoOwners"}', value: 1 }
          - { labels: '{alertname="ReshardShardsUnreachable"}', value: 1 }
          - { labels: '{alertname="ReshardReferenceFeedStuck"}', value: 1 }
          - { labels: '{alertname="ReshardRoutingErrors"}', value: 1 }
          - { labels: '{alertname="ReshardRouterMapStale"}', value: 1 }
          - { labels: '{alertname="ReshardSkew"}', value: 1 }
          - { labels: '{alertname="ReshardControlDown"}', value: 1 }
    alert_rule_test:
      - alertname: ReshardRetainedWal
        eval_time: 70m
        exp_alerts:
          - exp_labels: { node: pg1, severity: warning }
            exp_annotations:
              summary: A slot of reshard keeps 8.382GiB of WAL on pg1
              action: Resume, cancel or clean up the moves of that node

  - name: the death of the last orchestrator is noticed, though a worker still answers
    interval: 1m
    input_series:
      - { series: 'reshard_control_up{instance="worker"}', values: 1x10 }
      - { series: 'reshard_map_version{keyspace="app"}', values: 1x5 stale }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{ labels: '{alertname="ReshardUnwatched"}', value: 1 }]

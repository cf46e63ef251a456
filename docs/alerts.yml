# Example Prometheus rules. Every node reports the same stored counts, hence `max`; counters are
# each node's own, hence `sum`.
groups:
  - name: sagamill
    rules:
      - alert: SagaRunsStuck
        expr: max by (saga) (sagamill_runs{status="stuck"}) > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $value }} runs of {{ $labels.saga }} are stuck: sagamill list --status stuck"
      - alert: SagamillDatabaseAway
        expr: sagamill_database_up == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its database, and accepts no runs"
      - alert: SagamillKafkaAway
        expr: sagamill_kafka_up == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} cannot reach Kafka; runs are accepted and wait"
      - alert: SagamillOutboxBacklog
        expr: max(sagamill_outbox_depth) > 5000
        for: 5m
        labels: {severity: page}
        annotations:
          summary: Commands and events are committed faster than they are delivered
      - alert: SagamillConsumerBehind
        expr: max by (group) (sagamill_consumer_lag) > 10000
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.group }} is {{ $value }} records behind"
      - alert: SagamillMessagesParked
        expr: max(sagamill_parked_messages) > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "Messages could not be applied: sagamill parked"
      - alert: SagamillGapOpen
        expr: max(sagamill_open_gaps) > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "Events wait behind a missing one: sagamill gaps"
      - alert: SagaStepTimingOut
        expr: sum by (saga, step) (rate(sagamill_timeouts_total[5m])) > 0.1
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "The participant of {{ $labels.saga }}/{{ $labels.step }} is not answering"
      - alert: SagaOftenCompensated
        expr: >
          sum by (saga) (rate(sagamill_runs_ended_total{status="compensated"}[10m]))
          / sum by (saga) (rate(sagamill_runs_ended_total[10m])) > 0.25
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "Over a quarter of the runs of {{ $labels.saga }} are undone"
      - alert: SagamillCommitsSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(sagamill_commit_duration_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: The database takes over half a second for one commit in a hundred

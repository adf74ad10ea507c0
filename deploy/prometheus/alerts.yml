# Examples: set the thresholds to what your users expect. See docs/how-to/monitor.md.
# Every API process reports the same numbers, so the rules take the max over instances, never the sum.
groups:
  - name: queueing
    rules:
      - alert: QueueingUnreachable
        expr: max(up{job="queueing"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No API process answers, or none reaches Postgres.
      - alert: QueueingNotScheduling
        expr: max(queueing_oldest_wakeup_age_seconds) > 30
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A change has waited {{ $value | humanizeDuration }} for a pass. Check that workers run.
      - alert: QueueingPassesFailing
        expr: max(increase(queueing_passes_total{result="failed"}[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Passes of the scheduler fail. The workers' logs name the domain and the error.
      - alert: QueueingWebhookUndelivered
        expr: max(queueing_oldest_hook_call_age_seconds) > 600
        labels: {severity: warning}
        annotations:
          summary: A webhook call has been undelivered for {{ $value | humanizeDuration }}. Capacity may be leaking.
      - alert: QueueingInactiveQueueHasWork
        expr: >-
          max by (cluster_queue) (queueing_pending_workloads) > 0
          and on (cluster_queue) queueing_cluster_queue_status{status="active"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: ClusterQueue {{ $labels.cluster_queue }} has pending workloads, and admits nothing.
      - alert: QueueingLongWaits
        expr: >-
          histogram_quantile(0.95, max by (cluster_queue, le) (rate(queueing_admission_wait_time_seconds_bucket[1h])))
          > 3600
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: One in twenty workloads of {{ $labels.cluster_queue }} waits over an hour.
      - alert: QueueingFrequentPreemption
        expr: sum by (cluster_queue) (max without (instance) (increase(queueing_evicted_workloads_total{reason="Preempted"}[1h]))) > 100
        labels: {severity: warning}
        annotations:
          summary: Workloads of {{ $labels.cluster_queue }} were preempted over 100 times in an hour.
      - alert: QueueingNodesNotReady
        expr: max(queueing_nodes{state="NotReady"}) / sum(max by (state) (queueing_nodes)) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Of all nodes, {{ $value | humanizePercentage }} are not ready.
      - alert: QueueingAgentsSilent
        expr: sum(max without (instance) (queueing_agents{state="Silent"})) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Silent agents: {{ $value }}. Their commands stop when the lease ends. `queueing doctor` names them."
      - alert: QueueingBudgetNearlySpent
        expr: max without (instance) (queueing_budget_spent_seconds / (queueing_budget_limit_seconds > 0)) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Budget {{ $labels.budget }} has spent {{ $value | humanizePercentage }} of its {{ $labels.resource }}.

# Prometheus rules. The chart narrows job="effission" to its own ServiceMonitor; without it, name your scrape job so.
groups:
  - name: effission
    rules:
      - alert: EffissionPodsNotReused
        expr: |
          sum by (function_namespace, function_name) (increase(fission_function_cold_starts_total{job="effission"}[10m])) > 5
          and
          sum by (function_namespace, function_name) (increase(fission_function_cold_starts_total{job="effission"}[10m]))
            > 0.5 * sum by (function_namespace, function_name) (increase(fission_function_calls_total{job="effission"}[10m]))
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Most calls to {{ $labels.function_namespace }}/{{ $labels.function_name }} start a pod
          description: Unless it is onceOnly, `effission status {{ $labels.function_name }}` gives the reason for each.
      - alert: EffissionColdStartsFailing
        expr: sum by (function_namespace, function_name) (rate(fission_function_cold_start_errors_total{job="effission"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Pods for {{ $labels.function_namespace }}/{{ $labels.function_name }} keep failing to start
          description: The cause is in `effission status {{ $labels.function_name }}`.
      - alert: EffissionCallsWaiting
        expr: sum by (function_namespace, function_name) (effission_function_waiting_requests{job="effission"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Calls to {{ $labels.function_namespace }}/{{ $labels.function_name }} have been queueing for 5 minutes
          description: Look at its concurrency and requestsPerPod, and at the namespace's quota.
      - alert: EffissionPoolEmpty
        expr: effission_pool_ready_pods{job="effission"} == 0 and effission_pool_desired_pods{job="effission"} > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Environment {{ $labels.environment_namespace }}/{{ $labels.environment_name }} has no warm pod
          description: A full quota, a bad image or an unschedulable pod is named in `effission status`.
      - alert: EffissionCallsFailing
        expr: |
          sum(rate(fission_invocation_failures_total{job="effission", reason!="client_disconnect"}[5m]))
            > 0.05 * sum(rate(fission_function_calls_total{job="effission"}[5m]))
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The routers fail more than 5% of calls
          description: fission_invocation_failures_total gives the reasons, and the routers' logs the causes.
      - alert: EffissionProblems
        expr: max(effission_problems{job="effission", severity="error"}) > 0
        for: 15m
        labels: { severity: info }
        annotations:
          summary: "{{ $value }} objects have problems"
          description: They are listed by `effission status`.
      - alert: EffissionNoLeader
        # Only the leading executor has pools.
        expr: absent(effission_pool_desired_pods{job="effission"}) and on () count(effission_function_slots{job="effission"} > 0)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Routers hold slots, but no executor reports a pool
          description: Warm calls go on, but no pod can be started. Look at the executors' logs and their Lease.
      - alert: EffissionQueueDown
        # A worker that is gone reports nothing, but routers still count what they refuse.
        expr: |
          max(effission_async_queue_up{job="effission"}) == 0
          or
          sum(rate(fission_invocation_failures_total{job="effission", reason="queue_unavailable"}[2m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Asynchronous calls cannot be stored
          description: They get 503. Look at the workers' pods and logs, and at their volume or PostgreSQL.
      - alert: EffissionAsyncCallsLate
        expr: max by (function_namespace, function_name) (effission_async_oldest_queued_seconds{job="effission"}) > 900
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Asynchronous calls to {{ $labels.function_namespace }}/{{ $labels.function_name }} wait over 15 minutes
          description: The causes are in `effission status {{ $labels.function_name }}`.
      - alert: EffissionAsyncCallsDead
        expr: max by (function_namespace, function_name) (effission_async_calls{job="effission", state="dead"}) > 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.function_namespace }}/{{ $labels.function_name }} has {{ $value }} dead asynchronous calls"
          description: See `effission calls list {{ $labels.function_name }} --state dead`, and retry or purge them.

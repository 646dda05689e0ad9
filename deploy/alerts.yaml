# Sample Prometheus rules; docs/operating/running.md explains the metrics. They assume one Slipway, scraped as the job "slipway".
# For the Prometheus Operator, this is the spec of a PrometheusRule.
groups:
  - name: slipway
    rules:
      - alert: SlipwayDown
        expr: absent(up{job="slipway"} == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No replica of Slipway answers.
          description: Webhooks are failing, and GitHub doesn't send them again by itself. Read the log for why it stopped.

      - alert: SlipwayRedisDown
        expr: slipway_redis_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} can't write to Redis."
          description: It takes no webhooks and does no work. Its log says why. Check Redis, its memory, its disk and REDIS_URL.

      - alert: SlipwayDiskLow
        expr: slipway_disk_free_bytes < 2 * slipway_disk_margin_bytes
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.folder }} folder of {{ $labels.instance }} has {{ $value | humanize1024 }}B free."
          description: Old results and idle repositories will be evicted, and large fetches refused. Enlarge the volume, or see what else fills it.

      - alert: SlipwayDiskFull
        expr: slipway_disk_free_bytes < slipway_disk_margin_bytes / 2
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The {{ $labels.folder }} folder of {{ $labels.instance }} is full."
          description: Pull requests with new commits wait, and runs keep no logs. Free some space; the work goes on by itself.

      - alert: SlipwayWebhooksNotStored
        expr: sum(increase(slipway_webhooks_total{result="not_stored"}[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Webhooks were refused because Redis didn't store them.
          description: Check that Redis answers and has memory and disk to spare.

      # Anybody can send a bad signature, so it matters only when nothing else gets in.
      - alert: SlipwayWebhookSecretWrong
        expr: >-
          sum(increase(slipway_webhooks_total{result="bad_signature"}[30m])) > 3
          and sum(increase(slipway_webhooks_total{result="accepted"}[30m])) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Every recent webhook had a bad signature.
          description: If the App's recent deliveries show 401, set WEBHOOK_SECRET to the App's webhook secret.

      - alert: SlipwayIntakeSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(slipway_webhook_duration_seconds_bucket[10m]))) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Taking a webhook in takes over a second.
          description: GitHub gives up after ten. Check Redis's disk and the web role's CPU.

      - alert: SlipwayQueueBehind
        expr: max by (queue) (slipway_queue_oldest_waiting_seconds) > 120
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Work has waited {{ $value | humanizeDuration }} in the {{ $labels.queue }} queue."
          description: Check that a worker is running. If all are busy, add one.

      - alert: SlipwayEventsRetried
        expr: max(slipway_queue_jobs{queue="events", state="delayed"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Stored webhooks keep failing.
          description: The workers log the reason as "A job failed".

      - alert: SlipwayJobsFailed
        expr: max by (queue) (delta(slipway_queue_jobs{state="failed"}[30m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "Work in the {{ $labels.queue }} queue was given up."
          description: The workers log the reason as "A job failed". An admin can retry it at /admin/queues.

      - alert: SlipwayPassesFailing
        expr: >-
          sum by (lane) (rate(slipway_passes_total{outcome="failed"}[15m]))
          / sum by (lane) (rate(slipway_passes_total[15m])) > 0.25
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the {{ $labels.lane }} controller's reconciles fail."
          description: They are retried. The workers log the reason as "A pass failed".

      - alert: SlipwayCommandsSlow
        expr: histogram_quantile(0.9, sum by (le) (rate(slipway_command_latency_seconds_bucket[10m]))) > 30
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: One command in ten waits over 30 seconds for its reaction.
          description: Look at the queues' age, GitHub's quota and SLIPWAY_WRITES_PER_MINUTE.

      - alert: SlipwayQuotaLow
        expr: min by (installation, resource) (slipway_github_quota_remaining / slipway_github_quota_limit) < 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Installation {{ $labels.installation }} has {{ $value | humanizePercentage }} of its quota left."
          description: At zero its work waits until GitHub refills the quota, within the hour.

      - alert: SlipwayGitHubFailing
        expr: >-
          sum(rate(slipway_github_requests_total{status=~"401|429|5..|none"}[10m]))
          / sum(rate(slipway_github_requests_total[10m])) > 0.2
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests to GitHub fail."
          description: For 401, check the App's key and the clock. Otherwise check the network and GitHub's status page.

      - alert: SlipwayRunsBroken
        expr: sum(increase(slipway_runs_total{result="broken"}[30m])) > 5
        labels: { severity: warning }
        annotations:
          summary: Runs are ending without their commands finishing.
          description: Their checks say why, such as no image, no node or no time left.

      - alert: SlipwayRunsWaiting
        expr: max(slipway_runs_waiting) > 0
        for: 1h
        labels: { severity: info }
        annotations:
          summary: Runs have been waiting for slots for an hour.
          description: If the cluster has room, raise SLIPWAY_MAX_PODS or the repository's maxPods.

      - alert: SlipwayStagingWaiting
        expr: max(slipway_staging_waiting) > 0
        for: 4h
        labels: { severity: info }
        annotations:
          summary: Pull requests have been in line for a staging cluster for four hours.
          description: Add a cluster to the pool, or shorten staging.ttl.

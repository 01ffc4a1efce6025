# uploads (a stream) → intake → extract → summarise → notify
redis: ${REDIS_URL}

triggers:
  - {stream: uploads, queue: intake}

queues:
  intake:
    command: [python3, intake.py]
    env: {REDIS_URL: "${REDIS_URL}"}   # for its `jobd enqueue`
  extract:
    command: [python3, extract.py]
    timeout: 5m
  summarise:
    process: [python3, summarise.py]
    concurrency: 4
    rate: 60/1m
    rate_name: summary-provider        # shared with whatever else calls the provider
    per_key: {max_running: 1, rate: 20/1m}
  notify:
    url: ${NOTIFY_URL}
    secret: ${WEBHOOK_SECRET}

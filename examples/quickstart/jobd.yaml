# What `make run` serves. Jobs are kept in .jobd/ beside this file.
redis: embedded

queues:
  checksums:
    command: [./checksum.sh]
    concurrency: 4
    timeout: 1m
    max_attempts: 4
    backoff: {base: 2s, max: 10s}

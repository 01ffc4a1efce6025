#!/bin/sh
# Usage: enqueue.sh ADDRESS. jq does the quoting, so any text is safe.
set -eu

job=$(jq -cn --arg to "$1" '{payload: {to: $to}}')
redis-cli -e --no-auth-warning -u "${REDIS_URL:-redis://localhost:6379}" LPUSH queue:emails "$job"

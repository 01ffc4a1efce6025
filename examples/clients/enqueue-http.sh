#!/bin/sh
# Usage: enqueue-http.sh ADDRESS. Prints the job's id and ref.
set -eu

job=$(jq -cn --arg to "$1" '{payload: {to: $to}}')
curl -sS --fail-with-body "${JOBD_URL:-http://127.0.0.1:7480}/api/v1/queues/emails/jobs" \
	-H "Authorization: Bearer $JOBD_TOKEN" -H 'Content-Type: application/json' -d "$job"

#!/bin/sh
# Usage: enqueue-http.sh ADDRESS. Prints the job's id and ref.
set -eu

job=$(jq -cn --arg to "$1" '{payload: {to: $to}}')
# The token goes to stdin, because other users can read a command's arguments.
printf 'Authorization: Bearer %s' "$JOBD_TOKEN" |
	curl -sS --fail-with-body "${JOBD_URL:-http://127.0.0.1:7480}/api/v1/queues/emails/jobs" \
		-H @- -H 'Content-Type: application/json' -d "$job"

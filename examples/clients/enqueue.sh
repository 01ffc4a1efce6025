#!/usr/bin/env bash
# Usage: enqueue.sh ADDRESS. jq does the quoting, so any text is safe.
set -eu

# Other users can read a command's arguments, so the password moves to a variable.
url=${REDIS_URL:-redis://localhost:6379} user=
if [[ $url =~ ^(.*://)([^:]*):(.*)@(.*)$ ]]; then
	url=${BASH_REMATCH[1]}${BASH_REMATCH[4]} user=$(printf %b "${BASH_REMATCH[2]//%/\\x}")
	REDISCLI_AUTH=$(printf %b "${BASH_REMATCH[3]//%/\\x}") && export REDISCLI_AUTH
fi

job=$(jq -cn --arg to "$1" '{payload: {to: $to}}')
redis-cli -e -u "$url" ${user:+--user "$user"} LPUSH queue:emails "$job"

#!/bin/sh
# Reads one page. The payload is {"document":"report.txt","page":1}.
set -eu
payload=$(cat)
document=$(printf %s "$payload" | jq -r '.document | split("/") | last')
page=$(printf %s "$payload" | jq .page)

sleep "${PAGE_SECONDS:-1}" # This stands for the real work.
text=$(jq -Rn --argjson page "$page" '[inputs][$page - 1] | ascii_upcase' "inbox/$document")
case $text in
*SMUDGE*) echo "page $page is unreadable" >&2 && exit 65 ;;
*) printf '%s\n' "$text" ;;
esac

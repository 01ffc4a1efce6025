#!/bin/sh
# Imports a document. The payload is the name of a file in inbox/.
set -eu
job=$(cat)
get() { printf %s "$job" | jq -r "$@"; }
document=$(get '.payload | split("/") | last')

case $(get .resumed.by) in
null) # The first run splits the document.
	pages=$(jq -Rn '[inputs] | length' "inbox/$document")
	get -c "{wait: {children: [{queue: \"pages\", payload: {document: .payload, page: range(1; $pages + 1)}}]}}"
	;;
children) # Every page has been read.
	mkdir -p out
	pages=$(get .resumed.succeeded) page=$(get '.state // 0')
	echo "{\"log\":\"indexing from page $((page + 1))\"}"
	while [ $((page += 1)) -le "$pages" ]; do
		sleep "${PAGE_SECONDS:-1}"
		get ".resumed.results[$page - 1].result" >"out/$document.$page"
		jq -nc "{progress: ($page / $pages), note: \"page $page of $pages\", state: $page}"
	done
	get '.resumed.results[].result' >"out/$document.draft"
	echo '{"wait":{"signal":"approved","for":"7d"}}'
	;;
signal) # Someone has approved it.
	cp "out/$document.draft" "out/$document"
	get -c '{ok: true, result: {document: .payload, approved_by: .resumed.value}}'
	;;
time)
	echo '{"ok":false,"permanent":true,"error":"nobody approved it within 7 days"}'
	;;
esac

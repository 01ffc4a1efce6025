#!/bin/sh
# A command handler. The payload, on stdin, names a file of this repository: "go.mod".
# Exit 0 succeeds with stdout as the result, 65 fails for good, and the rest are retried.
set -eu
cd "$(dirname "$0")"
mkdir -p .jobd
log=$PWD/.jobd/checksums.log
cd ../..

# `make run` shows this log.
report() { printf '%s  job %-8s attempt %s  %s\n' "$(date +%T)" "$JOBD_ID" "$JOBD_ATTEMPT" "$1" >>"$log"; }

fail() {
	report "failed: $2"
	printf '%s\n' "$2" >&2
	exit "$1"
}

payload=$(cat)
file=${payload#\"}
file=${file%\"}
[ "$payload" = "\"$file\"" ] || fail 65 'the payload must be a path in a JSON string, such as "go.mod"'
case /$file/ in
//* | */../* | *\\*) fail 65 "$payload must be a path inside the repository, with no escapes" ;;
esac
[ -e "$file" ] || fail 1 "$file does not exist yet"
[ -f "$file" ] || fail 65 "$file is not a regular file"

if command -v sha256sum >/dev/null; then
	sum=$(sha256sum <"$file")
else
	sum=$(shasum -a 256 <"$file")
fi
sum=${sum%% *}
report "sha256 $sum  $file"
printf '"%s"\n' "$sum"

#!/bin/sh
# A jobd command that checksums its payload. In jobd.yaml: command: [./checksum.sh]
set -eu

payload=$(cat)
if [ "$payload" = null ]; then
  echo "job $JOBD_ID has no payload" >&2
  exit 65 # no retry would help
fi
printf %s "$payload" | cksum | awk '{ printf "{\"crc\":%s,\"bytes\":%s}\n", $1, $2 }'

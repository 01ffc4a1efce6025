"""A no-op worker for the benchmark, with no library. It answers one job at a time."""

import json
import sys

print(json.dumps({"ready": True}), flush=True)
for job in map(json.loads, sys.stdin):
    print(json.dumps({"seq": job["seq"], "ok": True}), flush=True)

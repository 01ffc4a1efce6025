"""A jobd worker that counts words. In jobd.yaml: process: [python3, worker.py]"""
import json
import sys


def handle(payload: dict[str, str]) -> dict[str, int]:
    return {"words": len(payload["text"].split())}


print(json.dumps({"ready": True}), flush=True)
for line in sys.stdin.buffer:
    job = json.loads(line)
    try:
        reply = json.dumps({"seq": job["seq"], "ok": True, "result": handle(job["payload"])})
    except Exception as error:
        reply = json.dumps({"seq": job["seq"], "ok": False, "error": repr(error)})
    print(reply, flush=True)

"""A worker that takes a text's first sentence as its summary. A call to a paid API would go in summarise()."""
import json
import re
import sys


def summarise(page: dict[str, str]) -> dict[str, str]:
    sentence = re.split(r"(?<=[.!?])\s", page["text"], maxsplit=1)[0]
    return {"tenant": page["tenant"], "document": page["document"], "summary": sentence}


print(json.dumps({"ready": True}), flush=True)
for line in sys.stdin.buffer:
    job = json.loads(line)
    try:
        reply = {"ok": True, "result": summarise(job["payload"])}
    except Exception as error:
        reply = {"ok": False, "error": repr(error)}
    print(json.dumps({"seq": job["seq"], **reply}), flush=True)

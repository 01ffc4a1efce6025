"""A jobd worker whose jobs report, checkpoint and can be cancelled. In jobd.yaml: process: [python3, resumable.py]

A job with the payload {"pages": 100} takes ten seconds, and after a crash it goes on from its last page.
"""
import json
import sys
import threading
from typing import Any

printing = threading.Lock()
cancels: dict[int, threading.Event] = {}


def send(**line: object) -> None:
    with printing:
        print(json.dumps(line), flush=True)


def run(job: dict[str, Any]) -> None:
    seq = job["seq"]
    try:
        pages = job["payload"]["pages"]
        for page in range(job.get("state", 0) + 1, pages + 1):
            if cancels[seq].wait(0.1):  # The wait stands for a page's work.
                raise InterruptedError("cancelled")
            send(seq=seq, progress=page / pages, note=f"page {page} of {pages}", state=page)
        send(seq=seq, ok=True, result=pages)
    except Exception as error:
        send(seq=seq, ok=False, error=repr(error))
    finally:
        del cancels[seq]


send(ready=True, protocol=2, concurrency=16)
for text in sys.stdin.buffer:
    line = json.loads(text)
    if "seq" in line:
        cancels[line["seq"]] = threading.Event()
        threading.Thread(target=run, args=(line,), daemon=True).start()
    elif cancel := cancels.get(line.get("cancel")):
        cancel.set()

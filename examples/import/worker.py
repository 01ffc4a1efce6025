"""The import as a worker. Each process has one job at a time, so jobd cancels a job by ending its process."""
import json
import os
import shutil
import sys
import time
from pathlib import Path
from typing import Any

Line = dict[str, Any]


def send(job: Line, **line: object) -> None:
    print(json.dumps({"seq": job["seq"], **line}), flush=True)


def work() -> None:
    """This stands for the real work."""
    time.sleep(float(os.environ.get("PAGE_SECONDS", 1)))


def pages(document: str) -> list[str]:
    return Path("inbox", Path(document).name).read_text("utf-8").splitlines()


def read_page(document: str, page: int) -> Line:
    work()
    text = pages(document)[page - 1].upper()
    if "SMUDGE" in text:
        return {"ok": False, "permanent": True, "error": f"page {page} is unreadable"}
    return {"ok": True, "result": text}


def split(job: Line) -> Line:
    for index in range(len(pages(job["payload"]))):
        send(job, spawn=[{"queue": "pages", "payload": {"document": job["payload"], "page": index + 1}}])
    return {"wait": {"children": []}}


def merge(job: Line, out: str) -> Line:
    lines = [child["result"] + "\n" for child in job["resumed"]["results"]]
    first = job.get("state", 0) + 1
    os.makedirs("out", exist_ok=True)
    send(job, log=f"indexing from page {first}")
    for page in range(first, len(lines) + 1):
        work()
        Path(f"{out}.{page}").write_text(lines[page - 1], "utf-8")
        send(job, progress=page / len(lines), note=f"page {page} of {len(lines)}", state=page)
    Path(f"{out}.draft").write_text("".join(lines), "utf-8")
    return {"wait": {"signal": "approved", "for": "7d"}}


def publish(job: Line, out: str) -> Line:
    shutil.copy(f"{out}.draft", out)
    return {"ok": True, "result": {"document": job["payload"], "approved_by": job["resumed"]["value"]}}


def handle(job: Line) -> Line:
    if job["queue"] == "pages":
        return read_page(**job["payload"])
    out = f"out/{Path(job['payload']).name}"
    match job.get("resumed", {}).get("by"):
        case None:
            return split(job)
        case "children":
            return merge(job, out)
        case "signal":
            return publish(job, out)
        case _:
            return {"ok": False, "permanent": True, "error": "nobody approved it within 7 days"}


print(json.dumps({"ready": True}), flush=True)
for text in sys.stdin.buffer:
    job = json.loads(text)
    try:
        send(job, **handle(job))
    except Exception as error:
        send(job, ok=False, error=repr(error))

"""The app that test/sdk/README.md describes."""

import asyncio
import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from jobd import App, Cancelled, Job, Permanent, Retry, TimedOut, Unavailable

app = App()


def sender(via):
    if via == "api":
        return App(url=os.environ["APP_URL"], token=os.environ["APP_TOKEN"])
    import redis

    return App(redis=redis.Redis.from_url("redis://" + os.environ["APP_REDIS"]), prefix=os.environ["APP_PREFIX"])


def mark(ctx, text):
    with open("marks", "a", encoding="utf-8") as marks:
        marks.write(f"{ctx.id} {text}\n")


def gate(ctx, name):
    mark(ctx, f"gate {name} {os.getpid()}")
    while not os.path.exists(name):
        time.sleep(0.01)


@app.job(queue="ocr")
def ocr(ctx, page):
    mark(ctx, "ocr")
    return f"page {page}"


@app.job(queue="main")
async def echo(ctx, payload):
    await asyncio.sleep(0)
    return payload


@app.job(queue="main")
def import_pdf(ctx, payload):
    pages = ctx.step("split", lambda: mark(ctx, "split") or list(range(1, payload["pages"] + 1)))
    gate(ctx, "after-split")
    texts = ctx.children("ocr", [ocr.job(p) for p in pages])
    ctx.step("index", lambda: mark(ctx, "index"))
    gate(ctx, "after-index")
    approval = ctx.wait_for("approved", timeout="7d")
    ctx.sleep("cool-off", "50ms")
    return {"text": ", ".join(texts), "approval": approval}


@app.job(queue="main")
def script(ctx, payload):
    operations = json.loads(Path(payload).read_bytes()) if isinstance(payload, str) else payload
    return [perform(ctx, operation) for operation in operations]


def perform(ctx, op):
    try:
        return OPERATIONS[op["op"]](ctx, op)
    except TimedOut:
        return {"timed_out": True}


def step(ctx, name, value):
    return ctx.step(name, lambda: mark(ctx, name) or value)


def at_once(function, arguments):
    with ThreadPoolExecutor(len(arguments)) as pool:
        futures = [pool.submit(function, argument) for argument in arguments]
    return [future.result() for future in futures]


def children(ctx, op):
    jobs = map(script.job, op["scripts"])
    return ctx.children(op["name"], jobs, on_child_failure=op.get("on_child_failure", "fail"), timeout=op.get("timeout"))


def swallow(ctx, op):
    try:
        ctx.wait_for("go")
    except BaseException:
        pass


def explode(ctx, op):
    if op.get("attempt", ctx.attempt) == ctx.attempt:
        kinds = {"permanent": Permanent, "unavailable": Unavailable, "retry_after": lambda text: Retry(text, after="1h")}
        raise kinds.get(op.get("how"), RuntimeError)(op["message"])


def print_text(ctx, op):
    print(op["text"])
    subprocess.run(["echo", '{"seq":1,"ok":tr'], check=True)


def until_cancelled(ctx, op):
    mark(ctx, "started")
    try:
        ctx.check_cancelled(wait=3600)
    except Cancelled:
        mark(ctx, "stopped")
        raise


def enqueue(ctx, op):
    options = {name: op.get(name) for name in ("key", "priority", "delay")}
    jobs = [echo.job(n, queue="out", then=ocr.job(7) if op.get("then") else None, **options) for n in range(op["count"])]
    if len(jobs) == 1:
        sender(op["via"]).enqueue(jobs[0])
    else:
        sender(op["via"]).enqueue_many(jobs)


OPERATIONS = {
    "value": lambda ctx, op: op["value"],
    "mark": lambda ctx, op: mark(ctx, op["text"]),
    "gate": lambda ctx, op: gate(ctx, op["name"]),
    "step": lambda ctx, op: step(ctx, op["name"], "x" * op["size"] if "size" in op else op.get("value")),
    "steps": lambda ctx, op: at_once(lambda name: step(ctx, name, name), op["names"]),
    "sleep": lambda ctx, op: ctx.sleep(op["name"], op["for"]),
    "wait": lambda ctx, op: {"value": ctx.wait_for(op["signal"], name=op.get("name"), timeout=op.get("timeout"))},
    "children": children,
    "fan": lambda ctx, op: ctx.children(op["name"], (Job("main", n, type="echo") for n in range(op["count"]))),
    "two_waits": lambda ctx, op: at_once(ctx.wait_for, ["a", "b"]),
    "swallow": swallow,
    "fail": explode,
    "not_json": lambda ctx, op: print,
    "print": print_text,
    "log": lambda ctx, op: ctx.log(op["text"]),
    "progress": lambda ctx, op: ctx.progress(op["share"], op["note"]),
    "until_cancelled": until_cancelled,
    "info": lambda ctx, op: {name: getattr(ctx, name) for name in ("id", "ref", "queue", "type", "key", "attempt", "meta")},
    "enqueue": enqueue,
    "signal": lambda ctx, op: sender(op["via"]).signal("main", op["id"], op["signal"], op["value"]),
}

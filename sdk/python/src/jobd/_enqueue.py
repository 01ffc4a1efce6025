"""The ways to hand jobs to jobd: a Redis client, or the API."""

from __future__ import annotations

import asyncio
import http.client
import inspect
import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Protocol

from ._errors import EnqueueError
from ._http import Poster
from ._job import Job, entry_of
from ._run import current
from ._values import encode

_BATCH_JOBS = 1000  # The API takes no more in one call.
_BATCH_BYTES = 1 << 20
_MAX_ENTRY = 16 << 20


class Receipt(NamedTuple):
    """What is known of an enqueued job. Only the API tells `ref` and `duplicate_of`, or an `id` that was not given."""

    id: str | None
    ref: str | None = None
    duplicate_of: str | None = None


class Sender(Protocol):
    """Stores entries on one queue, and returns the API's answer if there is one."""

    def send(self, queue: str, entries: list[bytes]) -> Any:
        ...

    async def send_async(self, queue: str, entries: list[bytes]) -> Any:
        ...


diversions: list[Sender] = []
"""While a test has a sender here, the last one gets the jobs of every app and thread."""


def batches(jobs: Iterable[Job[Any]]) -> Iterator[tuple[str, list[bytes]]]:
    """Encodes jobs, and groups them by queue in their order, holding a bounded number at a time."""
    run = current.get()
    meta = run.line.get("meta") or {} if run else {}
    trace = {name: meta[name] for name in ("traceparent", "tracestate") if name in meta}
    held: dict[str, list[bytes]] = {}
    count = size = 0
    for job in jobs:
        entry = dict(entry_of(job))
        queue = entry.pop("queue")
        if trace and "traceparent" not in entry.get("meta", ()):
            entry["meta"] = {**trace, **entry.get("meta", {})}
        text = encode(entry)
        if len(text) > _MAX_ENTRY:
            raise ValueError(f"a job for {queue!r} has {len(text):,} bytes, over 16 MiB: give it the data's address instead")
        if count == _BATCH_JOBS or size + len(text) > _BATCH_BYTES:
            yield from held.items()
            held, count, size = {}, 0, 0
        held.setdefault(queue, []).append(text)
        count, size = count + 1, size + len(text)
    yield from held.items()


def receipt(job: Job[Any], answer: Any) -> Receipt:
    if answer is None:
        return Receipt(str(job.entry["id"]) if "id" in job.entry else None)
    stored = answer["jobs"][0]
    return Receipt(stored.get("id"), stored.get("ref"), stored.get("duplicate_of"))


class RedisSender:
    def __init__(self, client: Any, prefix: str) -> None:
        if not callable(getattr(client, "lpush", None)):
            raise TypeError(f"redis= needs a client with lpush(), such as redis.Redis(), not a {type(client).__name__}")
        self._client, self._prefix = client, prefix
        # In redis-py's async client, lpush is a plain function that returns the coroutine of execute_command.
        self._is_async = any(inspect.iscoroutinefunction(getattr(client, name, None)) for name in ("lpush", "execute_command"))

    def _push(self, queue: str, entries: list[bytes]) -> Any:
        return self._client.lpush(f"{self._prefix}queue:{queue}", *entries)

    def send(self, queue: str, entries: list[bytes]) -> None:
        reply = self._push(queue, entries)
        if inspect.iscoroutine(reply):
            reply.close()
            raise TypeError("the app's Redis client is async: await enqueue_async, enqueue_many_async or signal_async")

    async def send_async(self, queue: str, entries: list[bytes]) -> None:
        reply = self._push(queue, entries) if self._is_async else await asyncio.to_thread(self._push, queue, entries)
        if inspect.isawaitable(reply):
            await reply


class APISender:
    def __init__(self, url: str, token: str | None) -> None:
        if not url.startswith(("http://", "https://")):
            raise ValueError('url= needs jobd\'s address, such as "http://127.0.0.1:7480"')
        token = (token or "").strip()
        if not token or not token.isprintable():
            raise ValueError("url= needs token=, the API's token, as one line of text")
        self._http = Poster(url.rstrip("/"), {"Authorization": f"Bearer {token}", "Content-Type": "application/json"})

    def send(self, queue: str, entries: list[bytes]) -> Any:
        try:
            status, body = self._http.post(f"/api/v1/queues/{queue}/jobs", b"[%b]" % b",".join(entries))
        except (OSError, http.client.HTTPException) as error:
            raise EnqueueError(f"jobd's API did not answer, so the jobs may or may not be stored: {error}") from error
        try:
            answer = dict(json.loads(body))
        except (ValueError, TypeError):
            answer = {}
        if status < 300 and "jobs" in answer:
            return answer
        reason = answer.get("error") or f"{body[:200]!r}, which is not jobd's answer: check url="
        raise EnqueueError(f"enqueuing on {queue!r} got status {status}: {reason}", status, answer.get("code"))

    async def send_async(self, queue: str, entries: list[bytes]) -> Any:
        return await asyncio.to_thread(self.send, queue, entries)

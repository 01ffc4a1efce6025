"""Runs whole workflows in a unit test, with no Redis, no jobd and no waiting."""

from __future__ import annotations

import asyncio
import contextvars
import itertools
import json
from collections.abc import Coroutine, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Callable, Literal, Union

from ._app import App
from ._enqueue import diversions
from ._execute import execute, execute_async
from ._job import Entry, Job, entry_of
from ._run import Run
from ._values import encode

__all__ = ["Report", "capture", "run", "run_async"]

_Signals = Union[Mapping[str, object], Iterable[tuple[str, object]]]
_Stubs = Mapping[str, Callable[[Any], object]]


@dataclass
class Report:
    """What became of a job. It is "suspended" if it waits, with no timeout, for a signal that the test did not give."""

    job: Entry
    outcome: Literal["succeeded", "dead", "suspended"] = "suspended"
    result: Any = None
    error: str | None = None
    exception: BaseException | None = None
    steps: dict[str, Any] = field(default_factory=dict)
    waits: list[dict[str, Any]] = field(default_factory=list)
    logs: list[str] = field(default_factory=list)
    progress: list[tuple[float, str | None]] = field(default_factory=list)
    enqueued: list[Entry] = field(default_factory=list)
    children: list[Report] = field(default_factory=list)
    stages: list[Report] = field(default_factory=list)


def run(app: App, job: Job[Any], *, signals: _Signals = (), stubs: _Stubs | None = None, max_attempts: int = 1) -> Report:
    """Runs a job to its end, with its children and stages.

    Each of `signals`, a mapping or pairs of a name and a value, ends one wait for that name. `stubs` maps a queue to a
    function of the payload that stands in for its handler. `max_attempts` stands for the setting of every queue.
    """
    loop = asyncio.new_event_loop()
    try:
        return _Simulation(app, signals, stubs or {}, max_attempts, loop.run_until_complete).start(job)
    finally:
        loop.close()


async def run_async(
    app: App, job: Job[Any], *, signals: _Signals = (), stubs: _Stubs | None = None, max_attempts: int = 1
) -> Report:
    """Is `run` for an async test, on whose loop the async functions then run."""
    loop = asyncio.get_running_loop()

    def complete(handler: Coroutine[Any, Any, bytes]) -> bytes:
        return asyncio.run_coroutine_threadsafe(handler, loop).result()

    return await asyncio.to_thread(_Simulation(app, signals, stubs or {}, max_attempts, complete).start, job)


@contextmanager
def capture() -> Iterator[list[Entry]]:
    """Collects the jobs and signals that any app enqueues meanwhile, and sends none."""
    collector = _Collector()
    diversions.append(collector)
    try:
        yield collector.entries
    finally:
        diversions.remove(collector)


class _Collector:
    def __init__(self) -> None:
        self.entries: list[Entry] = []

    def send(self, queue: str, entries: list[bytes]) -> None:
        self.entries.extend({"queue": queue, **json.loads(entry)} for entry in entries)

    async def send_async(self, queue: str, entries: list[bytes]) -> None:
        self.send(queue, entries)


class _Simulation:
    """Plays jobd's part. Everything that passes between it and a handler goes through JSON."""

    def __init__(
        self, app: App, signals: _Signals, stubs: _Stubs, attempts: int, complete: Callable[[Coroutine[Any, Any, bytes]], bytes]
    ) -> None:
        self._app, self._stubs, self._attempts, self._complete = app, stubs, attempts, complete
        pairs = signals.items() if isinstance(signals, Mapping) else signals
        self._signals: list[Entry] = [{"signal": name, "payload": value} for name, value in pairs]
        self._refs = itertools.count(1)

    def start(self, job: Job[Any]) -> Report:
        return self._job(json.loads(encode(entry_of(job))))

    def _job(self, entry: Entry) -> Report:
        report, ref = Report(entry), f"test-{next(self._refs)}"
        line = {"seq": 1, "ref": ref, "queue": entry["queue"], "attempt": 1, "payload": entry.get("payload")}
        line.update(id=str(entry.get("id", ref)), type=entry.get("type", ""), key=str(entry.get("key", "")))
        line["meta"] = entry.get("meta", {})
        if "children" in entry:
            if not self._children(report, line, entry["children"], entry):
                return report
            if line["payload"] is None:
                line["payload"] = [child.get("result") for child in line["resumed"]["results"]]
        while True:
            answer, spawned = self._run(report, line)
            if "wait" in answer:
                if not self._wait(report, line, answer["wait"], spawned):
                    return report
            elif answer["ok"]:
                report.outcome, report.result, report.error, report.exception = "succeeded", answer["result"], None, None
                self._stages(report, answer.get("then", entry.get("then", [])))
                return report
            elif answer.get("permanent") or line["attempt"] >= entry.get("max_attempts", self._attempts):
                report.outcome, report.error = "dead", answer["error"]
                return report
            else:
                line.update(attempt=line["attempt"] + 1, repeat=True)

    def _run(self, report: Report, line: dict[str, Any]) -> tuple[dict[str, Any], list[Entry]]:
        """Calls the handler once, and returns its answer and what it spawned."""
        spawned: list[Entry] = []

        def hear(text: bytes) -> dict[str, Any]:
            said: dict[str, Any] = json.loads(text)
            spawned.extend(said.get("spawn", ()))
            if "log" in said:
                report.logs.append(said["log"])
            if "progress" in said:
                report.progress.append((said["progress"], said.get("note")))
            if "state" in said:
                line["state"] = said["state"]
                report.steps = {name: call["value"] for name, call in said["state"]["done"].items() if call["kind"] == "step"}
            return said

        def send(text: bytes) -> None:
            if "state" in hear(text):
                attempt.journal().confirm()

        attempt = Run(json.loads(encode(line)), send)
        with capture() as enqueued:
            answer = hear(contextvars.copy_context().run(self._call, attempt))
        report.exception = attempt.error
        report.enqueued += enqueued
        self._signals += [entry for entry in enqueued if "signal" in entry]
        return answer, spawned

    def _call(self, attempt: Run) -> bytes:
        if stub := self._stubs.get(attempt.line["queue"]):
            return execute(attempt, lambda _, payload: stub and stub(payload))
        try:
            task = self._app.find(attempt.line["queue"], attempt.line["type"])
        except LookupError as error:
            return attempt.answer(None, error)
        return self._complete(execute_async(attempt, task.function)) if task.is_async else execute(attempt, task.function)

    def _wait(self, report: Report, line: dict[str, Any], wait: dict[str, Any], spawned: list[Entry]) -> bool:
        """Ends a wait, and returns whether the job runs again."""
        report.waits.append(wait)
        line.pop("repeat", None)
        if "children" in wait:
            return self._children(report, line, spawned, wait)
        for signal in self._signals:
            addressed = "id" not in signal or (
                signal["queue"] == line["queue"] and str(signal["id"]) in (line["id"], line["ref"])
            )
            if addressed and signal["signal"] == wait.get("signal"):
                self._signals.remove(signal)
                line["resumed"] = {"by": "signal", "signal": signal["signal"], "value": signal.get("payload")}
                return True
        line["resumed"] = {"by": "time"}
        return "for" in wait

    def _children(self, report: Report, line: dict[str, Any], entries: list[Entry], wait: dict[str, Any]) -> bool:
        children = [self._job(_inherit(report.job, entry)) for entry in entries]
        report.children += children
        results = [_ending(child) for child in children]
        if any(ending["outcome"] == "suspended" for ending in results):
            line["resumed"] = {"by": "time"}
            return "for" in wait
        failed = [ending for ending in results if ending["outcome"] != "succeeded"]
        if failed and wait.get("on_child_failure") != "continue":
            report.outcome = "dead"
            report.error = f"{len(failed)} of {len(results)} children did not succeed. The first: {failed[0]['error']}"
            return False
        line["resumed"] = {"by": "children", "succeeded": len(results) - len(failed), "failed": len(failed), "results": results}
        return True

    def _stages(self, report: Report, then: Entry | list[Entry]) -> None:
        for entry in then if isinstance(then, list) else [then]:
            stage = _fill(_inherit(report.job, entry), report.result)
            if "signal" in stage:
                self._signals.append(stage)
                report.enqueued.append(stage)
            else:
                report.stages.append(self._job(stage))


def _inherit(parent: Entry, entry: Entry) -> Entry:
    inherited = {name: parent[name] for name in ("key", "priority") if name in parent}
    meta = {**parent.get("meta", {}), **entry.get("meta", {})}
    return {**inherited, **entry, **({"meta": meta} if meta else {})}


def _fill(stage: Entry, result: object) -> Entry:
    """Gives a stage without a payload the result before it, or gives that to its children if it has some."""
    if stage.get("payload") is not None:
        return stage
    if "children" in stage:
        return {**stage, "children": [_fill(child, result) for child in stage["children"]]}
    return {**stage, "payload": result}


def _ending(child: Report) -> dict[str, Any]:
    """A child has ended when its stages have, and its result is theirs."""
    if child.outcome != "succeeded":
        return {"outcome": child.outcome, "error": child.error}
    stages = [_ending(stage) for stage in child.stages]
    for stage in stages:
        if stage["outcome"] != "succeeded":
            return stage
    results = [stage["result"] for stage in stages] or [child.result]
    return {"outcome": "succeeded", "result": results if len(results) > 1 else results[0]}

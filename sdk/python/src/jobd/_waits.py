"""The durable calls that suspend a job. Each returns what an earlier run waited for, or raises Suspend."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NoReturn

from ._errors import Suspend, TimedOut
from ._job import Job, entry_of
from ._journal import Journal, Record
from ._run import Run
from ._values import Duration, duration, encode

_SPAWN_BYTES = 256 << 10

enclosing_step: ContextVar[str | None] = ContextVar("jobd.step", default=None)


def sleep(run: Run, name: str, length: Duration, hold: str | None) -> None:
    wait = {"for": duration(length), "hold": hold}
    journal = run.journal()
    if _enter(journal, name, "sleep"):
        return
    if journal.resumed(name):
        journal.end_wait(name, {"kind": "sleep", "value": None})
        return
    journal.begin_wait({"name": name, "kind": "sleep"})
    _suspend(journal, wait)


def wait_for(run: Run, signal: str, name: str, timeout: Duration | None) -> Any:
    wait = {"signal": signal, "for": None if timeout is None else duration(timeout)}
    journal = run.journal()
    record = _enter(journal, name, "signal", signal)
    if resumed := journal.resumed(name):
        ending: Record = {"timed_out": True} if resumed["by"] == "time" else {"value": resumed.get("value")}
        record = journal.end_wait(name, {"kind": "signal", **ending})
    if record:
        return _value(record, f"the signal {signal!r} did not come in time")
    journal.begin_wait({"name": name, "kind": "signal", "signal": signal})
    _suspend(journal, wait)


class Children:
    """A call of `children`. If `finished` has no list, the caller adds the jobs inside `spawning`."""

    def __init__(self, run: Run, name: str, on_child_failure: str, timeout: Duration | None) -> None:
        if on_child_failure not in ("fail", "continue"):
            raise ValueError(f'on_child_failure is {on_child_failure!r}: use "fail" or "continue"')
        self._run, self._journal, self._name, self._on_failure = run, run.journal(), name, on_child_failure
        self._timeout = None if timeout is None else duration(timeout)
        self._batch: list[bytes] = []
        self._size = 0

    def finished(self) -> list[Any] | None:
        record = _enter(self._journal, self._name, "children")
        if resumed := self._journal.resumed(self._name):
            ending: Record = {"timed_out": True} if resumed["by"] == "time" else {"value": self._results(resumed)}
            record = self._journal.end_wait(self._name, {"kind": "children", **ending})
        return list(_value(record, f"the children of {self._name!r} did not end in time")) if record else None

    def _results(self, resumed: Record) -> list[Any]:
        children = resumed.get("results")
        if children is None:
            self._journal.fail(
                f"the results of the children of {self._name!r} are over 16 MiB together: have them store their results "
                "elsewhere. `jobd jobs children` still lists these"
            )
        if self._on_failure == "continue":
            return [{member: child.get(member) for member in ("outcome", "result", "error")} for child in children]
        if resumed.get("failed"):
            self._journal.fail(f'children of {self._name!r} have failed under on_child_failure="continue": restore that')
        return [child.get("result") for child in children]

    @contextmanager
    def spawning(self) -> Iterator[None]:
        self._journal.begin_wait({"name": self._name, "kind": "children"})
        try:
            yield
        except BaseException as error:
            # Some children may have been spawned, and only a failed run discards those.
            self._journal.failure = self._journal.failure or error
            raise

    def add(self, job: Job[Any]) -> bool:
        """Returns whether that sent a line."""
        entry = encode(entry_of(job))
        full = self._size + len(entry) > _SPAWN_BYTES
        if full:
            self._flush()
        self._batch.append(entry)
        self._size += len(entry)
        return full

    def suspend(self) -> NoReturn:
        self._flush()
        _suspend(self._journal, {"children": [], "on_child_failure": self._on_failure, "for": self._timeout})

    def _flush(self) -> None:
        if self._batch:
            self._run.report(b"spawn", b"[%b]" % b",".join(self._batch))
        self._batch, self._size = [], 0


def _enter(journal: Journal, name: str, kind: str, signal: str | None = None) -> Record | None:
    step = enclosing_step.get()
    if step is not None:
        journal.fail(f"{name!r} waits inside the step {step!r}, which a replay skips: move the wait out of the step")
    return journal.enter(name, kind, signal)


def _value(record: Record, lateness: str) -> Any:
    if record.get("timed_out"):
        raise TimedOut(lateness)
    return record.get("value")


def _suspend(journal: Journal, wait: Record) -> NoReturn:
    journal.wait = {member: value for member, value in wait.items() if value is not None}
    raise Suspend

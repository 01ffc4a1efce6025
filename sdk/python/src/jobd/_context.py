"""What a handler gets as its first argument."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import AsyncIterable, Awaitable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Callable, Literal, Optional, TypedDict, TypeVar, Union, cast, overload

from . import _waits
from ._errors import Cancelled
from ._job import Job, entry_of
from ._run import Run, current
from ._values import Duration, encode

T = TypeVar("T")
Hold = Literal["queue", "key", None]
AnyJobs = Union[Iterable[Job[T]], AsyncIterable[Job[T]]]


class ChildOutcome(TypedDict):
    """How a child ended. `outcome` is "succeeded", "dead", "cancelled", "expired", "duplicate" or "replaced"."""

    outcome: str
    result: Any
    error: Optional[str]


class _BaseContext:
    __slots__ = ("_run",)

    def __init__(self, run: Run) -> None:
        self._run = run

    @property
    def id(self) -> str:
        return str(self._run.line["id"])

    @property
    def ref(self) -> str:
        """Unique, and the same in every run of the job, so it serves as an idempotency key."""
        return str(self._run.line["ref"])

    @property
    def queue(self) -> str:
        return str(self._run.line["queue"])

    @property
    def type(self) -> str:
        return str(self._run.line.get("type", ""))

    @property
    def key(self) -> str:
        return str(self._run.line.get("key", ""))

    @property
    def attempt(self) -> int:
        """Counts from 1. A wait spends none."""
        return int(self._run.line["attempt"])

    @property
    def repeat(self) -> bool:
        """Whether a handler may have had this run before."""
        return bool(self._run.line.get("repeat"))

    @property
    def meta(self) -> Mapping[str, str]:
        return self._run.line.get("meta") or {}

    @property
    def traceparent(self) -> str | None:
        return self.meta.get("traceparent")

    @property
    def resumed(self) -> Mapping[str, Any] | None:
        """jobd's own word on why the job runs. It has the outcomes of the children that a producer declared."""
        return self._run.line.get("resumed")

    @property
    def cancelled(self) -> bool:
        """Whether jobd has asked for the run to stop. Raise Cancelled then, for a return counts as success."""
        return self._run.cancelled

    def progress(self, share: float, note: str | None = None) -> None:
        """Reports the share of the work that is done, from 0 to 1."""
        self._run.report(b"progress", encode(float(share)) + (b"" if note is None else b',"note":' + encode(str(note))))

    def log(self, text: object) -> None:
        self._run.log(str(text))

    def then(self, *jobs: Job[Any]) -> None:
        """Replaces the stages that follow the job's success. With none, the pipeline ends."""
        self._run.then = [entry_of(job) for job in jobs]

    @contextmanager
    def _stepping(self, name: str) -> Iterator[None]:
        if self._run.cancelled or self._run.ended:
            raise Cancelled
        journal = self._run.journal()
        step = journal.begin_step()
        # A thread that the handler started does not know its job until now.
        run_token, step_token = current.set(self._run), _waits.enclosing_step.set(name)
        try:
            yield
        finally:
            journal.end_step(step)
            _waits.enclosing_step.reset(step_token)
            current.reset(run_token)


class Context(_BaseContext):
    """The context of a plain function, which runs on a thread."""

    __slots__ = ()

    def check_cancelled(self, wait: float = 0) -> None:
        """Raises Cancelled if the run is to stop, now or within `wait` seconds. So it can stand in for time.sleep."""
        if self._run.cancelled or (wait > 0 and self._run.cancel_event().wait(wait)):
            raise Cancelled

    def step(self, name: str, function: Callable[[], T]) -> T:
        """Calls the function and saves its value, which later runs get without the call."""
        journal = self._run.journal()
        if record := journal.enter(name, "step"):
            return cast(T, record.get("value"))
        with self._stepping(name):
            value, saved = journal.save(name, function())
            if not saved.result():
                raise Cancelled
        return cast(T, value)

    def sleep(self, name: str, duration: Duration, *, hold: Hold = None) -> None:
        """Suspends the job for that long. With `hold`, nothing else of its queue or key starts meanwhile."""
        _waits.sleep(self._run, name, duration, hold)

    def wait_for(self, signal: str, *, timeout: Duration | None = None, name: str | None = None) -> Any:
        """Suspends the job until the signal comes, and returns its value. Raises TimedOut after `timeout`."""
        return _waits.wait_for(self._run, signal, signal if name is None else name, timeout)

    @overload
    def children(
        self, name: str, jobs: Iterable[Job[T]], *, on_child_failure: Literal["fail"] = ..., timeout: Duration | None = ...
    ) -> list[T]:
        ...

    @overload
    def children(
        self, name: str, jobs: Iterable[Job[Any]], *, on_child_failure: Literal["continue"], timeout: Duration | None = ...
    ) -> list[ChildOutcome]:
        ...

    def children(
        self, name: str, jobs: Iterable[Job[Any]], *, on_child_failure: str = "fail", timeout: Duration | None = None
    ) -> list[Any]:
        """Suspends the job until those jobs have ended, and returns their results. Raises TimedOut after `timeout`."""
        call = _waits.Children(self._run, name, on_child_failure, timeout)
        if (results := call.finished()) is not None:
            return results
        with call.spawning():
            for job in jobs:
                self.check_cancelled()
                call.add(job)
        call.suspend()


class AsyncContext(_BaseContext):
    """The context of an `async def` function. Its durable calls are those of Context, awaited."""

    __slots__ = ()

    @overload
    async def step(self, name: str, function: Callable[[], Awaitable[T]]) -> T:
        ...

    @overload
    async def step(self, name: str, function: Callable[[], T]) -> T:
        ...

    async def step(self, name: str, function: Callable[[], Any]) -> Any:
        journal = self._run.journal()
        if record := journal.enter(name, "step"):
            return record.get("value")
        with self._stepping(name):
            value = function()
            value, saved = journal.save(name, await value if inspect.isawaitable(value) else value)
            if not await asyncio.wrap_future(saved):
                raise asyncio.CancelledError
        return value

    async def sleep(self, name: str, duration: Duration, *, hold: Hold = None) -> None:
        _waits.sleep(self._run, name, duration, hold)

    async def wait_for(self, signal: str, *, timeout: Duration | None = None, name: str | None = None) -> Any:
        return _waits.wait_for(self._run, signal, signal if name is None else name, timeout)

    @overload
    async def children(
        self, name: str, jobs: AnyJobs[T], *, on_child_failure: Literal["fail"] = ..., timeout: Duration | None = ...
    ) -> list[T]:
        ...

    @overload
    async def children(
        self, name: str, jobs: AnyJobs[Any], *, on_child_failure: Literal["continue"], timeout: Duration | None = ...
    ) -> list[ChildOutcome]:
        ...

    async def children(
        self, name: str, jobs: AnyJobs[Any], *, on_child_failure: str = "fail", timeout: Duration | None = None
    ) -> list[Any]:
        call = _waits.Children(self._run, name, on_child_failure, timeout)
        if (results := call.finished()) is not None:
            return results
        with call.spawning():
            if isinstance(jobs, AsyncIterable):
                async for job in jobs:
                    call.add(job)
            else:
                for job in jobs:
                    if call.add(job):
                        await asyncio.sleep(0)  # Other jobs get a turn between the lines of a large fan-out.
        call.suspend()

"""A job as a value: what is enqueued, or given as a child or a stage."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Generic, Literal, TypedDict, TypeVar, Union

from ._values import Duration, Time, duration, time

if TYPE_CHECKING:
    from typing_extensions import Unpack

R_co = TypeVar("R_co", covariant=True)

Entry = dict[str, Any]
"""A job in the format of docs/jobs.md."""

ABSENT: Any = ...
"""Stands for a payload that was not given, which a stage or a join fills with the results before it."""

_QUEUE = re.compile(r"[A-Za-z0-9_.-]{1,128}")


class JobOptions(TypedDict, total=False):
    """The fields of docs/jobs.md. One that is None is left out."""

    id: Union[str, int, None]
    key: Union[str, int, None]
    meta: Union[Mapping[str, str], None]
    priority: Union[int, None]
    run_at: Union[Time, None]
    delay: Union[Duration, None]
    expires_at: Union[Time, None]
    expires_in: Union[Duration, None]
    enqueued_at: Union[Time, None]
    max_attempts: Union[int, None]
    timeout: Union[Duration, None]
    keep: Union[Duration, None]
    lock: Union[str, None]
    unique: Union[str, None]
    unique_for: Union[Duration, None]
    cache: Union[str, None]
    debounce: Union[str, None]
    debounce_max: Union[Duration, None]
    then: Union[Job[Any], Iterable[Job[Any]], None]
    children: Union[Iterable[Job[Any]], None]
    on_child_failure: Literal["fail", "continue", None]


class Job(Generic[R_co]):
    """A job that has not been enqueued, whose result has the type R_co.

    `Task.job` makes one for a function of the app. Make one directly for any other handler, or for a stage that is a signal.
    """

    __slots__ = ("entry",)

    def __init__(
        self,
        queue: str,
        payload: object = ABSENT,
        *,
        type: str | None = None,
        signal: str | None = None,
        **options: Unpack[JobOptions],
    ) -> None:
        self.entry: Entry = {"queue": check_queue(queue)}
        if payload is not ABSENT:
            self.entry["payload"] = payload
        if type is not None:
            self.entry["type"] = type
        if signal is not None:
            self.entry["signal"] = signal
        for name, value in options.items():
            if name not in JobOptions.__annotations__:
                raise TypeError(f"a job has no field {name!r}: use one of {', '.join(JobOptions.__annotations__)}")
            if value is not None:
                self.entry[name] = _field(name, value)

    def __repr__(self) -> str:
        return f"Job({', '.join(f'{name}={value!r}' for name, value in self.entry.items())})"


def check_queue(queue: str) -> str:
    if not isinstance(queue, str) or not _QUEUE.fullmatch(queue):
        raise ValueError(f"{queue!r} is not a queue's name: use up to 128 letters, digits, '_', '-' and '.'")
    return queue


def entry_of(job: Job[Any]) -> Entry:
    if not isinstance(job, Job):
        raise TypeError(f"expected a job, not a {type(job).__name__}: make one with FUNCTION.job(payload) or jobd.Job")
    return job.entry


def _field(name: str, value: Any) -> object:
    if name in ("delay", "expires_in", "timeout", "keep", "unique_for", "debounce_max"):
        converted = duration(value)
        # To jobd a limit of 0 means none, but whoever computed one that has run out wants the job dropped.
        return 0.001 if name == "expires_in" and converted == 0 and value != 0 else converted
    if name in ("run_at", "expires_at", "enqueued_at"):
        return time(value)
    if name == "then" and not isinstance(value, Iterable):
        return entry_of(value)
    if name in ("then", "children"):
        return [entry_of(job) for job in value]
    return dict(value) if name == "meta" else value

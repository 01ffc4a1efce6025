"""Calls a handler for one run and returns its answer, in a worker or in a test. Neither function raises."""

from __future__ import annotations

import asyncio
from typing import Any, Callable

from ._context import AsyncContext, Context
from ._errors import Cancelled
from ._run import Run, current

Handler = Callable[[Any, Any], Any]


def execute(run: Run, handler: Handler) -> bytes:
    current.set(run)
    try:
        if run.cancelled or "state" in run.line:
            _check(run)
        result, error = handler(Context(run), run.line.get("payload")), None
    except BaseException as raised:
        result, error = None, raised
    # Steps on other threads are part of the run, and their values belong in its state.
    while run.used_journal and (step := run.used_journal.running_step()):
        step.result()
    return run.answer(result, error)


async def execute_async(run: Run, handler: Handler) -> bytes:
    current.set(run)
    try:
        if run.cancelled or "state" in run.line:
            _check(run)
        result, error = await handler(AsyncContext(run), run.line.get("payload")), None
    except BaseException as raised:
        result, error = None, raised
    run.task = None  # A cancel is for the handler, which has ended.
    while run.used_journal and (step := run.used_journal.running_step()):
        await asyncio.wrap_future(step)
    return run.answer(result, error)


def _check(run: Run) -> None:
    if run.cancelled:
        raise Cancelled
    if failure := run.journal().failure:
        raise failure

"""The worker: reads jobd's lines, and runs plain functions on threads and async ones on the main thread's loop."""

from __future__ import annotations

import asyncio
import contextvars
import threading
from collections import deque
from typing import Any

from ._app import App
from ._errors import Permanent
from ._execute import Handler, execute, execute_async
from ._pipes import Pipes
from ._run import Run

Work = tuple[Run, Handler]


class Worker:
    """Every thread does whatever is next: run a job, write the answers, or read.

    Before a thread runs a job it makes sure that a spare thread has been woken. The spare needs the interpreter's lock,
    and gets it only if the job blocks or computes for some milliseconds. So one thread runs a batch of quick jobs with
    one read and one write, while a slow job at once leaves everything else to the spare.
    """

    def __init__(self, app: App, pipes: Pipes) -> None:
        self._app, self._pipes = app, pipes
        self._runs: dict[int, Run] = {}
        self._pending: deque[Work] = deque()
        self._reading = threading.Lock()
        self._idle: list[threading.Lock] = []
        self._spare_woken = False
        self._stdin_ended = False
        self._tasks: set[object] = set()  # The loop holds its tasks only weakly.
        self._flush_planned = False

    async def serve(self, concurrency: int) -> None:
        """Returns once stdin has ended and every job is answered."""
        self._loop = asyncio.get_running_loop()
        self._finished = asyncio.Event()
        self._pipes.send(b'{"ready":true,"protocol":2,"concurrency":%d}\n' % concurrency)
        self._wake_spare()
        await self._finished.wait()
        self._pipes.flush(wait=True)

    def _wake_spare(self) -> None:
        self._spare_woken = True
        try:
            self._idle.pop().release()
        except IndexError:
            try:
                threading.Thread(target=self._work, name="jobd", daemon=True).start()
            except RuntimeError:  # The system has no more threads, so the jobs share those that there are.
                self._spare_woken = False
                self._pipes.flush()

    def _work(self) -> None:
        wake = threading.Lock()
        wake.acquire()
        while True:
            self._spare_woken = False
            self._pipes.flush()
            self._run_pending()
            while self._reading.acquire(blocking=False):
                if not self._read():
                    break  # The lock stays taken, since there is nothing more to read.
                self._reading.release()
                self._run_pending()
            self._idle.append(wake)
            wake.acquire()

    def _run_pending(self) -> None:
        pending, new_context = self._pending, contextvars.Context
        while pending:
            try:
                run, handler = pending.popleft()
            except IndexError:
                break
            if not self._spare_woken:
                self._wake_spare()
            self._answer(run, new_context().run(execute, run, handler))
        self._pipes.flush()

    def _answer(self, run: Run, answer: bytes) -> None:
        self._pipes.queue(answer)
        del self._runs[run.line["seq"]]
        if self._stdin_ended:
            self._finish_if_idle()

    def _finish_if_idle(self) -> None:
        if not self._runs and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._finished.set)

    def _read(self) -> bool:
        lines = self._pipes.read()
        if lines is None:
            self._stdin_ended = True
            for run in self._runs.copy().values():
                run.stop_saving()
            self._finish_if_idle()
            return False
        runs, find, send = self._runs, self._app.find, self._pipes.send
        plain: list[Work] = []
        awaited: deque[Work] = deque()
        for line in lines:
            if "seq" not in line:
                self._control(line)
                continue
            run = runs[line["seq"]] = Run(line, send)
            try:
                if "unreadable" in line:
                    raise Permanent(f"Python cannot read this job's JSON: {line['unreadable']}")
                task = find(line.get("queue", ""), line.get("type", ""))
            except (LookupError, Permanent) as error:
                self._answer(run, run.answer(None, error))
            else:
                (awaited if task.is_async else plain).append((run, task.function))
        if awaited:
            self._loop.call_soon_threadsafe(self._start_batch, awaited)
        self._pending.extend(plain)
        return True

    def _control(self, line: dict[str, Any]) -> None:
        if run := self._runs.get(line.get("cancel", -1)):
            run.cancel()
            self._loop.call_soon_threadsafe(lambda: run and run.task and run.task.cancel())
        elif (run := self._runs.get(line.get("saved", -1))) and run.used_journal:
            run.used_journal.confirm()

    # The methods from here on run on the loop.

    def _start_batch(self, batch: deque[Work]) -> None:
        """A task costs more than a quick job, so one task takes jobs until one of them awaits. The rest then get one each."""
        self._start_task(batch)
        self._loop.call_soon(self._start_each, batch)

    def _start_each(self, batch: deque[Work]) -> None:
        while batch:
            self._start_task(deque([batch.popleft()]))

    def _start_task(self, batch: deque[Work]) -> None:
        self._tasks.add(contextvars.Context().run(lambda: self._loop.create_task(self._run_batch(batch))))

    async def _run_batch(self, batch: deque[Work]) -> None:
        task = asyncio.current_task()
        while batch:
            run, handler = batch.popleft()
            run.task = task
            self._answer(run, await execute_async(run, handler))
            if not self._flush_planned:
                self._flush_planned = True
                self._loop.call_soon(self._flush)
            if len(contextvars.copy_context()) > 1:
                break  # The job has set a context variable of its own, which the next must not see.
        self._tasks.discard(task)

    def _flush(self) -> None:
        self._flush_planned = False
        self._pipes.flush()

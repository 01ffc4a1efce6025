"""The record of a job's durable calls, which is its state. docs/libraries.md has the rules and the format."""

from __future__ import annotations

import json
import threading
from concurrent.futures import Future
from typing import Any, Callable, NoReturn

from ._errors import Suspend, WorkflowError
from ._values import NOT_JSON, encode

MAX_STATE = 1 << 20
_KINDS = ("step", "sleep", "signal", "children")

Record = dict[str, Any]


class Journal:
    """One run's view of the state. Steps may use it from several threads."""

    def __init__(self, state: Any, resumed: Record | None, send_state: Callable[[bytes], None]) -> None:
        self.failure: BaseException | None = None
        """What the run fails with, whatever the handler does next."""
        self.wait: Record | None = None
        """The wait that the run answers with."""

        self._resumed = resumed
        self._send_state = send_state
        self._lock = threading.RLock()
        self._used: set[str] = set()
        self._stored: dict[str, Record] = {}
        self._waiting: Record | None = None
        if state is not None and not _is_state(state):
            self.failure = WorkflowError(
                f"the job's state was not written by this version of a jobd library: {encode(state)[:200]!r}. "
                "Run the job with the handler that wrote it, or enqueue it anew"
            )
        elif state is not None:
            self._stored, self._waiting = state["done"], state.get("waiting")

        # Finished calls are kept as JSON, so a handler that changes a returned value does not change the state.
        self._done = {name: _member(name, record) for name, record in self._stored.items()}
        self._ended_wait: dict[str, bytes] = {}  # The call in `waiting`, which joins _done at the next wait.
        self._next_wait: Record | None = None

        self._in_flight: list[Future[bool]] = []  # The steps in the checkpoint that jobd has not confirmed.
        self._queued: list[Future[bool]] = []  # The steps that finished since that was sent.
        self._closed = False
        self._steps: set[Future[None]] = set()

    def fail(self, message: str) -> NoReturn:
        self.failure = self.failure or WorkflowError(message)
        raise self.failure

    def enter(self, name: str, kind: str, signal: str | None = None) -> Record | None:
        """Begins a durable call, and returns its record if an earlier run has finished it."""
        if not isinstance(name, str):
            raise TypeError(f"a durable call's name must be a str, not {name!r}")
        with self._lock:
            if self.failure:
                raise self.failure
            if self.wait and kind == "step":
                raise Suspend  # A step in a `finally` block must not run while the handler unwinds for a wait.
            if name in self._used:
                self.fail(f"the name {name!r} is used twice in one run: give each call its own, as with a loop's index")
            self._used.add(name)
            awaited = self._waiting if self._waiting and self._waiting["name"] == name else None
            known = awaited or self._stored.get(name)
            if known and known["kind"] != kind:
                self.fail(f"{name!r} was a {known['kind']} call and is now a {kind} call: give the new call a new name")
            if awaited and awaited.get("signal") != signal:
                self.fail(
                    f"{name!r} waited for the signal {awaited.get('signal')!r} and now waits for {signal!r}: "
                    "restore it for the jobs that have begun, and retry this one"
                )
            return self._stored.get(name)

    def resumed(self, name: str) -> Record | None:
        """Returns why the job runs, if that is the end of this call's wait."""
        waiting, resumed = self._waiting, self._resumed
        if waiting and resumed and waiting["name"] == name and resumed["by"] in ("time", waiting["kind"]):
            return resumed
        return None

    def end_wait(self, name: str, record: Record) -> Record:
        self._ended_wait = {name: _member(name, record)}
        return record

    def begin_wait(self, call: Record) -> None:
        """Reserves the run's one wait for that call."""
        with self._lock:
            if self._next_wait:
                self.fail(
                    f"{self._next_wait['name']!r} and {call['name']!r} wait at once, or the first wait was caught: a job has "
                    "one wait at a time, so make them in turn, and let a BaseException pass"
                )
            self.check_reached()
            self._next_wait = call

    def check_reached(self) -> None:
        if self._waiting and self._waiting["name"] not in self._used:
            self.fail(
                f"the job was waiting in the {self._waiting['kind']} call {self._waiting['name']!r}, which the code no longer "
                "reaches: restore that call, then use `jobd dead retry`"
            )

    def state_for_wait(self) -> bytes:
        with self._lock:
            return self._state({**self._done, **self._ended_wait}, self._next_wait)

    def unsaved_state(self) -> bytes | None:
        """Returns the state if it has steps that jobd has not confirmed."""
        with self._lock:
            return self._state(self._done, self._waiting) if self._in_flight or self._queued else None

    def _state(self, done: dict[str, bytes], waiting: Record | None) -> bytes:
        state = b'{"sdk":1,"done":{%b}%b}' % (b",".join(done.values()), b',"waiting":' + encode(waiting) if waiting else b"")
        if len(state) > MAX_STATE:
            name = max(done, key=lambda name: len(done[name]), default="")
            self.fail(
                f"the job's state has {len(state):,} bytes in {len(done):,} calls, over the limit of 1 MiB. The largest is "
                f"{name!r}, with {len(done.get(name, b'')):,}: store large values elsewhere and return their address"
            )
        return state

    def begin_step(self) -> Future[None]:
        step: Future[None] = Future()
        step.set_running_or_notify_cancel()  # Whoever waits for it can then not cancel it.
        with self._lock:
            self._steps.add(step)
        return step

    def end_step(self, step: Future[None]) -> None:
        with self._lock:
            self._steps.remove(step)
        step.set_result(None)

    def running_step(self) -> Future[None] | None:
        with self._lock:
            return next(iter(self._steps), None)

    def save(self, name: str, value: object) -> tuple[Any, Future[bool]]:
        """Records a step. Returns its value as a replay will see it, and whether jobd has stored it."""
        try:
            text = encode(value)
        except NOT_JSON as error:
            self.fail(f"the step {name!r} returned a value that is not JSON: {error}")
        saved: Future[bool] = Future()
        saved.set_running_or_notify_cancel()
        with self._lock:
            done = {**self._done, name: b'%b:{"kind":"step","value":%b}' % (encode(name), text)}
            state = self._state(done, self._waiting)
            self._done = done
            send = not self._closed and not self._in_flight
            (self._in_flight if send else self._queued).append(saved)
            if self._closed:
                saved.set_result(False)
        if send:
            self._send_state(state)
        return json.loads(text), saved

    def confirm(self) -> None:
        """Takes jobd's `saved` line, and sends the next checkpoint if steps have finished meanwhile."""
        with self._lock:
            if self._closed:
                return
            confirmed, self._in_flight, self._queued = self._in_flight, self._queued, []
            state = self.unsaved_state()
        for saved in confirmed:
            saved.set_result(True)
        if state:
            self._send_state(state)

    def close(self) -> None:
        """Says that no `saved` line will come. What is unsaved goes with the answer."""
        with self._lock:
            if not self._closed:
                self._closed = True
                for saved in self._in_flight + self._queued:
                    saved.set_result(False)


def _member(name: str, record: Record) -> bytes:
    return encode(name) + b":" + encode(record)


def _is_state(state: Any) -> bool:
    def is_call(call: Any) -> bool:
        return isinstance(call, dict) and call.get("kind") in _KINDS

    if not isinstance(state, dict) or state.get("sdk") != 1 or not isinstance(state.get("done"), dict):
        return False
    waiting = state.get("waiting")
    return all(map(is_call, state["done"].values())) and (
        waiting is None or (is_call(waiting) and isinstance(waiting.get("name"), str))
    )

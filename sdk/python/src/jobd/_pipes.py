"""The worker's private ends of stdin and stdout, which nothing that a handler prints or reads can reach."""

from __future__ import annotations

import io
import json
import os
import re
import sys
import threading
from collections import deque
from typing import Any

from ._run import current

_SEQ = re.compile(rb'\{\s*"seq":\s*(\d+)')


class Pipes:
    def __init__(self) -> None:
        """Takes over the standard streams: stdin becomes empty, and stdout leads to stderr."""
        self._in, self._out = os.dup(0), os.dup(1)  # Programs that a handler starts inherit neither.
        _point_at_nothing(0)
        os.dup2(2, 1)
        sys.stdout, sys.stderr = _Prints(1), _Prints(2)
        os.register_at_fork(after_in_child=self._leave)

        self._partial: list[bytes] = []
        self._outbox: deque[bytes] = deque()
        self._lock = threading.RLock()
        self._writing = False
        self.queue = self._outbox.append
        """Adds a line for the next flush."""

    def _leave(self) -> None:
        """Keeps a forked process, as of multiprocessing, out of the protocol."""
        _point_at_nothing(self._in)
        _point_at_nothing(self._out)
        self._lock = threading.RLock()
        _Prints.filed = False

    def read(self) -> list[dict[str, Any]] | None:
        """Returns the lines that have come, or None at the end of stdin."""
        while chunk := os.read(self._in, 1 << 16):
            whole, newline, rest = chunk.rpartition(b"\n")
            if not newline:
                self._partial.append(rest)
                continue
            text, self._partial = b"".join((*self._partial, whole)), [rest]
            try:
                lines: list[dict[str, Any]] = json.loads(b"[%b]" % text.replace(b"\n", b","))
            except (ValueError, RecursionError):
                lines = [_parse(line) for line in text.split(b"\n")]
            return lines
        return None

    def send(self, line: bytes) -> None:
        self._outbox.append(line)
        self.flush()

    def flush(self, wait: bool = False) -> None:
        """Writes the queued lines. With `wait`, it also waits for those that another thread is writing."""
        if not (self._outbox or wait):
            return
        with self._lock:
            if self._writing:  # A finalizer has printed in the middle of this thread's write.
                return
            self._writing = True
            try:
                while self._outbox:
                    data = memoryview(b"".join([self._outbox.popleft() for _ in range(len(self._outbox))]))
                    while data:
                        data = data[os.write(self._out, data) :]
            except BrokenPipeError:
                self._outbox.clear()  # jobd has gone, and the end of stdin follows.
            finally:
                self._writing = False


def _parse(line: bytes) -> dict[str, Any]:
    """A payload that Python refuses, for its depth or for an integer's length, must fail only its own job."""
    try:
        return dict(json.loads(line))
    except (ValueError, RecursionError) as error:
        seq = _SEQ.match(line)
        return {"seq": int(seq[1]), "unreadable": str(error)} if seq else {}


def _point_at_nothing(fd: int) -> None:
    with open(os.devnull, "r+b") as nothing:
        os.dup2(nothing.fileno(), fd, inheritable=os.get_inheritable(fd))


class _Prints(io.TextIOWrapper):
    """sys.stdout and sys.stderr. What a job writes becomes its log, and the rest goes to the real stderr."""

    filed = True

    def __init__(self, fd: int) -> None:
        super().__init__(open(fd, "wb", closefd=False), "utf-8", "backslashreplace", line_buffering=True)

    def write(self, text: str) -> int:
        run = current.get()
        if run is None or run.ended or not self.filed or not isinstance(text, str):
            return super().write(text)
        run.print(text)
        return len(text)

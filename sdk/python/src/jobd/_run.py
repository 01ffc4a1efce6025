"""One run of a job: what it reports, whether it is cancelled, and its answer."""

from __future__ import annotations

import asyncio
import threading
import traceback
from contextvars import ContextVar
from typing import Any, Callable

from ._errors import Permanent, Retry, Suspend, Unavailable, WorkflowError
from ._job import Entry
from ._journal import Journal
from ._values import NOT_JSON, encode

_MAX_ERROR = 4 << 10  # jobd keeps this much of an error,
_MAX_LOG = 8 << 10  # and this much of a log line.
_lazy = threading.RLock()  # Guards the parts of a run that are made on first use.

current: ContextVar[Run | None] = ContextVar("jobd.run", default=None)


class Run:
    # A plain job uses none of these, so they cost it nothing.
    cancelled = False
    ended = False
    error: BaseException | None = None
    then: list[Entry] | None = None
    task: asyncio.Task[Any] | None = None
    used_journal: Journal | None = None
    _hears_saved = True
    _cancel_event: threading.Event | None = None
    _printed = ""

    def __init__(self, line: dict[str, Any], send: Callable[[bytes], None]) -> None:
        self.line = line
        self._send = send

    def report(self, member: bytes, value: bytes) -> None:
        if not self.ended:
            self._send(b'{"seq":%d,"%b":%b}\n' % (self.line["seq"], member, value))

    def log(self, text: str) -> None:
        self.report(b"log", encode(text[:_MAX_LOG]))

    def print(self, text: str) -> None:
        """Logs the whole lines of what the job has printed."""
        with _lazy:
            *lines, rest = (self._printed + text).split("\n")
            if len(rest) >= _MAX_LOG:
                lines, rest = [*lines, rest], ""
            self._printed = rest
        for line in lines:
            self.log(line)

    def journal(self) -> Journal:
        with _lazy:
            if self.used_journal is None:
                self.used_journal = Journal(self.line.get("state"), self.line.get("resumed"), self._send_state)
                if not self._hears_saved:
                    self.used_journal.close()
            return self.used_journal

    def _send_state(self, state: bytes) -> None:
        self.report(b"state", state)

    def stop_saving(self) -> None:
        """Releases the steps that wait for a `saved` line, since none will come."""
        with _lazy:
            self._hears_saved = False
        if self.used_journal:
            self.used_journal.close()

    def cancel_event(self) -> threading.Event:
        with _lazy:
            if self._cancel_event is None:
                self._cancel_event = threading.Event()
            return self._cancel_event

    def cancel(self) -> None:
        self.cancelled = True
        self.cancel_event().set()
        self.stop_saving()

    def answer(self, result: object, error: BaseException | None) -> bytes:
        """Ends the run with what its handler returned or raised, and returns the line that says so."""
        if self._printed:
            self.log(self._printed)
        try:
            if self.used_journal:
                error = self._durable_error(self.used_journal, error)
                if error is None and self.used_journal.wait:
                    state = self.used_journal.state_for_wait()
                    return b'{"seq":%d,"wait":%b,"state":%b}\n' % (self.line["seq"], encode(self.used_journal.wait), state)
            if error is not None:
                return self._failure(error)
            then = b"" if self.then is None else b',"then":' + encode(self.then)
            return b'{"seq":%d,"ok":true,"result":%b%b}\n' % (self.line["seq"], encode(result), then)
        except WorkflowError as broken:
            return self._failure(broken.with_traceback(None))
        except Exception as refusal:
            if not isinstance(refusal, NOT_JSON):
                return self._failure(refusal)
            return self._failure(Permanent(f"the job's result, or a stage's payload, is not JSON: {refusal}"))
        finally:
            self.ended = True
            if self.used_journal:
                self.used_journal.close()

    @staticmethod
    def _durable_error(journal: Journal, error: BaseException | None) -> BaseException | None:
        """The journal decides and the exception does not, so a handler that swallows one cannot succeed by mistake."""
        if journal.failure:
            return journal.failure
        if error is None:
            journal.check_reached()
        return None if journal.wait and _is_wait(error) else error

    def _failure(self, error: BaseException) -> bytes:
        self.error = error
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals.get("__package__") == __package__:
            frames = frames.tb_next
        text = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
        if len(encode(text)) > _MAX_ERROR:
            step = _MAX_LOG // 4  # A character has up to four bytes.
            for start in range(0, min(len(text), 32 * step), step):
                self.log(text[start : start + step])
        answer: dict[str, object] = {"seq": self.line["seq"], "ok": False, "error": text[-_MAX_ERROR:]}
        if isinstance(error, Permanent):
            answer["permanent"] = True
        if isinstance(error, Unavailable):
            answer["unavailable"] = True
        if isinstance(error, Retry):
            answer["retry_after"] = getattr(error, "after", None)
        state = self.used_journal.unsaved_state() if self.used_journal else None
        return encode(answer)[:-1] + (b',"state":' + state if state else b"") + b"}\n"


def _is_wait(error: BaseException | None) -> bool:
    """A task group wraps the exceptions of its tasks in a group."""
    group = getattr(error, "exceptions", None)
    return all(map(_is_wait, group)) if isinstance(group, tuple) and group else isinstance(error, Suspend)

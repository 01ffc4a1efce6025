"""The exceptions that a handler raises or meets."""

from __future__ import annotations

from ._values import Duration, duration


class Permanent(Exception):
    """Sends the job to the dead list at once."""


class Retry(Exception):
    """Fails this attempt. `after` replaces the queue's backoff."""

    def __init__(self, message: str = "", *, after: Duration | None = None) -> None:
        super().__init__(message)
        self.after = None if after is None else duration(after)


class Unavailable(Retry):
    """Says that something the handler depends on is down, which counts towards the queue's breaker."""


class TimedOut(Permanent):
    """A wait reached its timeout. Unless it is caught the job goes dead, since a retry would replay the same timeout."""


class WorkflowError(Permanent):
    """A rule of the durable calls was broken. The job goes dead even if this is caught."""


class Cancelled(BaseException):
    """jobd has asked for the run to stop. `except Exception` lets it pass."""


class Suspend(BaseException):
    """Unwinds a handler whose job is to wait. `except Exception` lets it pass."""


class EnqueueError(Exception):
    """The API refused jobs, or did not answer. `status` and `code` are the API's, or None without its answer."""

    def __init__(self, message: str, status: int | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code

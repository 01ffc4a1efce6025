"""Workers, durable workflows and enqueuing for jobd. Run a worker with `python3 -m jobd MODULE:APP`."""

from ._app import App, Task
from ._context import AsyncContext, ChildOutcome, Context
from ._enqueue import Receipt
from ._errors import Cancelled, EnqueueError, Permanent, Retry, TimedOut, Unavailable, WorkflowError
from ._job import Job, JobOptions
from ._values import Duration

__all__ = [
    "App",
    "AsyncContext",
    "Cancelled",
    "ChildOutcome",
    "Context",
    "Duration",
    "EnqueueError",
    "Job",
    "JobOptions",
    "Permanent",
    "Receipt",
    "Retry",
    "Task",
    "TimedOut",
    "Unavailable",
    "WorkflowError",
]

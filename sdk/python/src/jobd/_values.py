"""Python's values in the forms that jobd reads."""

from __future__ import annotations

import json
import math
import re
from datetime import datetime, timedelta
from typing import Union

Duration = Union[timedelta, float, str]
"""A timedelta, a number of seconds, or one of jobd's strings, such as "1h30m"."""

Time = Union[datetime, float, str]
"""A datetime with a zone, Unix seconds, or RFC 3339."""

NOT_JSON = (TypeError, ValueError, RecursionError)
"""What encode raises for a value that JSON cannot hold."""

_NUMBER = r"(\d+(\.\d*)?|\.\d+)"
_DURATION = re.compile(rf"-?({_NUMBER}|({_NUMBER}(ms|[dhms]))+)")
_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


def encode(value: object) -> bytes:
    # UTF-8 cannot hold half of a surrogate pair, and Python's escape for one is also JSON's.
    return b"null" if value is None else _encode(value).encode("utf-8", "backslashreplace")


def duration(value: Duration) -> float | str:
    """Returns a duration as JSON has it. A negative one, such as the time until a moment that has passed, is 0."""
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, str):
        if _DURATION.fullmatch(value):
            return 0 if value.startswith("-") else value
    elif isinstance(value, (int, float)) and not isinstance(value, bool) and math.isfinite(value):
        return max(value, 0)
    raise ValueError(f'{value!r} is not a duration: use a timedelta, seconds, or text such as "90s", "1h30m" or "7d"')


def time(value: Time) -> float | str:
    if not isinstance(value, datetime):
        return value
    if value.utcoffset() is None:
        raise ValueError(f"the time {value} has no zone: give it a tzinfo, or call its astimezone() for the local one")
    return value.timestamp()

"""POST requests to one address, over connections that stay open between them."""

from __future__ import annotations

import http.client
import os
import select
import time
import urllib.error
import urllib.parse
import urllib.request
import weakref
from collections import deque

_TIMEOUT = 60
_IDLE_SECONDS = 2  # Servers and proxies wait longer before they close a connection, so none closes as it is being used.

_Idle = deque[tuple[http.client.HTTPConnection, int, float]]


class Poster:
    """Any number of threads may share one. It never sends a request twice, and follows no redirect."""

    def __init__(self, url: str, headers: dict[str, str]) -> None:
        self._url, self._headers = url, headers
        self._parts = urllib.parse.urlsplit(url)
        is_proxied = self._parts.scheme in urllib.request.getproxies() and not urllib.request.proxy_bypass(self._parts.netloc)
        self._opener = urllib.request.build_opener(_NoRedirects) if is_proxied else None
        self._idle: _Idle = deque()  # Each has the process that used it last, and when. The latest is on the right.
        weakref.finalize(self, _close_all, self._idle)

    def post(self, path: str, body: bytes) -> tuple[int, bytes]:
        """Returns the answer's status and body."""
        if self._opener:
            return self._post_through_proxy(self._opener, path, body)
        connection = self._take()
        try:
            connection.request("POST", self._parts.path + path, body, self._headers)
            with connection.getresponse() as response:
                answer = response.status, response.read()
        except BaseException:
            connection.close()
            raise
        self._idle.append((connection, os.getpid(), time.monotonic()))
        return answer

    def _take(self) -> http.client.HTTPConnection:
        while True:
            try:
                connection, process, used = self._idle.pop()
            except IndexError:
                if self._parts.scheme == "https":
                    return http.client.HTTPSConnection(self._parts.netloc, timeout=_TIMEOUT)
                return http.client.HTTPConnection(self._parts.netloc, timeout=_TIMEOUT)
            # A forked process must leave its parent's connections alone.
            if process == os.getpid() and time.monotonic() - used < _IDLE_SECONDS and _is_open(connection):
                return connection
            connection.close()

    def _post_through_proxy(self, opener: urllib.request.OpenerDirector, path: str, body: bytes) -> tuple[int, bytes]:
        try:
            response = opener.open(urllib.request.Request(self._url + path, body, self._headers), timeout=_TIMEOUT)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            return response.status, response.read()


def _is_open(connection: http.client.HTTPConnection) -> bool:
    """An idle connection has something to read only once the server has closed it."""
    if connection.sock is None:
        return False
    if not hasattr(select, "poll"):  # Windows lacks it. Elsewhere, select() fails on a high descriptor.
        return not select.select([connection.sock], [], [], 0)[0]
    poller = select.poll()
    poller.register(connection.sock, select.POLLIN)
    return not poller.poll(0)


def _close_all(idle: _Idle) -> None:
    while idle:
        idle.pop()[0].close()


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would turn the POST into a GET, and take the token to another address."""

    def redirect_request(self, *args: object, **kwargs: object) -> None:
        return None

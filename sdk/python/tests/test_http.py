import os
import socket
import threading
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

from jobd import App, EnqueueError, Job, _http


class API(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((self.connection, self.path))
        if b"hang up" in body:
            self.close_connection = True
            return
        answer = b'{"jobs":[{"ref":"r"}]}'
        self.send_response(302 if b"redirect" in body else 201)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *args):
        pass


class HTTPTest(unittest.TestCase):
    def setUp(self):
        server = ThreadingHTTPServer(("127.0.0.1", 0), API)
        self.requests = server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        for patch in mock.patch.dict(os.environ, clear=True), mock.patch.object(_http, "_IDLE_SECONDS", 3600):
            patch.start()
            self.addCleanup(patch.stop)
        self.url = f"http://127.0.0.1:{server.server_port}"
        self.app = App(url=self.url + "/sub/", token="secret")

    def connections(self):
        return len({connection for connection, _ in self.requests})

    def test_a_connection_is_used_until_the_server_closes_it(self):
        for _ in range(3):
            self.assertEqual(self.app.enqueue(Job("q")).ref, "r")
        self.assertEqual((self.connections(), self.requests[0][1]), (1, "/sub/api/v1/queues/q/jobs"))
        self.requests[0][0].shutdown(socket.SHUT_RDWR)
        self.app.enqueue(Job("q"))
        self.assertEqual(self.connections(), 2)

    def test_a_forked_process_has_its_own_connection(self):
        self.app.enqueue(Job("q"))
        with mock.patch("os.getpid", return_value=0):
            self.app.enqueue(Job("q"))
        self.assertEqual(self.connections(), 2)

    def test_no_request_is_sent_twice(self):
        self.app.enqueue(Job("q"))
        for payload, error in ("hang up", "may or may not be stored"), ("redirect", "status 302"):
            with self.assertRaisesRegex(EnqueueError, error):
                self.app.enqueue(Job("q", payload))
        self.assertEqual(len(self.requests), 3)

    def test_the_environments_proxy_is_used(self):
        os.environ["http_proxy"] = self.url
        App(url=self.url + "/behind", token="secret").enqueue(Job("q"))
        self.assertEqual(self.requests[0][1], self.url + "/behind/api/v1/queues/q/jobs")

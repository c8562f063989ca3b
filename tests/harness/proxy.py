"""An HTTP proxy in front of a test's own server, for injecting faults."""

import contextlib
import http.client
import http.server
import threading
from typing import NamedTuple


class Reply(NamedTuple):
    status: int
    body: bytes = b""
    headers: tuple = ()


class Request(NamedTuple):
    method: str
    path: str
    headers: http.client.HTTPMessage
    body: bytes
    port: int

    def forward(self):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as server:
            server.request(self.method, self.path, self.body or None, dict(self.headers))
            reply = server.getresponse()
            headers = [
                each for each in reply.getheaders() if each[0].lower() != "transfer-encoding"
            ]
            return Reply(reply.status, reply.read(), tuple(headers))


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body, self.server.target)
        self.server.requests.append(request)
        reply = self.server.intercept(request) or request.forward()
        self.send_response_only(reply.status)
        for name, value in reply.headers:
            if name.lower() != "content-length" or self.command == "HEAD":
                self.send_header(name, value)
        if self.command != "HEAD":
            self.send_header("Content-Length", len(reply.body))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve


class Proxy(http.server.ThreadingHTTPServer):
    """`intercept` takes each request, and returns a reply, or None to have it passed on."""

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target = target
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests = []
        self.heal()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def heal(self):
        self.intercept = lambda _: None

    def handle_error(self, *_):
        """Killed clients are expected."""

"""A network between the program and a test's own server, which stalls at a chosen byte."""

import contextlib
import socket
import socketserver
import threading


class Relay(socketserver.ThreadingTCPServer):
    """Each connection passes on `limit` bytes from the server, and drops what follows."""

    def __init__(self, server_port, limit):
        super().__init__(("127.0.0.1", 0), None)
        self.port = self.server_address[1]
        self.stalled = threading.Event()
        self._server_port = server_port
        self._limit = limit
        self._sockets = []
        threading.Thread(target=self.serve_forever, args=[0.02]).start()

    def __exit__(self, *_):
        self.shutdown()
        self.cut()
        self.server_close()

    def cut(self):
        """Breaks every connection. Later ones have no limit."""
        self._limit = float("inf")
        _hang_up(*self._sockets)

    def finish_request(self, client, _):
        with socket.create_connection(("127.0.0.1", self._server_port)) as server:
            self._sockets += [client, server]
            upstream = threading.Thread(target=self._pass, args=[client, server, float("inf")])
            upstream.start()
            self._pass(server, client, self._limit)
            upstream.join()

    def _pass(self, sender, receiver, limit):
        with contextlib.suppress(OSError):
            while piece := sender.recv(limit if 0 < limit < 1 << 20 else 1 << 20):
                if limit > 0:
                    receiver.sendall(piece)
                    limit -= len(piece)
                else:
                    self.stalled.set()
        _hang_up(sender, receiver)


def _hang_up(*sockets):
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)

"""Keeps a test, and the processes forked for it, from connecting past loopback."""

import ipaddress
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_connect, _getaddrinfo = socket.socket.connect, socket.getaddrinfo


def connect(self, address):
    """Takes the place of `socket.socket.connect`."""
    assert self.family == socket.AF_UNIX or ipaddress.ip_address(address[0]).is_loopback, address
    return _connect(self, address)


def getaddrinfo(host, *arguments, **options):
    """Takes the place of `socket.getaddrinfo`, and looks up no name but localhost."""
    if host not in (None, "localhost", b"localhost"):
        try:
            ipaddress.ip_address(host.decode() if isinstance(host, bytes) else host)
        except ValueError:
            raise AssertionError(f"a test looked up {host!r}") from None
    return _getaddrinfo(host, *arguments, **options)


@contextmanager
def serve_page(html):
    """The address of one page, on an origin of its own."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(html.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()

"""Keeps a test, and the processes forked for it, from connecting past loopback."""

import ipaddress
import socket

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

"""Keeps a test, and the processes forked for it, from connecting past loopback."""

import ipaddress
import socket

_connect = socket.socket.connect


def connect(self, address):
    """Takes the place of `socket.socket.connect`."""
    assert self.family == socket.AF_UNIX or ipaddress.ip_address(address[0]).is_loopback, address
    return _connect(self, address)

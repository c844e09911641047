"""Serves the site and the routes, with the board working behind them."""

import ipaddress
import os
import shutil
import signal
import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn

from evaluator.core.errors import InputError
from leaderboard.routes.api import create_routes
from leaderboard.routes.guard import Guard
from leaderboard.routes.identity import Credentials
from submissions.board import Board
from submissions.state.queue import Facts
from submissions.state.settings import Settings

SYNC_RETRY_SECONDS = 3600


def serve(settings: Settings, host: str, port: int, *, sync: bool) -> None:
    board = Board(settings)
    incoming = board.home.path / "incoming"
    os.environ |= {"GRADIO_TEMP_DIR": str(incoming), "GRADIO_ANALYTICS_ENABLED": "False"}
    from leaderboard.tabs.page import mount_site  # Gradio reads those settings as it loads, which takes seconds

    listener = _listen(host, port)
    on_loopback = ipaddress.ip_address(listener.getsockname()[0]).is_loopback
    board.home.queue.update_facts(Facts(single_user=on_loopback and not settings.on_space))
    credentials = Credentials()
    routes = create_routes(board, credentials)
    mount_site(routes, board.home, credentials)
    app = Guard(routes, settings)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=2))
    extra_jobs: dict[Callable[[], None], float] = {}
    if sync:
        extra_jobs[board.sync_in_background] = SYNC_RETRY_SECONDS
    # Uvicorn raises the signal again once it has stopped; by default, SIGTERM would then skip the final save.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), board.serving(extra_jobs):
        url_host = f"[{host}]" if ":" in host else host
        print(f"Judgeboard is at http://{url_host}:{listener.getsockname()[1]}", flush=True)
        server.run([listener])
    shutil.rmtree(incoming, ignore_errors=True)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        bound = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another --port or --host."
        ) from None
    # asyncio turns off Nagle's delay only on sockets that name their protocol.
    return socket.socket(bound.family, bound.type, socket.IPPROTO_TCP, bound.detach())

"""Serves the site and the routes, with the board working behind them."""

import os
import shutil
import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn

from evaluator.core.errors import InputError
from leaderboard.routes.api import create_routes
from leaderboard.routes.guard import Guard
from submissions.board import Board
from submissions.state.settings import Settings
from submissions.worker.sync import sync_in_background

UPLOAD_SECONDS = 600
SYNC_RETRY_SECONDS = 3600


def serve(settings: Settings, host: str, port: int, *, sync: bool) -> None:
    board = Board(settings)
    incoming = board.home.path / "incoming"
    os.environ |= {"GRADIO_TEMP_DIR": str(incoming), "GRADIO_ANALYTICS_ENABLED": "False"}
    from leaderboard.tabs.page import mount_site  # Gradio reads those settings as it loads, which takes seconds

    listener = _listen(host, port)
    mount_site(routes := create_routes(board), board.home)
    app = Guard(routes, settings)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=2))
    chores: dict[Callable[[], None], float] = {lambda: _sweep(incoming): 30}
    if sync:
        chores[lambda: sync_in_background(board)] = SYNC_RETRY_SECONDS
    # Uvicorn raises the signal again once it has stopped; by default, SIGTERM would then skip the final save.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), board.serving(chores):
        print(f"Judgeboard is at http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}", flush=True)
        server.run([listener])
    shutil.rmtree(incoming, ignore_errors=True)


def _listen(host: str, port: int) -> socket.socket:
    try:
        bound = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another --port or --host."
        ) from None
    # asyncio turns off Nagle's delay only on sockets that name their protocol.
    return socket.socket(bound.family, bound.type, socket.IPPROTO_TCP, bound.detach())


def _sweep(incoming: Path) -> None:
    """Deletes uploads that were never submitted."""
    for path in incoming.glob("*"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > UPLOAD_SECONDS:
                shutil.rmtree(path) if path.is_dir() else path.unlink()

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

UPLOAD_SECONDS = 600
CLEANUP_SECONDS = 30
SYNC_RETRY_SECONDS = 3600


def serve(settings: Settings, host: str, port: int, *, sync: bool) -> None:
    board = Board(settings)
    incoming = board.home.path / "incoming"
    os.environ |= {"GRADIO_TEMP_DIR": str(incoming), "GRADIO_ANALYTICS_ENABLED": "False"}
    from leaderboard.tabs.page import mount_site  # Gradio reads those settings as it loads, which takes seconds

    listener = _listen(host, port)
    routes = create_routes(board)
    mount_site(routes, board.home)
    app = Guard(routes, settings)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=2))
    extra_jobs: dict[Callable[[], None], float] = {lambda: _delete_old_uploads(incoming): CLEANUP_SECONDS}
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


def _delete_old_uploads(incoming: Path) -> None:
    """Deletes uploads that were never submitted."""
    for path in incoming.glob("*"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime <= UPLOAD_SECONDS:
                continue
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()

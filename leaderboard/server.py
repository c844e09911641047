"""Serves the site and the routes, with the board working behind them."""

import importlib
import ipaddress
import logging
import os
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import FrameType

import uvicorn

from evaluator.core.errors import InputError
from leaderboard.routes.api import create_routes
from leaderboard.routes.guard import Guard
from leaderboard.routes.origins import OriginPolicy
from leaderboard.routes.ui.identity import Credentials
from submissions.board import Board
from submissions.state.scratch import scratch_folder
from submissions.state.settings import Settings

log = logging.getLogger(__name__)

SYNC_RETRY_SECONDS = 3600
STOP_SECONDS = 9  # hosts commonly kill a process ten seconds after they ask it to stop
# What the jobs need. Each worker also imports the command that started the board.
WORKER_MODULES = ("leaderboard.cli", "leaderboard.views.compare", "submissions.board")
# SciPy and pandas load these on first use. On a board that would be in every job, and in several threads at once.
LAZY_MODULES = ("scipy.optimize", "scipy.sparse.csgraph", "pyarrow.dataset")


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if not self.should_exit:
            deadline = threading.Timer(STOP_SECONDS, _stop_now)
            deadline.daemon = True
            deadline.start()
        super().handle_exit(sig, frame)


def serve(settings: Settings, host: str, port: int, *, sync: bool) -> None:
    board = Board(settings)
    board.home.check_roster_key()
    listener = _listen(host, port)
    # Before the temporary folder moves, since the path of the workers' socket must be short.
    board.home.processes.start(WORKER_MODULES + LAZY_MODULES)
    for name in LAZY_MODULES:
        importlib.import_module(name)
    with scratch_folder(board.home) as scratch:
        os.environ |= {"GRADIO_TEMP_DIR": str(scratch), "GRADIO_ANALYTICS_ENABLED": "False"}
        on_loopback = ipaddress.ip_address(listener.getsockname()[0]).is_loopback
        site = OriginPolicy(_site(board), settings, host if on_loopback else None)
        config = uvicorn.Config(site, log_level="warning", access_log=False, timeout_graceful_shutdown=2)
        extra_jobs: dict[Callable[[], None], float] = {}
        if sync:
            extra_jobs[partial(board.importer.run, _announce)] = SYNC_RETRY_SECONDS
        # Uvicorn raises the signal again once it has stopped; by default, SIGTERM would then skip the final save.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt), board.serving(extra_jobs):
            url_host = f"[{host}]" if ":" in host else host
            # One write, newline included, so that a background job's log line cannot run into the address.
            print(f"Judgeboard is at http://{url_host}:{listener.getsockname()[1]}\n", end="", flush=True)
            _Server(config).run([listener])


def _announce(size: str) -> None:
    print(f"{size} To serve without them, use --no-sync.\n", end="", flush=True)


def _site(board: Board) -> Guard:
    from leaderboard.tabs.page import mount_site  # Gradio reads its settings as it loads, which takes seconds

    credentials = Credentials()
    routes = create_routes(board, credentials)
    mount_site(routes, board.home, credentials)
    return Guard(routes, board.home.settings)


def _stop_now() -> None:
    """Safe at any point, as a kill is: all that was acknowledged is in the home folder."""
    log.warning("Stopped without waiting for the Hub or a download. The next start goes on from the home folder.")
    os._exit(0)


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

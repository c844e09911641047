"""Real processes that start at once, forked from a server that has already imported the product."""

import multiprocessing
import multiprocessing.forkserver
import os
import socket
import subprocess
import sys
from functools import cache
from pathlib import Path
from unittest import mock

from tests.support import clock, loopback

# As conftest.py leaves it, before any test has changed it.
BASE_ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
READ_AT_IMPORT = ("HF_", "GRADIO_", "OAUTH_", "OPENID_", "OPENAI_LOG", "ARROW_", "OPENBLAS_", "PYTHON")
SIGN_IN = ("OAUTH_CLIENT_ID", "OAUTH_CLIENT_SECRET", "OAUTH_SCOPES", "OPENID_PROVIDER_URL")
# The first two are read at each use. A fork hands the others to the libraries that it has already loaded.
EXCEPTIONS = ("HF_TOKEN", "GRADIO_SERVER_NAME", "HF_HUB_OFFLINE", *SIGN_IN)
_SERVER = multiprocessing.forkserver._forkserver


def needs_fresh_imports(environment):
    """Whether it changes a variable that a library reads only as it loads."""
    names = {name for name in environment if name.startswith(READ_AT_IMPORT) and name not in EXCEPTIONS}
    return any(environment[name] != BASE_ENVIRONMENT.get(name) for name in names)


def hub_offline():
    """A patch that makes the Hub's client follow HF_HUB_OFFLINE as it is now."""
    offline = os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE")
    return mock.patch("huggingface_hub.constants.HF_HUB_OFFLINE", offline)


class Fork:
    """`judgeboard` with these arguments. Has the part of Popen's interface that tests use."""

    def __init__(self, arguments, environment, cwd, stdout, stderr):
        self.args = arguments
        context = fork_server()
        details = (arguments, environment, cwd or Path.cwd(), stdout, stderr, _how_to_reach_the_server())
        self._process = context.Process(target=_run, args=details, daemon=True)
        self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)

    def terminate(self):
        self._process.terminate()

    def kill(self):
        self._process.kill()


@cache
def fork_server():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.support.preload"])
    with mock.patch.dict(os.environ, BASE_ENVIRONMENT, clear=True):
        multiprocessing.forkserver.ensure_running()
    return context


def _how_to_reach_the_server():
    """Its address and, since Python 3.14, its key."""
    return {name: value for name, value in vars(_SERVER).items() if name.endswith(("_address", "_authkey"))}


def _share_fork_server(server):
    """A board's workers come from the tests' server, which saves each board the seconds that its own would take."""
    multiprocessing.current_process().daemon = False  # a daemon may start no process
    vars(_SERVER).update(server or {})
    _SERVER.ensure_running = multiprocessing.forkserver.ensure_running = lambda: None


def _run(arguments, environment, cwd, stdout, stderr, server):
    from leaderboard.cli import main

    _share_fork_server(server)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(cwd)
    clock.follow()
    for stream, path in ((sys.stdout, stdout), (sys.stderr, stderr)):
        with Path(path).open("a") as file:
            os.dup2(file.fileno(), stream.fileno())
    socket.socket.connect = loopback.connect
    socket.getaddrinfo = loopback.getaddrinfo
    sign_in = {name: environment.get(name) for name in SIGN_IN}
    with hub_offline(), mock.patch.multiple("gradio.oauth", **sign_in):
        main(arguments)

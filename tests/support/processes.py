"""The product as its users start it: the command line, the site and its routes."""

import io
import logging
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import httpx2

from tests.support import forks

ROOT = Path(__file__).parents[2]
JUDGEBOARD = (sys.executable, "-m", "leaderboard")
QUIET_BROWSER = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def environment(settings):
    return os.environ | {"PYTHONPATH": str(ROOT)} | {name: str(value) for name, value in settings.items()}


def judgeboard(*arguments, status=0, cwd=None, **settings):
    """Runs a command in this process, checks its exit status, and gives its output. `settings` are variables."""
    from leaderboard.cli import main

    if forks.needs_fresh_imports(environment(settings)):
        return judgeboard_process(*arguments, status=status, cwd=cwd, **settings)
    arguments = list(map(str, arguments))
    stdout, stderr, returncode = io.StringIO(), io.StringIO(), 0
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, environment(settings)))
        stack.enter_context(forks.hub_offline())
        stack.enter_context(chdir(cwd or Path.cwd()))
        stack.enter_context(redirect_stdout(stdout))
        stack.enter_context(redirect_stderr(stderr))
        # With pytest's handlers out of the way, the command sets up logging as it does for a user.
        stack.enter_context(mock.patch.object(logging.root, "handlers", []))
        stack.callback(logging.root.setLevel, logging.root.level)
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.getsignal(number))
        try:
            main(arguments)
        except SystemExit as stop:
            returncode = stop.code or 0
    return _checked(subprocess.CompletedProcess(arguments, returncode, stdout.getvalue(), stderr.getvalue()), status)


def judgeboard_process(*arguments, status=0, cwd=None, command=None, traceback=False, **settings):
    """The same in a process of its own. `command=JUDGEBOARD` makes that a new interpreter.

    `traceback` allows one, from a user's own code.
    """
    with tempfile.TemporaryDirectory() as folder:
        stdout, stderr = Path(folder, "stdout"), Path(folder, "stderr")
        process = _launch(arguments, settings, command=command, cwd=cwd, stdout=stdout, stderr=stderr)
        try:
            process.wait(900)
        finally:
            process.kill()
        done = subprocess.CompletedProcess(arguments, process.returncode, stdout.read_text(), stderr.read_text())
    return _checked(done, status, traceback)


def _checked(done, status, traceback=False):
    assert not re.search(r"\ufdd0|\\ufdd0", done.stdout + done.stderr), "an option was printed without being rendered"
    assert done.returncode == status, done.stderr
    assert traceback or "Traceback" not in done.stderr, done.stderr
    return done


def _launch(arguments, settings, *, command=None, cwd=None, stdout=os.devnull, stderr=os.devnull):
    arguments, variables = list(map(str, arguments)), environment(settings)
    # bench/ measures memory, which a fork would share with modules that the command never imports.
    in_a_test = "PYTEST_VERSION" in os.environ
    for path in (stdout, stderr):
        Path(path).open("a").close()
    if in_a_test and not command and not forks.needs_fresh_imports(variables):
        return forks.Fork(arguments, variables, cwd, stdout, stderr)
    with Path(stdout).open("a") as out, Path(stderr).open("a") as err:
        return subprocess.Popen([*(command or JUDGEBOARD), *arguments], env=variables, cwd=cwd, stdout=out, stderr=err)


def with_defaults(defaults, arguments):
    """The arguments, after each flag of `defaults` that they do not give themselves."""
    return (*(word for flag, value in defaults.items() if flag not in arguments for word in (flag, value)), *arguments)


def run_command(server, realization, out, *more):
    defaults = {"--base-url": server.url, "--model": "m", "--realization": realization, "--out": out}
    return ("run", *with_defaults(defaults, more))


def start(*arguments, log=os.devnull, **settings):
    """Starts a command in a process that the test can wait for, or kill."""
    return _launch(arguments, settings, stdout=log, stderr=log)


def peak_memory(*arguments, status=0, **settings):
    """Runs a command, and gives its peak resident bytes and its output."""
    # Through a small parent, since a child's peak starts from its parent's.
    wrapper = (
        "import resource as r, subprocess as s, sys; c = s.call(sys.argv[1:]); "
        "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss); sys.exit(c)"
    )
    done = subprocess.run(
        [sys.executable, "-c", wrapper, *JUDGEBOARD, *map(str, arguments)],
        env=environment(settings),
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done.stderr
    return int(done.stdout.split()[-1]) * (1 if sys.platform == "darwin" else 1024), done.stdout + done.stderr


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def find_chromium():
    """The headless shell comes first: it opens a page in a sixth of the time."""
    installed = map(shutil.which, ("chromium-headless-shell", "chromium", "chromium-browser"))
    return os.environ.get("CHROMIUM") or next(filter(None, installed), None)


class Api:
    """A board's routes, through any httpx-like client."""

    def __init__(self, client):
        self.http = client

    @classmethod
    def of(cls, board):
        """The routes of a board in this process, which is kept as `.board`."""
        from starlette.testclient import TestClient

        from leaderboard.routes.api import create_routes
        from leaderboard.routes.guard import Guard

        api = cls(TestClient(Guard(create_routes(board), board.home.settings)))
        api.board = board
        return api

    def post_file(self, path, name, headers=None, **form):
        return self.http.post(
            "/v1/submissions", data={"name": name, **form}, files={"file": Path(path).read_bytes()}, headers=headers
        )

    def submit(self, path, name, headers=None, **form):
        reply = self.post_file(path, name, headers, **form)
        assert reply.status_code == 202, reply.text
        return reply.json()

    def submit_endpoint(self, endpoint, name="remote", *, key="", benchmarks=(), **config):
        body = {"name": name, "key": key, "benchmarks": list(benchmarks)}
        reply = self.http.post(
            "/v1/endpoints",
            json=body | {"endpoint": {"base_url": endpoint.url, "model": name, "realization": "numeric", **config}},
        )
        assert reply.status_code == 202, reply.text
        return reply.json()

    def status(self, receipt):
        return self.http.get(f"/v1/submissions/{receipt['id']}", headers={"X-Receipt-Token": receipt["token"]}).json()

    def wait(self, receipt, status="published"):
        return wait_for(lambda: (found := self.status(receipt))["status"] == status and found)

    def act(self, receipt, action, **body):
        return self.http.post(
            f"/v1/submissions/{receipt['id']}/{action}", headers={"X-Receipt-Token": receipt["token"]}, json=body
        )

    def rows(self, benchmark="small", **query):
        return self.http.get(f"/v1/leaderboard/{benchmark}.json", params=query).json()["judges"]

    def names(self, benchmark="small"):
        return sorted(row["name"] for row in self.rows(benchmark) if row["origin"] in ("uploaded", "run"))


class Site(Api):
    """`judgeboard serve` in a process of its own, or `command` in its place."""

    def __init__(self, home, *arguments, command=None, cwd=None, **settings):
        self.home, self._log = Path(home), Path(f"{home}-{time.time_ns()}.log")
        settings = {"JUDGEBOARD_HOME": home, "JUDGEBOARD_INTERVAL": 1} | settings
        arguments = arguments if "--port" in arguments else ("--port", "0", *arguments)
        arguments = arguments if command else ("serve", *arguments)
        self.process = _launch(arguments, settings, command=command, cwd=cwd, stdout=self._log, stderr=self._log)
        try:
            wait_for(lambda: "is at" in self.log or self.process.poll() is not None)
            assert self.process.poll() is None, self.log
            self.url = "http://127.0.0.1:" + re.search(r"is at http://\S+:(\d+)", self.log)[1]
            super().__init__(httpx2.Client(base_url=self.url, timeout=60, trust_env=False))
            self.http.get("/healthz")
        except BaseException:
            self.kill()
            raise

    @property
    def log(self):
        return self._log.read_text()

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()

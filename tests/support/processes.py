"""The product as its users start it: in a process of its own."""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import httpx2

ROOT = Path(__file__).parents[2]
JUDGEBOARD = (sys.executable, "-m", "leaderboard")
QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def environment(settings):
    return os.environ | {"PYTHONPATH": str(ROOT)} | {name: str(value) for name, value in settings.items()}


def judgeboard(*arguments, status=0, cwd=None, **settings):
    done = subprocess.run(
        [*JUDGEBOARD, *map(str, arguments)],
        env=environment(settings),
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    return done


def run_command(server, realization, out, *more):
    return ("run", "--base-url", server.url, "--model", "m", "--realization", realization, "--out", out, *more)


def start(*arguments, **settings):
    return subprocess.Popen(
        [*JUDGEBOARD, *map(str, arguments)],
        env=environment(settings),
        stderr=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    )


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
    return os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")


class Api:
    """A board's routes, through any httpx-like client."""

    def __init__(self, client):
        self.http = client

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
    def __init__(self, home, *arguments, command=(*JUDGEBOARD, "serve"), cwd=None, **settings):
        self.home, self._log = Path(home), Path(f"{home}-{time.time_ns()}.log")
        with self._log.open("w") as log:
            settings = {"JUDGEBOARD_HOME": home, "JUDGEBOARD_INTERVAL": 1} | settings
            self.process = subprocess.Popen(
                [*command, "--port", "0", *map(str, arguments)],
                env=environment(settings),
                stdout=log,
                stderr=log,
                cwd=cwd,
            )
        try:
            wait_for(lambda: "is at" in self.log or self.process.poll() is not None)
            assert self.process.poll() is None, self.log
        except BaseException:
            self.kill()
            raise
        self.url = "http://127.0.0.1:" + re.search(r"is at http://\S+:(\d+)", self.log)[1]
        super().__init__(httpx2.Client(base_url=self.url, timeout=60, trust_env=False))
        self.http.get("/healthz")

    @property
    def log(self):
        return self._log.read_text()

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()

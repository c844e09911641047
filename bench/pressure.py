"""A served board under awkward uploads, a busy minute, and a Hub that hangs. Needs Linux."""

import itertools
import os
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import httpx2
import numpy as np
import psutil

from bench import large_files
from tests.support import simulate
from tests.support.hub import WRITER, Hub
from tests.support.processes import Site, wait_for

SMALL_UPLOADS, PANEL_READS, HANG_SECONDS = 40, 45, 15
UNSEEN = itertools.count()


class Family:
    """The board, the server that forks its workers, and the workers."""

    def __init__(self, site):
        self._board = psutil.Process(site.process.pid)

    def _sum(self, measure):
        total = 0
        for process in (self._board, *self._board.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += measure(process)
        return total

    def megabytes(self):
        """Shared pages count in every process that has them, so this errs high."""
        return self._sum(lambda process: process.memory_info().rss) / 1e6

    def cpu_seconds(self):
        return self._sum(lambda process: sum(process.cpu_times()[:4]))


def watch(family, label, job, idle):
    """Prints what `job` costs the board, and gives its result."""
    cpu_before, peak = family.cpu_seconds(), idle
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(job)
        while not result.done():
            peak = max(peak, family.megabytes())
            time.sleep(0.02)
    time.sleep(0.5)
    cpu, after = family.cpu_seconds() - cpu_before, family.megabytes() - idle
    print(f"{label}: {cpu:.1f} CPU s, peak {peak:,.0f} MB, then {after:+.0f} MB on {idle:.0f}", flush=True)
    return result.result()


def uploads(site, awkward, valid):
    family = Family(site)
    time.sleep(5)  # the workers' server is still importing
    idle = family.megabytes()

    def as_scores(file):
        return site.post_file(file, "large", benchmark="arena-hard")

    def as_models(file):
        return site.http.post("/ui/cross-track", files={"file": file.read_bytes()})

    for label, file in awkward.items():
        for title, send in ((label, as_scores), ("  for the cross-track plot", as_models)):
            reply = watch(family, title, partial(send, file), idle)
            print(f"    {reply.status_code} {reply.json()['error'].splitlines()[0]}")
    receipt = watch(family, "a valid file at the limits", partial(as_scores, valid), idle).raise_for_status().json()

    def published():
        wait_for(lambda: site.status(receipt)["status"] == "published" or time.sleep(1), 900)

    watch(family, "  measuring and publishing its judges", published, idle)


def response_times(site):
    paths = ("/healthz", f"/ui/board?benchmark=arena-hard&upload={next(UNSEEN)}")  # the whole table, anew
    return [site.http.get(path).raise_for_status().elapsed.total_seconds() for path in paths]


def under(site, label, requests):
    """Compares the slowest answers during `requests` with the usual ones before."""
    idle = np.median([response_times(site) for _ in range(21)], axis=0)
    with (
        httpx2.Client(base_url=site.url, timeout=600, trust_env=False) as client,
        ThreadPoolExecutor(len(requests)) as pool,
    ):
        replies, busy = [pool.submit(request, client) for request in requests], []
        while not all(reply.done() for reply in replies):
            busy.append(response_times(site))
            time.sleep(0.1)
    print(f"{label}: {dict(Counter(reply.result().status_code for reply in replies))}, {len(busy)} probes")
    for name, usual, slowest in zip(("/healthz", "uncached table"), idle, np.max(busy, axis=0), strict=True):
        print(f"  {name}: idle {usual * 1000:.0f} ms, slowest {slowest * 1000:.0f} ms, {slowest / usual:.0f}x")


def busy_minute(site, large, small):
    def upload(file, name, delay):
        def send(client):
            time.sleep(delay)
            form = {"name": name, "benchmark": "arena-hard"}
            return client.post("/v1/submissions", data=form, files={"file": file.read_bytes()})

        return send

    requests = [upload(large, f"large-{number}", 0) for number in range(2)]
    requests += [upload(file, f"small-{number}", 0.5) for number, file in enumerate(small)]
    under(site, f"2 large uploads, then {len(small)} small ones", requests)


def hanging_hub(site, hub):
    judges = [row["id"] for row in site.rows("arena-hard", origin="uploaded")]
    pairs = list(itertools.combinations(judges, 2))[:PANEL_READS]
    recovered = threading.Event()

    def read(pair):
        def send(client):
            hub.before = lambda method, path: recovered.wait(HANG_SECONDS) and None
            return client.get(f"/ui/board?benchmark=arena-hard&view=compare&members={','.join(pair)}")

        return send

    threading.Timer(HANG_SECONDS, recovered.set).start()
    under(site, f"{len(pairs)} panel reads while the Hub hangs", [read(pair) for pair in pairs])


def main(folder, stack):
    arena, hub = simulate.arena_hard(), Hub()
    os.environ |= {"HF_ENDPOINT": hub.url, "HF_TOKEN": WRITER, "HF_HUB_DISABLE_XET": "1"}

    def serve(name, **settings):
        site = Site(folder / name, "--benchmark", "arena-hard", HF_HOME=folder / f"{name}-cache", **settings)
        site.http.timeout = 600
        stack.callback(site.kill)
        wait_for(lambda: site.rows("arena-hard", origin="baseline"))
        return site

    files = {label: write(folder, arena) for label, write in large_files.FILES.items()}
    site = serve("uploads")
    uploads(site, files, large_files.at_the_limits(folder, arena))
    site.kill()

    small = [
        simulate.score_file(folder / f"{seed}.csv", arena, simulate.judge(arena, seed, quirk=0.6))
        for seed in range(SMALL_UPLOADS)
    ]
    site = serve("busy", JUDGEBOARD_DATASET="team/board")
    busy_minute(site, files["5 million scores that are not numbers"], small)
    wait_for(lambda: len(site.names("arena-hard")) == SMALL_UPLOADS, 600)
    site.stop()
    hanging_hub(serve("restored", JUDGEBOARD_DATASET="team/board"), hub)  # a new disk, with no scores on it


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as resources:
        main(Path(scratch), resources)

"""The site under load, on loopback, with 1,000 simulated judges. The argument is the soak's minutes (default 10)."""

import asyncio
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import aiohttp
import numpy as np

from bench.board import fill, start_bare
from bench.memory import MemoryWatch
from submissions.state.scratch import IN_USE
from tests.support import simulate
from tests.support.endpoint import Endpoint, stated_quality
from tests.support.processes import Site, wait_for

READERS, FILES = 50, 100
ROUTE = "/v1/leaderboard/arena-hard.json"


async def read(url, encoding, seconds, pause=0.0):
    outcomes, deadline = Counter(), time.monotonic() + seconds

    async def reader(session):
        while time.monotonic() < deadline:
            try:
                async with session.get(url + ROUTE, headers={"Accept-Encoding": encoding}) as reply:
                    async for _ in reply.content.iter_any():
                        pass
                outcomes[reply.status] += 1
            except (aiohttp.ClientError, TimeoutError) as error:
                outcomes[type(error).__name__] += 1
            await asyncio.sleep(pause)

    async with aiohttp.ClientSession(auto_decompress=False, timeout=aiohttp.ClientTimeout(total=30)) as session:
        await asyncio.gather(*(reader(session) for _ in range(READERS)))
    return outcomes


def soak(site, server, arena, folder, seconds):
    def submit_all():
        for number in range(FILES):
            file = simulate.score_file(folder / "next.csv", arena, simulate.judge(arena, 1000 + number, quirk=0.6))
            site.submit(file, f"arrival-{number}", benchmark="arena-hard")
            time.sleep(max(0, started + (number + 1) * 0.8 * seconds / FILES - time.monotonic()))

    async def everything():
        return (await asyncio.gather(read(site.url, "gzip", seconds, pause=0.05), asyncio.to_thread(submit_all)))[0]

    memory, started = MemoryWatch(site.process.pid), time.monotonic()
    run = site.submit_endpoint(server, benchmarks=["texts"], concurrency=16)
    outcomes = asyncio.run(everything())
    print(
        f"soak of {seconds / 60:g} min: replies {dict(outcomes)}; endpoint calls {server.count:,}, "
        f"{site.status(run)['status']}"
    )
    print(f"  memory by fifths: {memory.by_fifths(started, time.monotonic())}")
    wait_for(lambda: len(site.names("arena-hard")) == FILES, 300)
    left = [path for name in ("uploads", "incoming") for path in (site.home / name).rglob("*") if path.is_file()]
    left += list((folder / "tmp").glob("judgeboard-*"))
    names = [path.name for path in left if path.name != IN_USE]
    print(
        f"  published: {len(site.names('arena-hard'))} of {FILES}; uploads left on disk: {names}; log: "
        f"{site.log.splitlines()[1:]}"
    )


def main(folder, minutes, stack):
    async def slowly(seen):
        await asyncio.sleep(0.5)
        return stated_quality(seen)

    fill(folder / "home", arena := simulate.arena_hard())
    texts, server = simulate.small_benchmark(folder / "texts", 500, 60), Endpoint(slowly, keep=False)
    (folder / "tmp").mkdir()
    settings = {"JUDGEBOARD_ALLOW_HOSTS": server.host, "JUDGEBOARD_INTERVAL": 30, "TMPDIR": folder / "tmp"}
    site = Site(folder / "home", "--benchmark", "arena-hard", "--benchmark", texts.folder, **settings)
    stack.callback(site.stop)
    wait_for(lambda: site.rows("texts"))
    with site.http.stream("GET", ROUTE, headers={"Accept-Encoding": "gzip"}) as reply:
        (folder / "table.json.gz").write_bytes(b"".join(reply.iter_raw()))
    (folder / "table.json").write_bytes(site.http.get(ROUTE).content)
    with ExitStack() as baselines:
        bare = start_bare(baselines, "starlette", folder)
        for encoding, file in (("gzip", "table.json.gz"), ("identity", "table.json")):
            rounds = [[asyncio.run(read(url, encoding, 3))[200] / 3 for url in (site.url, bare)] for _ in range(3)]
            ours, theirs = np.median(rounds, axis=0)
            size = (folder / file).stat().st_size / 1000
            print(
                (
                    f"route, {encoding}, {size:.0f} KB: {ours:.0f} a second, against {theirs:.0f} for bare Starlette: "
                    f"{ours / theirs:.2f}x"
                ),
                flush=True,
            )
    if minutes:
        soak(site, server, arena, folder, 60 * minutes)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as resources:
        main(Path(scratch), float(sys.argv[1]) if sys.argv[1:] else 10, resources)

"""The site under load, on loopback, with 1,000 simulated judges. The argument is the soak's minutes (default 10)."""

import asyncio
import json
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import aiohttp
import numpy as np
from playwright.sync_api import sync_playwright

from bench.memory import MemoryWatch
from submissions.board import Board
from submissions.state.settings import Settings
from submissions.worker.measuring import measured
from tests.support import simulate
from tests.support.endpoint import Endpoint, stated_quality
from tests.support.processes import QUIET_BROWSER, Site, find_chromium, wait_for

JUDGES, READERS, FILES = 1000, 50, 100
ROUTE = "/v1/leaderboard/arena-hard.json"
WAYS = ("numeric", "likert", "token_probs", "reward")
# From the action until the frame after the one in which `done` holds.
TIME_A_SWAP = """async ([act, done]) => {
    const frame = () => new Promise(requestAnimationFrame), started = performance.now();
    eval(act);
    while (!eval(done) && performance.now() - started < 20000) await frame();
    await frame();
    return performance.now() - started;
}"""


def fill(home, arena):
    """Measures 40 judges, and lists each 25 times under other names."""
    (board := Board(Settings(home=home))).tick()
    judges = [
        simulate.on_its_scale(simulate.judge(arena, seed, quirk=0.3 + seed / 60, realization=WAYS[seed % 4]))
        for seed in range(40)
    ]
    originals, entries, files = [measured(arena, scores, "imported") for scores in judges], [], {}
    packed = [arena.files.pack([scores]) for scores in judges]
    for number in range(JUDGES):
        entry = originals[number % 40]
        judge = entry.judge.model_copy(update={"name": f"model-{number // 4:03}", "size": float(1 + number % 90)})
        entries.append(entry.model_copy(update={"id": f"judge-{number}", "judge": judge, "submission": "bench"}))
        files[entries[-1].scores_path] = packed[number % 40]
    base = board.dataset.snapshot
    board.dataset.publish(base, {arena.name: [*base.leaderboards[arena.name].entries, *entries]}, files, "")


def start_bare(stack, kind, folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    stack.callback(subprocess.Popen([sys.executable, "-m", "bench.bare", kind, folder, str(port)]).kill)

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_for(listening)
    return f"http://127.0.0.1:{port}"


def browse(site, bare):
    rows, times = site.rows("arena-hard"), {}

    def shows(name):
        return (
            f"[...document.querySelectorAll('td, [role=gridcell], tbody th')].slice(0, "
            f"60).some(c => c.textContent.includes({json.dumps(name)}))"
        )

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=QUIET_BROWSER)
        for visit in range(8):
            for label, url in (("ours", site.url), ("bare", bare)):
                page, started = browser.new_page(viewport={"width": 1360, "height": 850}), time.perf_counter()
                page.goto(url, wait_until="commit")
                wait_for(lambda page=page: page.evaluate(shows(rows[0]["name"])), 30)
                times.setdefault(f"{label} first", []).append(1000 * (time.perf_counter() - started))
                page.wait_for_timeout(1500)
                # A new search each visit, so that the server has not cached the view.
                search = (
                    f"const q = document.querySelector('[name=q]'); q.value = 'likert{' ' * visit}'; "
                    f"q.dispatchEvent(new Event('input', {{bubbles: true}}))"
                )
                swaps = {
                    "ours filter": (search, "document.querySelector('.jb-footer').innerText.startsWith('2')"),
                    "ours benchmark": ("document.getElementById('jb-benchmark-judgebench').click()", shows("o3-mini")),
                    "bare swap": ("document.querySelector('input[value=backwards]').click()", shows(rows[-1]["name"])),
                }
                for name in (name for name in swaps if name.startswith(label)):
                    times.setdefault(name, []).append(page.evaluate(TIME_A_SWAP, swaps[name]))
                    page.wait_for_timeout(300)
                page.context.close()
    median = {name: np.median(each[1:]) for name, each in times.items()}
    for ours, theirs in (("first", "first"), ("filter", "swap"), ("benchmark", "swap")):
        mine, baseline = median[f"ours {ours}"], median[f"bare {theirs}"]
        print(f"{ours}: {mine:.0f} ms, against {baseline:.0f} ms for the bare page: {mine / baseline:.2f}x", flush=True)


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
    print(
        f"  published: {len(site.names('arena-hard'))} of {FILES}; uploads left on disk: {len(left)}; log: "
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
    for name in ("json", "parquet"):
        (folder / f"table.{name}").write_bytes(site.http.get(ROUTE.replace("json", name)).content)
    with ExitStack() as baselines:
        browse(site, start_bare(baselines, "gradio", folder))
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

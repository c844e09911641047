"""The first table, a search and a change of benchmark on 1,000 judges, in Chromium, against a bare Gradio page."""

import json
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from bench.board import fill, start_bare
from tests.support import simulate
from tests.support.processes import QUIET_BROWSER, Site, find_chromium, wait_for

VISITS = 12
# From the action until the frame after the one in which `done` holds.
TIME_A_SWAP = """async ([act, done]) => {
    const frame = () => new Promise(requestAnimationFrame), started = performance.now();
    eval(act);
    while (!eval(done) && performance.now() - started < 20000) await frame();
    await frame();
    return performance.now() - started;
}"""


def browse(site, bare):
    rows, times = site.rows("arena-hard"), {}

    def shows(name):
        return (
            f"[...document.querySelectorAll('td, [role=gridcell], tbody th')].slice(0, "
            f"60).some(c => c.textContent.includes({json.dumps(name)}))"
        )

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=QUIET_BROWSER)
        for visit in range(VISITS):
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


def main(folder, stack):
    fill(folder / "home", simulate.arena_hard())
    site = Site(folder / "home", "--benchmark", "arena-hard", JUDGEBOARD_INTERVAL=30, HF_HUB_OFFLINE=1)
    stack.callback(site.stop)
    (folder / "table.parquet").write_bytes(site.http.get("/v1/leaderboard/arena-hard.parquet").content)
    browse(site, start_bare(stack, "gradio", folder))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as resources:
        main(Path(scratch), resources)

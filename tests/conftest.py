import gc
import json
import os
import re
import socket
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.hub import WRITER, Hub

# The Hub's clients read their settings as they load, so this comes before any import of them.
OUTSIDE = json.loads(os.environ.setdefault("TESTS_OUTSIDE", json.dumps(dict(os.environ))))  # workers inherit it
HUB, HUB_CACHE = Hub(), tempfile.TemporaryDirectory(prefix="judgeboard-tests-")
# The last two would colour the command line's output.
UNWANTED = ("JUDGEBOARD_", "OPENAI_", "HF_", "SPACE_", "GITHUB_ACTIONS", "FORCE_COLOR")
for name in [name for name in os.environ if name.startswith(UNWANTED)]:
    del os.environ[name]
os.environ |= {
    "HF_ENDPOINT": HUB.url,
    "HF_HOME": HUB_CACHE.name,
    "HF_HUB_DISABLE_XET": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "GRADIO_ANALYTICS_ENABLED": "False",
    "OPENBLAS_NUM_THREADS": "1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}
# Downloads from GitHub, in any process, meet a closed port on loopback.
os.environ |= {"https_proxy": "http://127.0.0.1:9", "no_proxy": "127.0.0.1,localhost"}

from evaluator.core.settings import EvaluatorSettings  # noqa: E402
from evaluator.sources.catalog import open_benchmark  # noqa: E402
from submissions.board import Board  # noqa: E402
from submissions.intake.access import whoami  # noqa: E402
from submissions.state.settings import Settings  # noqa: E402
from tests.support import builtin, loopback, simulate  # noqa: E402
from tests.support.endpoint import Endpoint  # noqa: E402
from tests.support.processes import QUIET_BROWSER, ROOT, Api, Site, find_chromium  # noqa: E402
from tests.support.router import Router  # noqa: E402
from tests.support.seeds import Seeds  # noqa: E402

NO_REFERENCE_DATA = "the reference data, which may not be redistributed, is not here (REFERENCE_DATA)"

OUTSIDE_URL = re.compile(r"^https?://(?!127\.0\.0\.1:)")
gc.set_threshold(50_000)  # with these libraries loaded, the default spends much of a run collecting
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
builtin.install()


def pytest_collection_finish():
    gc.freeze()  # or every full collection would walk all the imported libraries again


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI, the only reason to skip is that the reference data is not here."""
    report = yield
    if report.skipped and OUTSIDE.get("NO_SKIPS") and NO_REFERENCE_DATA not in str(report.longrepr):
        report.outcome = "failed"
    return report


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own home folder and secret, and cannot connect past loopback."""
    monkeypatch.setattr(socket.socket, "connect", loopback.connect)
    monkeypatch.setenv("JUDGEBOARD_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


@pytest.fixture(scope="session")
def outside():
    """The environment as it was, with the real Hub. Torch's threads would spin while other tests have the cores."""
    return OUTSIDE | {"OMP_NUM_THREADS": "1"}


@pytest.fixture(scope="session")
def shared():
    folder = Path(OUTSIDE.get("REFERENCE_DATA", ROOT.parent / "shared"))
    if not (folder / "expected").is_dir():
        pytest.skip(NO_REFERENCE_DATA)
    return folder


@pytest.fixture
def mirror(shared, monkeypatch):
    monkeypatch.setenv("JUDGEBOARD_MIRROR", str(shared / "data/mirror"))
    return shared / "data/mirror"


@pytest.fixture(scope="session")
def arena():
    return simulate.arena_hard()


@pytest.fixture
def judgebench(mirror):
    return open_benchmark("judgebench", EvaluatorSettings())


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    return simulate.small_benchmark(tmp_path_factory.mktemp("benchmarks") / "small")


@pytest.fixture
def file_of(tmp_path, small):
    """A simulated judge's score file, by seed."""
    return lambda seed, benchmark=small: simulate.score_file(
        tmp_path / f"{benchmark.name}-{seed}.csv", benchmark, simulate.judge(benchmark, seed)
    )


@pytest.fixture
def hub(monkeypatch):
    HUB.reset()
    whoami.cache_clear()
    monkeypatch.setenv("HF_TOKEN", WRITER)
    return HUB


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def endpoint(cleanup):
    def serve(script, **options):
        cleanup.callback((server := Endpoint(script, **options)).close)
        return server

    return serve


@pytest.fixture
def router(cleanup):
    cleanup.callback((server := Router()).close)
    return server


@pytest.fixture(scope="session")
def seeds(tmp_path_factory, small):
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "seeds"
    folder.mkdir(exist_ok=True)
    return Seeds(folder, small)


@pytest.fixture
def seed_files(seeds, small):
    """A first publication, `small` included, for the mock Hub: `hub.add("team/board", seed_files)`."""
    return seeds.files([small.folder])


@pytest.fixture
def only_named_benchmarks(monkeypatch):
    """Boards leave out the built-in benchmarks, which take most of the time of a start, a pass and a check."""
    monkeypatch.setenv(builtin.LEFT_OUT, "1")


@pytest.fixture
def open_board(tmp_path, small, seeds):
    """A board in this process, with its routes. It does nothing until `.board.tick()`.

    A new home folder starts with the first publication, unless `seeded` is false or the dataset is on the Hub.
    """

    def opened(home="home", *, seeded=True, **overrides):
        settings = Settings(**{"home": tmp_path / home, "benchmarks": [str(small.folder)], "interval": 0.2} | overrides)
        if seeded and not settings.dataset:
            seeds.plant(settings.home, settings.benchmarks)
        return Api.of(Board(settings))

    return opened


@pytest.fixture
def open_site(tmp_path, small, seeds, cleanup):
    """A served board in a process of its own, seeded as `open_board` is."""

    def opened(home="home", *, benchmark=small.folder, seeded=True, port=None, **options):
        if seeded and "JUDGEBOARD_DATASET" not in options:
            seeds.plant(tmp_path / home, [benchmark])
        flags = (["--benchmark", benchmark] if benchmark else []) + (["--port", port] if port else [])
        site = Site(tmp_path / home, *flags, **options)
        cleanup.callback(site.kill)
        return site

    return opened


@pytest.fixture(scope="module")
def browser():
    if not (chromium := find_chromium()):
        pytest.skip("Chromium is not installed; put it on PATH, or set CHROMIUM")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=int(OUTSIDE.get("BROWSER_WAIT_MS", "45000")))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_BROWSER)


@pytest.fixture
def page(browser):
    """A page that fails its test if a script throws, a dialog opens, or a request leaves loopback."""
    page, faults = browser.new_page(viewport={"width": 1360, "height": 850}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    # Not page.route, which turns the browser's cache off. The browser itself refuses these requests.
    page.on("requestfailed", lambda request: OUTSIDE_URL.match(request.url) and faults.append(request.url))
    yield page
    page.context.close()
    assert not faults

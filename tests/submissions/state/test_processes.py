"""Jobs in worker processes, and a served board that uses them."""

import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from evaluator.core.errors import InputError
from submissions.state.errors import RefusalError, UnavailableError
from submissions.state.processes import Processes
from submissions.state.settings import Settings
from tests.support.forks import fork_server
from tests.support.processes import wait_for

pytestmark = pytest.mark.usefixtures("only_named_benchmarks")

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")


@pytest.fixture
def workers():
    fork_server()  # which has imported everything already

    def started(**limits):
        processes = Processes(Settings(**limits))
        processes.start([])
        return processes

    return started


def refuse():
    raise RefusalError(409, "First problem.", "Second problem.")


def test_a_job_runs_elsewhere_and_its_refusal_comes_back_whole(workers):
    assert workers().read(os.getpid) != os.getpid()
    with pytest.raises(InputError) as refusal:
        workers().read(refuse)
    assert (refusal.value.status, list(refusal.value.problems)) == (409, ["First problem.", "Second problem."])
    with pytest.raises(ZeroDivisionError):  # a fault of ours is not passed off as the file's
        workers().read(partial(divmod, 1, 0))


@on_linux
def test_a_job_past_the_memory_cap_is_refused(workers):
    assert len(workers(worker_memory_mb=50).read(partial(bytearray, 5_000_000))) == 5_000_000
    with pytest.raises(RefusalError, match=r"over 50 MB of memory.*JUDGEBOARD_WORKER_MEMORY_MB"):
        workers(worker_memory_mb=50).read(partial(bytearray, 200_000_000))


def test_a_job_past_the_time_cap_is_refused(workers):
    with pytest.raises(RefusalError, match=r"over 0.2 seconds.*JUDGEBOARD_WORKER_SECONDS"):
        workers(worker_seconds=0.2).read(partial(time.sleep, 600))


def work_for_ever(pid_file):
    pid_file.write_text(str(os.getpid()))
    time.sleep(600)


def test_stopping_ends_a_job_without_blaming_it(workers, tmp_path):
    processes, pid_file = workers(), tmp_path / "pid"
    with ThreadPoolExecutor() as threads:
        job = threads.submit(processes.read, partial(work_for_ever, pid_file))
        worker = int(wait_for(lambda: pid_file.exists() and pid_file.read_text()))
        processes.stop()
        with pytest.raises(UnavailableError, match="stopping"):
            job.result()
    with pytest.raises(ProcessLookupError):  # it is gone before the board goes on to exit
        os.kill(worker, 0)
    with pytest.raises(UnavailableError, match="stopping"):
        processes.read(os.getpid)


@pytest.mark.heavy
def test_a_board_stops_though_the_hub_hangs_and_loses_nothing(open_site, open_board, hub, seed_files, file_of):
    hub.add("team/board", seed_files)
    site = open_site(JUDGEBOARD_DATASET="team/board")
    wait_for(lambda: site.http.get("/healthz").json()["last_pass"])
    recovered = threading.Event()
    hub.before = lambda method, path: (recovered.wait(300), 503)[1]
    try:
        receipt = site.submit(file_of(1), "mine")
        assert site.stop() == 0
    finally:
        hub.before = lambda method, path: None
        recovered.set()
    assert "Stopped without waiting" in site.log
    api = open_board(dataset="team/board")
    api.board.tick()
    assert api.status(receipt)["status"] == "published"

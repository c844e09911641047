"""Boards that are killed, or that share a home folder."""

import time

import pandas as pd
import pytest
from filelock import FileLock

from tests.submissions.helpers import tick_killed_at
from tests.support.endpoint import stated_quality
from tests.support.processes import environment, start, wait_for

pytestmark = pytest.mark.usefixtures("only_named_benchmarks")


@pytest.mark.parametrize("step", [2, 5, 15, 17, 19, 21, 23])
def test_killed_at_any_step_a_publication_happens_exactly_once(open_board, file_of, small, tmp_path, step):
    api = open_board()
    api.board.tick()
    receipt = api.submit(file_of(1), "mine")
    assert tick_killed_at(step, environment({"JUDGEBOARD_BENCHMARKS": small.folder})) == -9
    api = open_board()
    api.board.tick()
    assert api.names() == ["mine"]
    assert api.status(receipt)["status"] == "published"
    assert pd.read_parquet(tmp_path / "home/dataset/leaderboard/small.parquet")["name"].tolist().count("mine") == 1
    assert len(list((tmp_path / "home/dataset/scores/small").iterdir())) == 4


def test_a_site_killed_after_the_receipt_publishes_once_on_restart(open_site, file_of):
    site = open_site()
    with FileLock(site.home / "locks/publish"):  # holds the evaluator back, so that the kill comes first
        receipt = site.submit(file_of(1), "mine")
        site.kill()
    site = open_site()
    site.wait(receipt)
    assert site.names() == ["mine"]
    assert site.stop() == 0


def test_tick_beside_a_site_does_nothing_twice(open_site, file_of, small, endpoint):
    server = endpoint(stated_quality)
    settings = {"JUDGEBOARD_ALLOW_HOSTS": server.host, "JUDGEBOARD_BENCHMARKS": small.folder}
    site = open_site(**settings)
    ticks, receipts = [start("tick", **settings) for _ in range(2)], []
    while any(tick.poll() is None for tick in ticks) and len(receipts) < 60:
        number = len(receipts)
        receipts.append(
            site.submit(file_of(number), f"j{number:02}")
            if number % 5
            else site.submit_endpoint(server, f"j{number:02}")
        )
        time.sleep(0.1)
    assert [tick.wait(120) for tick in ticks] == [0, 0]
    assert all(map(site.wait, receipts))
    wait_for(lambda: site.names() == [f"j{number:02}" for number in range(len(receipts))])
    assert server.count == 96 * len(receipts[::5])

"""A dataset of format 1 becomes one of today's format in one commit, wherever that is cut short."""

import copy
import itertools
import json
import os
import shutil

import pandas as pd
import pytest

from submissions.dataset.repo import FolderRepo
from tests.submissions.helpers import REPO, STATE, tick_killed_while_moving
from tests.support import forks
from tests.support.processes import ROOT

FIXTURE = ROOT / "tests/fixtures/format-1"
BENCHMARKS = [str(FIXTURE / "tiny"), str(FIXTURE / "quiz")]
EXPECTED = json.loads((FIXTURE / "expected.json").read_text())

pytestmark = pytest.mark.usefixtures("only_named_benchmarks")


def files_in(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*.*")}


def check_migrated(api, files):
    assert api.names("tiny") == ["published", "queued"]
    assert api.names("quiz") == ["pairs"]
    statuses = {name: api.status(receipt)["status"] for name, receipt in EXPECTED["receipts"].items()}
    assert statuses == EXPECTED["statuses"] | {"queued": "published"}
    assert api.http.get("/healthz").json()["status"] == "ok"
    assert json.loads(files["manifest.json"])["format"] == 4
    assert not {"results/tiny.parquet", "results/quiz.parquet", "comparisons/tiny.json"} & set(files)


def test_a_folder_is_whole_after_a_kill_while_its_files_move(open_board, tmp_path):
    home = shutil.copytree(FIXTURE / "home", tmp_path / "home")
    process = forks.fork_server().Process(target=tick_killed_while_moving, args=(home, BENCHMARKS, 4))
    process.start()
    process.join(90)
    assert process.exitcode == -9
    assert json.loads((home / "dataset/manifest.json").read_text())["format"] == 1
    assert not (home / "dataset/results/tiny.parquet").exists()
    api = open_board(benchmarks=BENCHMARKS)
    api.board.tick()
    check_migrated(api, files_in(home / "dataset"))


def test_a_kill_at_any_step_leaves_the_old_folder_or_the_new_one(open_board, tmp_path, monkeypatch):
    """A kill leaves the disk as it is just then, so a copy before each step stands for one."""
    home, steps = shutil.copytree(FIXTURE / "home", tmp_path / "home"), itertools.count()
    api = open_board(benchmarks=BENCHMARKS)

    def copying(function):
        def step(path, *arguments, **options):
            if str(path).startswith((f"{home}/dataset", f"{home}/.dataset-staged")):
                only_dataset = shutil.ignore_patterns("*.sqlite*", "locks", "runs", "uploads")
                shutil.copytree(home, tmp_path / f"killed/{next(steps)}", ignore=only_dataset)
            return function(path, *arguments, **options)

        return step

    with monkeypatch.context() as patch:
        for name in ("replace", "rename", "unlink"):
            patch.setattr(os, name, copying(getattr(os, name)))
        api.board.tick()
    old, new, outcomes = files_in(FIXTURE / "home/dataset"), files_in(home / "dataset"), []
    for killed in (tmp_path / "killed").iterdir():
        FolderRepo(killed / "dataset").head()
        outcomes.append([old, new].index(files_in(killed / "dataset")))
    assert min(outcomes.count(0), outcomes.count(1)) > 10


@pytest.mark.parametrize(("repo", "when"), [(STATE, "after"), (REPO, "before"), (REPO, "after")])
def test_the_hub_repos_are_whole_after_a_stop_at_each_commit(open_board, hub, monkeypatch, repo, when):
    """The Hub applies a commit whole or not at all, and a board with a lost disk knows only what the Hub holds."""
    hub.add(REPO, files_in(FIXTURE / "home/dataset"))
    hub.add(STATE, files_in(FIXTURE / "state"), private=True)
    at_the_kill = []

    def remember(_, path):
        if f"/{repo}/commit/" in path and not at_the_kill:
            at_the_kill.append(copy.deepcopy(hub.repos))

    setattr(hub, when, remember)
    open_board(dataset=REPO, benchmarks=BENCHMARKS).board.tick()
    hub.repos = at_the_kill[0]
    api = open_board("wiped", dataset=REPO, benchmarks=BENCHMARKS)
    api.board.tick()
    check_migrated(api, hub.dataset(REPO).files)
    assert len(hub.dataset(REPO).history) == 3  # its creation, format 1, and the migration


def test_a_benchmark_that_is_not_served_is_migrated_with_the_others(open_board, tmp_path):
    dataset = shutil.copytree(FIXTURE / "home", tmp_path / "home") / "dataset"
    before = pd.read_parquet(dataset / "results/quiz.parquet").drop(columns="result")
    open_board(benchmarks=BENCHMARKS[:1]).board.tick()
    pd.testing.assert_frame_equal(pd.read_parquet(dataset / "results/quiz").drop(columns="result"), before)


def test_a_truncated_results_file_of_format_1_is_made_again_with_its_owners(open_board, tmp_path):
    dataset = shutil.copytree(FIXTURE / "home", tmp_path / "home") / "dataset"
    os.truncate(dataset / "results/tiny.parquet", 1000)
    api = open_board(benchmarks=BENCHMARKS)
    api.board.tick()
    check_migrated(api, files_in(dataset))
    api.act(EXPECTED["receipts"]["published"], "withdraw")
    api.board.tick()
    assert api.names("tiny") == ["queued"]

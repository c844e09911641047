"""What a release stored must open whole in every later one. The fixtures are never regenerated."""

import inspect
import json
import shutil

import pytest
import time_machine

import evaluator
from evaluator.core.results import METHOD_VERSION
from evaluator.core.settings import EvaluatorSettings
from evaluator.judges.config import JudgeConfig
from evaluator.judges.progress import Watcher
from evaluator.sources.catalog import open_benchmark
from submissions.worker.repair.verify import verify
from tests.support.endpoint import stated_quality
from tests.support.processes import ROOT, judgeboard
from tests.support.runs import run_judge


@pytest.fixture(params=["format-1", "format-2", "format-3", "format-4", "format-5"])
def stored(request, tmp_path):
    if request.param != "format-1":  # the oldest format alone shows that built-in benchmarks can join later
        request.getfixturevalue("only_named_benchmarks")
    return shutil.copytree(ROOT / "tests/fixtures" / request.param, tmp_path / "stored")


def check_board(api, stored):
    expected = json.loads((stored / "expected.json").read_text())
    api.board.load()
    assert {name: api.status(receipt)["status"] for name, receipt in expected["receipts"].items()} == expected[
        "statuses"
    ]
    api.board.tick()
    rows = {row["name"]: row for row in api.rows("tiny")}
    assert rows["published"]["tau"]["mean"] == pytest.approx(expected["tau"])
    assert rows["queued"]["ranked"]
    recomputed = [row for name in ("tiny", "quiz") for row in api.rows(name)]
    assert all(f"|method:{METHOD_VERSION}|" in row["signature"] for row in recomputed)
    assert all(entry.marks for entry in api.board.leaderboard("quiz").entries)  # which no earlier method kept
    assert api.rows("quiz", origin="uploaded")[0]["accuracy"]["value"] == 0.75
    if both := expected["receipts"].get("both"):  # one submission on two benchmarks
        assert api.status(both)["benchmarks"] == ["tiny", "quiz"]
        assert all("both" in api.names(name) for name in ("tiny", "quiz"))
    assert api.act(expected["receipts"]["published"], "withdraw").is_success


def test_a_home_folder_with_its_dataset_and_benchmarks(open_board, stored):
    api = open_board("stored/home", benchmarks=[str(stored / "tiny"), str(stored / "quiz")])
    check_board(api, stored)
    assert not [found for _, found in verify(api.board) if found]


def put_on_hub(hub, stored):
    for repo, folder in (("team/board", stored / "home/dataset"), ("team/board-state", stored / "state")):
        files = {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*.*")}
        hub.add(repo, files, private=repo.endswith("state"))


def test_the_two_hub_repos(open_board, stored, hub):
    put_on_hub(hub, stored)
    check_board(open_board(dataset="team/board", benchmarks=[str(stored / "tiny"), str(stored / "quiz")]), stored)


def test_a_run_file_resumes(stored, endpoint):
    paused = json.loads((stored / "expected.json").read_text())["receipts"]["paused"]["id"]
    server, (run_file,) = endpoint(stated_quality), (stored / "home/runs" / paused).glob("*.sqlite")
    config = JudgeConfig(base_url=server.url, model="paused", realization="numeric")
    scores = run_judge(open_benchmark(stored / "tiny", EvaluatorSettings()), config, "", run_file, Watcher())
    assert server.count == 32 - 10
    assert not scores.causes.any()


@pytest.mark.parametrize("stored", ["format-5"], indirect=True)
@pytest.mark.parametrize("place", ["home folder", "Hub"])
def test_a_roster_keeps_its_spending_and_its_models(open_board, stored, hub, router, cleanup, monkeypatch, place):
    expected = json.loads((stored / "expected.json").read_text())["roster"]
    cleanup.enter_context(time_machine.travel(expected["at"]))
    router.key = ""
    for model in ("acme/kept", "acme/rambler", "acme/thinker"):
        router.add(model, price=(10, 40), says="No.")
    (stored / "roster.yaml").write_text(f"base_url: {router.url}\nbenchmarks: [tiny]\nmonthly_budget: 1\n")
    benchmarks = [str(stored / "tiny"), str(stored / "quiz")]
    monkeypatch.setenv("JUDGEBOARD_ROSTER", str(stored / "roster.yaml"))
    if place == "Hub":
        put_on_hub(hub, stored)
        shutil.rmtree(stored / "home")
        monkeypatch.setenv("JUDGEBOARD_DATASET", "team/board")

    done = judgeboard("roster", "--json", JUDGEBOARD_HOME=stored / "home", JUDGEBOARD_BENCHMARKS=",".join(benchmarks))
    plan = json.loads(done.stdout)
    assert plan["spent"] == pytest.approx(expected["spent"])
    assert {step["model"]: step["step"] for step in plan["models"]} == expected["steps"]
    api = open_board("stored/home", benchmarks=benchmarks)
    api.board.storage.take_over()
    api.board.storage.back_up(now=True)
    listings = len(router.listings)
    api.board.tick()
    assert len(router.listings) > listings
    assert not router.paid_calls("acme/kept")
    rows = {row["name"]: row for row in api.rows("tiny")}
    assert {name: bool(row["retired"]) for name, row in rows.items() if row["by_board"]} == {
        "acme/kept": False,
        "acme/gone": True,
    }
    assert rows["from a paper"]["realization"] == "authors' likert"


@pytest.mark.parametrize("stored", ["format-5"], indirect=True)
def test_a_benchmark_keeps_its_held_out_labels_its_notes_and_its_count_of_judges(stored, endpoint, tmp_path):
    server = endpoint(stated_quality)
    found = evaluator.select(
        tmp_path / "out", stored / "labels", model="second", base_url=server.url, realization="numeric"
    )
    assert found.held_out.value == pytest.approx(json.loads((stored / "expected.json").read_text())["held_out"])
    assert found.judges_tried == 2
    assert "Note 29" in (tmp_path / "out/mistakes.csv").read_text()


def test_the_library_keeps_its_names():
    assert {"InputError", "Report", "create_benchmark", "evaluate", "rank_systems"} <= set(evaluator.__all__)
    inspect.signature(evaluator.rank_systems).bind("scores", human="", baseline="", margin=0)
    inspect.signature(evaluator.evaluate).bind(
        "scores", benchmark="", name="", realization="", lower_is_better=True, columns={}
    )
    inspect.signature(evaluator.create_benchmark).bind("folder", gold="", scores="", responses="", columns={})

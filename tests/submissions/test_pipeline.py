"""From receipt to publication, with the folder dataset."""

import io
import json
import os
import sqlite3
import subprocess
import sys
import time

import datasets
import pandas as pd
import pytest
from filelock import FileLock

from evaluator import InputError, create_benchmark
from evaluator.ranking.track import RankingMeasurer
from submissions.dataset.repo import FolderRepo
from submissions.state.errors import UnavailableError
from submissions.worker.verify import verify
from tests.support import simulate
from tests.support.endpoint import stated_quality
from tests.support.processes import environment, judgeboard, start, wait_for

KILL_AT_STEP = """
import os, shutil, signal, sys
from leaderboard.cli import main
from submissions.worker.publisher import Publisher
steps = [int(sys.argv[1])]
def fatal(function):
    def counted(*arguments):
        steps[0] -= 1
        return function(*arguments) if steps[0] else os.kill(os.getpid(), signal.SIGKILL)
    return counted
shutil.move, Publisher.settle, os.fsync = map(fatal, (shutil.move, Publisher.settle, os.fsync))
main(["tick"])
"""


@pytest.fixture
def measured(monkeypatch):
    """The names of the judges measured from now on."""
    names, measure = [], RankingMeasurer.measure
    monkeypatch.setattr(
        RankingMeasurer, "measure", lambda self, scores: (names.append(scores.judge.name), measure(self, scores))[1]
    )
    return names


def differences(board):
    return [f"{subject}: {difference}" for subject, found in verify(board) for difference in found]


def test_a_new_board_holds_the_papers_rows_and_real_baselines(open_board):
    (api := open_board()).board.tick()
    rows = api.rows("arena-hard")
    assert [row["origin"] for row in rows] == ["reported"] * 48 + ["baseline"] * 3 and not any(
        row["rank"] for row in rows
    )
    assert rows[0]["tau"]["bradley_terry"] == {"value": 0.819, "low": None, "high": None}
    assert (
        rows[48]["tau"]["bradley_terry"]["value"] == pytest.approx(0.521, abs=1e-3)
        and len(api.rows("judgebench")) == 33
    )


def test_the_receipt_warns_of_a_file_that_will_take_no_rank(open_board, file_of, tmp_path):
    api = open_board()
    pd.read_csv(file_of(1)).query("system != 'system-000'").to_csv(tmp_path / "short.csv", index=False)
    assert api.submit(file_of(1), "whole")["notes"] == []
    (note,) = api.submit(tmp_path / "short.csv", "short")["notes"]
    api.board.tick()
    assert "7 of the 8 systems" in note and note == f"short: {api.rows()[1]['reason']}"


def test_a_file_is_published_and_can_be_downloaded(open_board, file_of, tmp_path):
    api = open_board()
    receipt = api.submit(file_of(1), "mine", size=7, licence="MIT", link="https://example.org/m", open_weights=True)
    assert (api.status(receipt)["status"], receipt["reached_hub"]) == ("queued", None)
    api.board.tick()
    row = api.rows()[0]
    assert api.status(receipt)["status"] == "published"
    assert [row[key] for key in ("name", "rank", "origin", "size", "licence")] == ["mine", 1, "uploaded", 7, "MIT"]
    sent = pd.read_csv(file_of(1))
    pd.testing.assert_frame_equal(
        pd.read_parquet(io.BytesIO(api.http.get(f"/v1/judges/{row['id']}/scores.parquet").content))[sent.columns], sent
    )
    scores = datasets.load_dataset(
        str(tmp_path / "home/dataset"), "small.scores", split="train", cache_dir=tmp_path / "cache"
    ).to_pandas()
    assert scores.query("judge == 'mine'")["score"].tolist() == sent["score"].tolist()
    assert not list((tmp_path / "home/uploads").rglob("*")) and not differences(api.board)
    assert not any(
        receipt["token"].encode() in file.read_bytes() for file in (tmp_path / "home").rglob("*") if file.is_file()
    )


def test_only_the_owner_can_touch_a_row_or_take_its_name(open_board, file_of):
    api = open_board()
    receipt, stranger = api.submit(file_of(1), "mine"), api.submit(file_of(2), "theirs")
    for _ in ("while queued", "once published"):
        assert api.post_file(file_of(3), " MINE ").status_code == 409
        assert (
            api.post_file(
                file_of(3), "mine", {"X-Receipt-Token": stranger["token"]}, replaces=receipt["id"]
            ).status_code
            == 403
        )
        assert api.act(receipt | {"token": stranger["token"]}, "withdraw").status_code == 403
        assert api.act(receipt | {"token": ""}, "withdraw").status_code == api.act(receipt, "remove").status_code == 403
        api.board.tick()
    assert api.names() == ["mine", "theirs"]


def test_the_owner_replaces_and_withdraws_and_the_name_is_free_again(open_board, file_of, tmp_path):
    api = open_board()
    receipt = api.submit(file_of(1), "old")
    api.board.tick()
    api.submit(file_of(2), "new", {"X-Receipt-Token": receipt["token"]}, replaces=receipt["id"])
    assert api.names() == ["old"] and api.post_file(file_of(3), "old").status_code == 409
    api.board.tick()
    assert api.names() == ["new"] and api.act(receipt, "withdraw").json()["reason"] == "Withdrawn by its owner."
    again = api.submit(file_of(3), "new")
    api.board.tick()
    assert api.names() == ["new"] and api.act(again, "withdraw").is_success
    api.board.tick()
    assert api.names() == [] and len(list((tmp_path / "home/dataset/scores/small").iterdir())) == 3


def test_a_submission_that_raises_stays_listed_and_holds_up_nothing(open_board, file_of, monkeypatch):
    api, measure = open_board(), RankingMeasurer.measure
    cursed, other = api.submit(file_of(1), "cursed"), api.submit(file_of(2), "fine")
    with monkeypatch.context() as patch:
        patch.setattr(
            RankingMeasurer,
            "measure",
            lambda self, scores: 1 / 0 if scores.judge.name == "cursed" else measure(self, scores),
        )
        api.board.tick()
    assert (api.status(cursed)["status"], api.status(other)["status"]) == (
        "failed",
        "published",
    ) and "Retry" in api.status(cursed)["reason"]
    squatter = api.submit(file_of(3), "cursed")
    assert api.act(cursed, "retry").status_code == 409 and api.act(squatter, "withdraw").is_success
    assert api.act(cursed, "retry").is_success
    api.board.tick()
    assert api.names() == ["cursed", "fine"]


def test_a_submission_that_keeps_killing_the_process_is_failed(open_board, file_of):
    api = open_board()
    receipt = api.submit(file_of(1), "heavy")
    api.board.home.queue.set_local(receipt["id"], attempts=3)
    api.board.tick()
    assert "stopped three times" in api.status(receipt)["reason"]


def test_a_failed_publication_is_made_up_for_and_no_judge_is_measured_twice(open_board, file_of, monkeypatch, measured):
    api = open_board()
    api.submit(file_of(1), "first")
    api.board.tick()
    measured.clear()
    api.submit(file_of(2), "second")
    with monkeypatch.context() as patch, pytest.raises(UnavailableError, match="No space left"):
        patch.setattr(
            FolderRepo,
            "_revision",
            lambda _: (_ for _ in ()).throw(OSError(28, "No space left")) if measured else revision,
        )
        revision = api.board.dataset.snapshot.head.revision
        api.board.tick()
    api.board.tick()
    assert api.names() == ["first", "second"] and measured == ["second"]


@pytest.mark.parametrize("step", [2, 5, 15, 17, 19, 21, 23])
def test_killed_at_any_step_a_publication_happens_exactly_once(open_board, file_of, small, tmp_path, step):
    (api := open_board()).board.tick()
    receipt = api.submit(file_of(1), "mine")
    killed = subprocess.run(
        [sys.executable, "-c", KILL_AT_STEP, str(step)], env=environment({"JUDGEBOARD_BENCHMARKS": small.folder})
    )
    assert killed.returncode == -9
    (api := open_board()).board.tick()
    assert api.names() == ["mine"] and api.status(receipt)["status"] == "published"
    assert pd.read_parquet(tmp_path / "home/dataset/leaderboard/small.parquet")["name"].tolist().count("mine") == 1
    assert len(list((tmp_path / "home/dataset/scores/small").iterdir())) == 4


def test_a_site_killed_after_the_receipt_publishes_once_on_restart(open_site, file_of):
    site = open_site()
    with FileLock(site.home / "locks/publish"):  # holds the evaluator back, so that the kill comes first
        receipt = site.submit(file_of(1), "mine")
        site.kill()
    (site := open_site()).wait(receipt)
    assert site.names() == ["mine"] and site.stop() == 0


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
    assert [tick.wait(120) for tick in ticks] == [0, 0] and all(map(site.wait, receipts))
    wait_for(lambda: site.names() == [f"j{number:02}" for number in range(len(receipts))])
    assert server.count == 96 * len(receipts[::5])


def test_a_new_gold_or_method_recomputes_every_result(open_board, file_of, small, tmp_path, monkeypatch):
    api = open_board()
    api.submit(file_of(1), "mine")
    api.board.tick()
    before, gold = api.rows()[0], small.benchmark.gold
    create_benchmark(
        tmp_path / "small",
        pd.DataFrame({"system": gold.systems, "rating": gold.ratings[::-1]}),
        responses=small.benchmark.export(),
    )
    api = open_board(benchmarks=[str(tmp_path / "small")])
    assert any("signature" in found for found in differences(api.board))
    api.board.tick()
    after = api.rows()[0]
    assert after["id"] == before["id"] and after["tau"]["mean"]["value"] == -before["tau"]["mean"]["value"]
    monkeypatch.setattr("evaluator.benchmarks.benchmark.METHOD_VERSION", 99)
    api.board.tick()
    assert all("method:99" in row["signature"] for row in api.rows()) and not differences(api.board)


def test_a_board_keeps_the_benchmarks_that_it_does_not_serve(open_board, file_of, arena):
    api = open_board()
    api.submit(file_of(1), "kept")
    api.board.tick()
    waiting = api.submit(file_of(2), "waiting")
    (other := open_board(benchmarks=[])).submit(file_of(3, arena), "elsewhere")
    other.board.tick()
    assert api.status(waiting)["status"] == "queued"
    api.board.tick()
    assert api.names() == ["kept", "waiting"] and api.names("arena-hard") == ["elsewhere"]


def test_verify_finds_altered_scores_and_tables(open_board, file_of, small, tmp_path):
    api = open_board()
    api.submit(file_of(1), "mine")
    api.board.tick()
    assert "0 with differences" in judgeboard("verify", "--benchmark", small.folder).stdout
    (tmp_path / f"home/dataset/scores/small/{api.rows()[0]['id']}.parquet").write_bytes(
        small.files.pack([simulate.judge(small, 2, name="mine")])
    )
    table = tmp_path / "home/dataset/leaderboard/small.parquet"
    pd.read_parquet(table).assign(bias=0.0).to_parquet(table)
    found = judgeboard("verify", "--benchmark", small.folder, status=1).stdout
    assert "small: mine: decisiveness is published as" in found and "table differs" in found


@pytest.mark.parametrize("file", ["manifest.json", "results/small.parquet"])
@pytest.mark.parametrize("damage", [os.remove, lambda path: path.write_text("x")])
def test_a_dataset_that_cannot_be_read_is_never_overwritten(open_board, file_of, tmp_path, file, damage):
    open_board().board.tick()
    damage((dataset := tmp_path / "home/dataset") / file)
    before = {path: path.read_bytes() for path in dataset.rglob("*.*")}
    (api := open_board()).submit(file_of(1), "mine")
    with pytest.raises(UnavailableError):
        api.board.tick()
    assert before == {path: path.read_bytes() for path in dataset.rglob("*.*")}


def test_newer_formats_are_refused(open_board, tmp_path):
    open_board().board.tick()
    (tmp_path / "home/dataset/manifest.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(InputError, match="The dataset has format version 3"):
        open_board().board.load()
    sqlite3.connect(tmp_path / "home/board.sqlite").execute("PRAGMA user_version = 2")
    assert "format version 2" in judgeboard("tick", status=2).stderr


def test_a_full_queue_refuses_clearly(open_board, file_of):
    api = open_board(queue_cap=1)
    api.submit(file_of(1), "first")
    refusal = api.post_file(file_of(2), "second")
    assert refusal.status_code == 429 and "queue is full" in refusal.json()["error"]


def test_a_forgotten_flag_does_not_undo_a_changed_gold(arena, tmp_path):
    gold = arena.benchmark.gold
    pd.DataFrame({"system": gold.systems, "rank": range(60)}).to_csv(tmp_path / "gold.csv")
    creating = ("benchmark", "create", tmp_path / "new", "--from", "arena-hard", "--name", "arena-hard")
    judgeboard(*creating, "--gold", tmp_path / "gold.csv")
    judgeboard("tick", "--benchmark", tmp_path / "new")
    assert "comes from a benchmark folder" in judgeboard("tick", status=2).stderr
    judgeboard("tick", "--benchmark", "arena-hard")
    assert arena.signature() in (tmp_path / "home/dataset/manifest.json").read_text()

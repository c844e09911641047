"""A lost or damaged database, upload, run file or private repo; and removing a row that nobody owns."""

import os
import sqlite3
from contextlib import closing

import datasets
import pytest

from evaluator.judges.running.run_file import RunFile
from tests.submissions.helpers import REPO, STATE
from tests.support import simulate
from tests.support.processes import judgeboard

pytestmark = pytest.mark.usefixtures("only_named_benchmarks")

OPERATOR = {"Authorization": "Bearer hf_operator"}


def delete_database(home):
    for file in home.glob("board.sqlite*"):
        file.unlink()


def test_without_the_database_the_operator_removes_any_row(two, open_board, hub):
    delete_database(two.home)
    assert "withdrawn" in judgeboard("moderate", "remove", two.ids["ada"], "--reason", "A copy.").stdout
    api = open_board(operators=["operator"])
    api.board.load()
    assert api.http.post(f"/v1/submissions/{two.ids['ben']}/remove").status_code == 403
    for row_id in (two.receipts["ben"]["id"], two.ids["Random"]):
        assert api.http.post(f"/v1/submissions/{row_id}/remove", headers=OPERATOR).json()["status"] == "withdrawn"
    api.board.tick()
    assert sorted(row["name"] for row in api.rows()) == ["Length", "Markdown use"]
    assert len(list((two.dataset / "scores/small").iterdir())) == 2


def test_one_judge_of_a_file_is_removed_and_its_fellow_stays(two, open_board, small, tmp_path):
    file = simulate.score_file(tmp_path / "both.csv", small, simulate.judge(small, 3), simulate.judge(small, 4))
    api = open_board()
    receipt = api.submit(file, "both")
    api.board.tick()
    judgeboard("moderate", "remove", next(row["id"] for row in api.rows() if row["name"] == "judge 3"))
    api.submit(file, "both", {"X-Receipt-Token": receipt["token"]}, replaces=receipt["id"])
    api.board.tick()
    assert api.names() == ["ada", "ben", "judge 4"]
    assert api.status(receipt)["status"] == "published"


def test_repair_lists_the_submissions_of_a_deleted_database_again(two, open_board, file_of):
    running = open_board()
    queued = running.submit(file_of(3), "cy")
    delete_database(two.home)
    assert "needs a restart" in running.post_file(file_of(4), "late").json()["error"]
    assert two.verify(1).count("The database has no record") == 3
    said = two.repair(1)
    assert f"Not mended: uploads/{queued['id']}" in said
    assert "0 with differences" in said
    api = open_board()
    assert api.status(two.receipts["ada"])["status"] == "published"
    assert api.post_file(file_of(4), "ada").status_code == 409


@pytest.mark.parametrize(("spoilt", "tokens_survive"), [(b"SQLite format 3", False), (b'"name":"ben"', True)])
def test_a_corrupt_database_is_named_with_its_cure(two, open_board, spoilt, tokens_survive):
    database = two.home / "board.sqlite"
    database.write_bytes(database.read_bytes().replace(spoilt, b"x" * len(spoilt)))
    assert "judgeboard verify --repair" in judgeboard("serve", status=2).stderr
    assert "board.sqlite is damaged" in two.verify(1)
    assert "Mended: board.sqlite" in two.repair(0)
    api = open_board()
    assert [api.status(receipt)["status"] for receipt in two.receipts.values()] == ["published"] * 2
    assert api.act(two.receipts["ada"], "withdraw").is_success == tokens_survive


def test_a_running_board_says_what_is_wrong_with_its_database(two, open_board, tmp_path):
    board = open_board().board
    (junk := tmp_path / "junk").write_text("no database" * 100)
    with closing(sqlite3.connect(junk)) as db:
        board.worker.monitor.run("publish", lambda: db.execute("SELECT * FROM sqlite_master"))
    assert "stop it, and run `judgeboard verify --repair`" in board.health().problems[0]
    assert "submissions are refused" in board.notices()[0]
    board = open_board().board
    delete_database(two.home)
    board.worker.monitor.run("publish", board.home.queue.newest)
    assert "submissions are refused" in board.notices()[0]


def test_a_lost_or_damaged_upload_fails_only_its_submission(two, open_board, file_of):
    api = open_board()
    gone, cut, whole = (api.submit(file_of(seed), f"j{seed}") for seed in (3, 4, 5))
    (two.home / f"uploads/{gone['id']}/1-small.parquet").unlink()
    os.truncate(two.home / f"uploads/{cut['id']}/1-small.parquet", 500)
    assert two.verify(1).count("Its stored scores are gone or damaged") == 2
    api.board.tick()
    assert [api.status(receipt)["status"] for receipt in (gone, cut, whole)] == ["failed", "failed", "published"]
    assert "Replace the submission" in api.status(cut)["reason"]


@pytest.mark.parametrize("intact_bytes", [0, 4096])
def test_the_owner_of_a_damaged_run_file_is_told_so(two, open_board, intact_bytes):
    api = open_board(allow_hosts=["127.0.0.1:9"])
    body = {"name": "run", "endpoint": {"base_url": "http://127.0.0.1:9/v1", "model": "m", "realization": "numeric"}}
    run = api.http.post("/v1/endpoints", json=body).json()
    file = api.board.home.run_file(api.board.home.queue.get(run["id"]).runs["small"])
    file.parent.mkdir(parents=True)
    RunFile(file).close()
    file.write_bytes(file.read_bytes()[:intact_bytes].ljust(file.stat().st_size, b"x"))
    api.board.tick()
    for route in ("v1", "ui"):
        reply = api.http.get(f"/{route}/submissions/{run['id']}", headers={"X-Receipt-Token": run["token"]})
        assert reply.is_success
        assert "The file of its calls is damaged" in reply.text


def test_on_the_hub_a_damaged_run_file_stops_no_backup_and_a_damaged_backup_is_written_again(
    two, open_board, hub, file_of, monkeypatch
):
    monkeypatch.setattr(datasets.config, "USE_PARQUET_EXPORT", False)
    api = open_board("other", dataset=REPO, allow_hosts=["127.0.0.1:9"])
    body = {"name": "run", "endpoint": {"base_url": "http://127.0.0.1:9/v1", "model": "m", "realization": "numeric"}}
    run = api.http.post("/v1/endpoints", json=body).json()
    api.act(run, "cancel")
    run_file = api.board.home.run_file(api.board.home.queue.get(run["id"]).runs["small"])
    run_file.parent.mkdir(parents=True)
    run_file.write_text("no database" * 100)
    api.submit(file_of(1), "mine")
    api.board.tick()
    assert api.names() == ["mine"]
    settings = {"JUDGEBOARD_DATASET": REPO, "JUDGEBOARD_HOME": api.board.home.path}
    hub.dataset(STATE).commit({"state.json": b'{"format": 2, "submis'})
    assert "state.json is damaged" in judgeboard("verify", status=1, **settings).stdout
    said = judgeboard("verify", "--repair", status=1, **settings).stdout
    assert "Mended: the private repo" in said
    assert f"Not mended: runs/{run['id']}" in said
    restored = open_board("wiped", dataset=REPO)
    restored.board.load()
    assert restored.status(run)["status"] == "paused"

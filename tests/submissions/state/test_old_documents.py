"""The documents of formats 1 to 3 that the stored fixtures lack."""

import base64
import json
import shutil
import sqlite3
import zlib
from contextlib import closing

import pytest

from evaluator import InputError
from submissions.hub.backup import State
from submissions.state.migration import upgraded
from submissions.state.queue import Queue
from submissions.state.salvage import salvage_queue
from tests.support.processes import ROOT

SUITE = {
    "id": "suite",
    "revision": 2,
    "origin": "uploaded",
    "benchmarks": ["a", "b"],
    "details": {"name": "Ada"},
    "claims": [["a", "ada", ""], ["b", "ada", ""]],
    "accepted": [1, 2],
    "status": "queued",
    "scored": True,
}
REMOVED_ROW = SUITE | {"id": "row", "benchmarks": ["a"], "status": "withdrawn", "removed_row": ["ada-1", "suite"]}


@pytest.mark.parametrize(
    ("old", "stage", "passed"),
    [
        ({}, "scored", False),
        ({"released": True}, "scored", True),
        ({"status": "held", "reason": "Held for the operator. A copy."}, "held", False),
        ({"status": "failed", "reason": "The evaluator failed."}, "failed", False),
        ({"status": "failed", "reason": "Rejected by the operator. A copy.", "scored": False}, "rejected", False),
        ({"status": "published"}, "published", True),
        ({"status": "withdrawn"}, "unscored", False),
    ],
)
def test_each_benchmark_becomes_a_part_and_its_upload_keeps_its_path(old, stage, passed):
    submission = upgraded(SUITE | old)
    assert [(part.stage, part.passed, len(part.claims)) for part in submission.parts] == [(stage, passed, 1)] * 2
    paths = {"uploads/suite/2-a.parquet", "uploads/suite/2-b.parquet"}
    assert submission.uploads == (paths if stage in ("scored", "held", "failed") else set())
    assert upgraded(json.loads(submission.model_dump_json())) == submission


@pytest.mark.parametrize("is_salvaged", [False, True])
def test_a_removed_row_in_a_home_becomes_a_removal(tmp_path, is_salvaged):
    path = shutil.copyfile(ROOT / "tests/fixtures/format-3/home/board.sqlite", tmp_path / "board.sqlite")
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(
            "INSERT INTO submissions (id, status, accepted, version, document) VALUES ('row', 'withdrawn', 2, 5, ?)",
            (json.dumps(REMOVED_ROW),),
        )
    if is_salvaged:
        salvage_queue(path)
    queue = Queue(path)
    assert (queue.get("row"), list(queue.removals_from("suite"))) == (None, ["ada-1"])
    assert queue.removals(synced=False) == queue.removals()


def test_the_compressed_documents_of_a_private_repo_are_converted_and_a_newer_format_is_refused():
    earlier = base64.b64encode(zlib.compress(json.dumps([REMOVED_ROW]).encode())).decode()
    state = State.read(json.dumps({"format": 3, "submissions": [SUITE], "earlier": earlier}).encode())
    assert ([each.id for each in state.submissions], [each.row.id for each in state.removals]) == (["suite"], ["ada-1"])
    assert State.read(state.model_dump_json().encode()) == state
    with pytest.raises(InputError, match="format version 6"):
        State.read(b'{"format": 6}')


def test_a_removal_survives_a_lost_disk(on_hub, only_named_benchmarks):
    api = on_hub(operators=["operator"])
    api.board.tick()
    (row,) = (row for row in api.rows() if row["name"] == "Random")
    reply = api.http.post(f"/v1/submissions/{row['id']}/remove", headers={"Authorization": "Bearer hf_operator"})
    assert (reply.json()["status"], reply.json()["reached_hub"]) == ("withdrawn", False)
    api.board.tick()
    restored = on_hub("new disk")
    restored.board.tick()
    assert [removal.row.id for removal in restored.board.home.queue.removals()] == [row["id"]]
    assert row["id"] not in {each["id"] for each in restored.rows()}
    assert restored.http.get("/v1/submissions").json() == []

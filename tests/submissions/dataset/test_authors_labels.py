"""A paper's row never has the name of one of our prompts, and keeps the id that it had under that name."""

import io
from dataclasses import replace
from unittest import mock

import pandas as pd
import pytest

from evaluator import InputError, evaluate
from evaluator.core.realizations import PROMPTED
from evaluator.core.scores import Judge, named_judge
from evaluator.core.settings import EvaluatorSettings
from evaluator.decisions.scales import Scale
from evaluator.sources.catalog import open_public_benchmarks
from submissions.dataset.overall import judge_id, judge_key
from submissions.intake.accept import accept_release
from submissions.worker.measuring import placeholder_entries
from submissions.worker.repair.verify import verify
from tests.support import simulate

LABEL = "authors' likert"


def test_shipped_and_reported_rows_are_marked_and_keep_their_ids():
    rows = {row.id: row for each in open_public_benchmarks(EvaluatorSettings()) for row in placeholder_entries(each)}
    labels = {row.judge.realization for row in rows.values()}
    assert labels.isdisjoint(PROMPTED)
    assert {"reward", "gemba-da", "authors' vanilla", "authors' token_probs"} <= labels
    assert (
        rows["qwen2-5-72b-instruct-likert-420efe142f"].judge.realization
        == rows["gemini-flash-likert-43aa7b1508"].judge.realization
        == LABEL
    )
    assert judge_id(judge_key(rows["gemini-flash-likert-43aa7b1508"])) == "gemini-flash-likert-6796e6799b"


def realizations_in(dataset):
    tables = [*dataset.glob("leaderboard/*.parquet"), *dataset.glob("scores/*/*.parquet")]
    found = {name for path in tables for name in pd.read_parquet(path)["realization"].dropna()}
    packed = "".join(text for path in dataset.glob("results/*/*") for text in pd.read_parquet(path)["result"])
    return found | {name for name in ("likert", LABEL) if f'"realization":"{name}"' in packed}


@pytest.mark.usefixtures("only_named_benchmarks")
def test_an_earlier_dataset_shows_the_labels_at_once_and_is_rewritten(open_board, small, monkeypatch, tmp_path):
    judges = [simulate.on_its_scale(simulate.judge(small, seed, realization="likert")) for seed in (1, 2, 3)]
    with mock.patch("submissions.dataset.entries.authors_label", lambda name: name):
        earlier = open_board()
        accept_release(earlier.board.home, "release", "A paper", small, judges)
        earlier.board.tick()
        ids = [row["id"] for row in earlier.rows(origin="imported")]
    dataset = earlier.board.home.path / "dataset"
    assert realizations_in(dataset) == {"likert"}

    def check(api):
        for name in ("likert", LABEL):
            assert [(row["id"], row["realization"]) for row in api.rows(realization=name)] == [
                (id, LABEL) for id in ids
            ]
        scores = pd.read_csv(io.BytesIO(api.http.get(f"/v1/judges/{ids[0]}/scores.csv").content))
        assert set(scores["realization"]) == {LABEL}
        assert api.http.get(f"/v1/judges/{ids[0]}").json()["history"] == []
        assert not [found for _, found in verify(api.board) if found]

    api = open_board()
    api.board.load()
    check(api)
    monkeypatch.setattr("submissions.worker.pending_commit.FILES_PER_COMMIT", 1)  # a commit for each score file
    api.board.tick()
    assert realizations_in(dataset) == {LABEL}
    check(api)
    revision = api.board.dataset.snapshot.head.revision
    (again := open_board()).board.tick()
    assert again.board.dataset.snapshot.head.revision == revision


def test_the_label_keeps_its_range(small):
    scores = simulate.judge(small, 1, realization=LABEL)
    table = small.files.to_table([replace(scores, values=scores.values * 0 + 7)]).to_pandas()
    with pytest.raises(InputError, match="outside authors' likert's range, 1 to 5"):
        evaluate(table, benchmark=small.folder)
    assert Scale.of_realization(LABEL) == Scale.of_realization("likert") is not None


def test_a_command_takes_either_name_and_prefers_the_exact_one():
    theirs, other, ours = (Judge(name="m", realization=name) for name in (LABEL, "numeric", "likert"))
    assert [named_judge([other, theirs], f"m:{name}") for name in ("likert", LABEL)] == [1, 1]
    assert named_judge([theirs, ours], "m:likert") == 1

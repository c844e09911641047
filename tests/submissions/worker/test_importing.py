"""Released files hold surprises. Each costs only its own judge, and the site says so."""

import json

import numpy as np
import pandas as pd
import pytest

from evaluator.core.settings import EvaluatorSettings
from evaluator.sources import arena_hard
from evaluator.sources.arena_hard import ARENA_HARD, JUDGMENTS, JUSTRANK, SCORES_PATH
from evaluator.sources.catalog import open_benchmark, public_benchmark
from submissions.worker.sync import sync
from tests.support.processes import judgeboard, wait_for

SPELLINGS = {
    "Llama-2-70b-chat-hf": "llama-2-70b-chat",
    "dbrx-instruct": "dbrx-instruct-preview",
    "gemini-1.0-pro": "gemini-pro",
    "gpt-3.5-turbo-0301": "gpt-3.5-turbo-0314",
    "vicuna-33b-v1.3": "vicuna-33b",
}
SYSTEMS = ["command-r", "yi-large", "gemma-2b-it", "mixtral-8x7b-instruct-v01"]


@pytest.fixture
def own_mirror(tmp_path, monkeypatch):
    monkeypatch.setenv("JUDGEBOARD_MIRROR", str(tmp_path / "mirror"))
    return tmp_path / "mirror"


def write_judgments(mirror, judge, records):
    folder = mirror / ARENA_HARD.repo / JUDGMENTS / judge
    folder.mkdir(parents=True)
    for system, lines in records.items():
        (folder / f"{system}.jsonl").write_text("\n".join(map(json.dumps, lines)))


def write_justrank(mirror, arena, judges):
    """`judges` gives each model and realization a function that spoils its rows."""
    cells = pd.MultiIndex.from_product([arena.items[:8], SYSTEMS], names=["arena_hard_question_id", "system"])
    rows = cells.to_frame(index=False).assign(judgment_score=np.random.default_rng(0).integers(1, 6, len(cells)) / 1)
    frames = [spoil(rows.assign(judge_model=model, judge_realization=way)) for (model, way), spoil in judges.items()]
    file = mirror / JUSTRANK.repo / SCORES_PATH
    file.parent.mkdir(parents=True)
    pd.concat(frames).to_parquet(file, index=False)


def whole(rows):
    return rows


@pytest.mark.parametrize("named", [{"baseline": "gpt-4-0314"}, {}])
@pytest.mark.parametrize("against_itself", ["A>B", None])
def test_the_baseline_draws_with_itself_and_five_spellings_are_known(own_mirror, arena, named, against_itself):
    def lines(system, verdict):
        games = [{"score": verdict}, {"score": verdict and "A=B"}]
        return [{"uid": item, "model": system, "games": games, **named} for item in arena.items[:3]]

    records = {system: lines(system, "B>>A") for system in SPELLINGS}
    write_judgments(own_mirror, "j", records | {"gpt-4-0314": lines("gpt-4-0314", against_itself)})
    benchmark = open_benchmark("arena-hard", EvaluatorSettings())
    _, release = public_benchmark(benchmark).releases(benchmark.settings)
    (scores,) = release.judges(benchmark)
    first = pd.Series(scores.values[0], benchmark.gold.systems).dropna()
    assert dict(first) == dict.fromkeys(SPELLINGS.values(), 1) | {"gpt-4-0314": 0}
    assert scores.judge.name == "j (Arena-Hard)"


def test_a_surprise_in_one_judge_stops_no_other_and_the_site_says_what_is_missing(own_mirror, arena, open_board):
    judges = {
        ("mistralai/mixtral-8x7b-instruct-v01", "Likert"): whole,
        ("internlm/internlm2-7b-reward", None): lambda rows: rows.assign(judgment_score=3.0),
        ("internlm2-7b-reward", "Reward"): whole,
        ("all <null>", "Numeric"): lambda rows: rows.assign(judgment_score=np.nan),
        ("twice", "Numeric"): lambda rows: pd.concat([rows, rows.assign(judgment_score=0.0)]),
        (None, "Numeric"): whole,
    }
    write_justrank(own_mirror, arena, judges)
    write_judgments(own_mirror, "odd", {"command-r": [{"uid": "1", "games": []}]})
    api = open_board()
    with api.board.serving({api.board.importer.run: 3600}):
        health = wait_for(lambda: (found := api.http.get("/healthz").json())["not_imported"] and found)
    imported = {(row["name"], row["realization"]) for row in api.rows("arena-hard", origin="imported")}
    assert imported == {("Mixtral-8x7B-instruct-v0.1", "authors' likert"), ("Internlm2-7b-reward", "reward")}
    assert len(api.rows("arena-hard", origin="reported")) == 46
    assert health["status"] == "ok"
    faults = " ".join(health["not_imported"])
    pages = "".join(api.http.get(f"/ui/board?{address}").text for address in ("view=overview", "benchmark=arena-hard"))
    assert "did not import" not in pages  # that is for the operator
    for words in ("all <null>", "is empty", "given twice", "name no judge", "same judge"):
        assert words in faults
        assert words not in pages
    assert "by odd" not in faults  # Arena-Hard's own judges take no rank, so only a full sync reads them
    assert "Arena-Hard's judgments by odd" in [step.title for step in sync(api.board.home) if step.failed]


def test_a_judge_that_was_left_out_is_named_until_it_can_be_read(own_mirror, arena, open_board, monkeypatch):
    write_justrank(own_mirror, arena, {("first", "Likert"): whole, ("second", "Likert"): whole})
    api, match = open_board(), arena_hard.as_in_the_paper
    with monkeypatch.context() as patch:
        patch.setattr(arena_hard, "as_in_the_paper", lambda *given: {"first": match}[given[1]](*given))
        done = judgeboard("sync")
        assert "LEFT OUT 'second · likert': The importer did not expect what it read (KeyError)" in done.stderr
        assert "1 judges are imported" in done.stdout
        (again,) = (step for step in sync(api.board.home) if not step.failed)
        assert (again.outcome, len(again.left_out)) == ("already published", 1)
    (mended,) = (step for step in sync(api.board.home) if not step.failed)
    assert mended.outcome.startswith("queued 2")
    assert not mended.left_out

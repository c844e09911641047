"""Importing the released judges."""

import io
import json
import zipfile

import pandas as pd
import pytest

from evaluator import evaluate
from evaluator.core.scores import Judge
from evaluator.sources.arena_hard import ARENA_HARD, JUDGMENTS, JUSTRANK
from evaluator.sources.catalog import public_benchmarks
from evaluator.sources.public import reported_twin
from submissions.worker.sync import sync
from tests.support import simulate
from tests.support.endpoint import error
from tests.support.processes import judgeboard, peak_memory

GAMES = {
    "gpt-4o-2024-05-13": ("B>>A", "A>B"),
    "command-r": ("A=B", None),
    "gemma-2b-it": ("B<<A", "A<<B"),
    "unheard-of": (None, None),
}


def judgment_files(arena):
    def line(item, system):
        games = [{"score": GAMES[system][0]}, GAMES[system][1] and {"score": GAMES[system][1]}]
        return json.dumps(
            {"uid": item, "judge": "gpt-4-1106-preview", "model": system, "baseline": "gpt-4-0314", "games": games}
        )

    return {
        f"{JUDGMENTS}/gpt-4-1106-preview/{system}.jsonl": "\n".join(line(item, system) for item in arena.items).encode()
        for system in GAMES
    }


@pytest.mark.slow
def test_sync_imports_a_file_of_justranks_size_in_under_a_gigabyte(arena, tmp_path, open_board):
    file = simulate.justrank_file(tmp_path / "mirror" / JUSTRANK.repo / "data/test-00000-of-00001.parquet", arena)
    assert len(pd.read_parquet(file)) == 1_512_000
    memory, output = peak_memory("sync", JUDGEBOARD_MIRROR=tmp_path / "mirror")
    assert memory < 1e9
    assert "48 judges are imported" in output
    assert "0.8190" in output
    assert "no matching row" not in output
    assert "'glm-4-air'" in output
    assert "judgebench: FAILED" in output
    api = open_board()
    api.board.load()
    assert [(row["origin"], row["ranked"]) for row in api.rows("arena-hard")] == [("imported", True)] * 48 + [
        ("baseline", False)
    ] * 3
    head = api.board.dataset.snapshot.head
    assert "already published" in judgeboard("sync", JUDGEBOARD_MIRROR=tmp_path / "mirror").stderr
    assert api.board.dataset.refresh().head == head
    assert api.post_file(file, "as it is", benchmark="arena-hard").status_code == 202


def test_sync_imports_arena_hards_judgments_from_the_hub_though_other_sources_fail(
    arena, hub, open_board, endpoint, monkeypatch
):
    monkeypatch.setattr("evaluator.benchmarks.downloads.GITHUB_FILES", endpoint(lambda _: error(500)).url)
    hub.add(ARENA_HARD.repo, judgment_files(arena), revision=ARENA_HARD.revision)
    api = open_board()
    failed = [step.title for step in sync(api.board.home) if step.failed]
    assert failed == ["JuStRank's scores", *(name for name in public_benchmarks() if name != "arena-hard")]
    api.board.tick()
    (row,) = api.rows("arena-hard", origin="imported")
    scores = (
        pd.read_csv(io.BytesIO(api.http.get(f"/v1/judges/{row['id']}/scores.csv").content))
        .groupby("system")["score"]
        .mean()
    )
    assert dict(scores) == {"gpt-4o-2024-05-13": 1.5, "gpt-4-0314": 0, "command-r": 0, "gemma-2b-it": -2}
    assert (row["name"], row["realization"]) == ("gpt-4-1106-preview (Arena-Hard)", "authors' anchor")


def test_arena_hards_judgment_files_are_a_submission_as_they_are(arena, tmp_path):
    with zipfile.ZipFile(tmp_path / "judgments.zip", "w") as archive:
        for path, content in judgment_files(arena).items():
            archive.writestr(path, content)
        archive.extractall(tmp_path)
    (zipped,) = evaluate(tmp_path / "judgments.zip").to_dict()["judges"]
    (loose,) = json.loads(judgeboard("evaluate", *tmp_path.rglob("*.jsonl"), "--json").stdout)["judges"]
    assert zipped["tau"] == loose["tau"]
    assert zipped["tau"]["mean"]["value"] == pytest.approx(5 / 30**0.5)


def test_sync_replaces_judgebenchs_reported_twins(mirror, open_board, only_named_benchmarks):
    output = judgeboard("sync", "--benchmark", "judgebench").stdout
    api = open_board(benchmarks=["judgebench"])
    api.board.load()
    assert len(api.rows("judgebench", origin="imported")) == 5
    assert len(api.rows("judgebench", origin="reported")) == 28
    assert output.count("0.6571") == 2
    assert len(api.rows("judgebench", origin="imported", family="reward model")) == 4


@pytest.mark.parametrize(
    ("name", "way", "twin"),
    [
        ("meta-llama/Meta-Llama-3.1-70B-Instruct", "likert", "Llama-3-1-70b-instruct"),
        ("llama-3-70b", "likert", "Llama-3-70b-instruct"),
        ("gpt-4o-mini", "anchor", "GPT-4o-mini-2024-07-18"),
        ("gpt-4o", "anchor", "GPT-4o-2024-11-20"),
        ("gpt-4o-2024-05-13", "anchor", None),
        ("Ray2333/GRM-Llama3.2-3B-rewardmodel-ft", "reward", "GRM-Llama3.2-3B"),
        ("Skywork-Reward-Llama-3.1-8B", "reward", None),
        ("mistralai/mixtral-8x7b-instruct-v01", "numeric", "Mixtral-8x7B-instruct-v0.1"),
        ("mixtral-8x7b-instruct-v02", "numeric", None),
        ("RLHFlow/ArmoRM-Llama3-8B-v0.1", None, "ArmoRM-Llama3-8B-v0.1"),
        ("internlm/internlm2-7b-reward", "none", "Internlm2-7b-reward"),
        ("gpt-4o-mini", None, None),
    ],
)
def test_names_are_matched_loosely_but_never_to_another_model(arena, name, way, twin):
    found = reported_twin(Judge(name=name, realization=way), arena.reported())
    assert (found and found.judge.name) == twin

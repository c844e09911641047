"""SummEval and BASSE: what ships, what a download adds, and what anyone can recompute."""

import gzip
import io
import json

import numpy as np
import pandas as pd
import pytest
from aiohttp import web
from scipy import stats

from evaluator.core.errors import DownloadError
from evaluator.core.settings import EvaluatorSettings
from evaluator.sources import ship
from evaluator.sources.catalog import open_track, public_benchmarks
from submissions.worker.sync import OFFLINE, sync, sync_in_background
from submissions.worker.verify import verify

RATED = ("summeval", "basse-es", "basse-eu")
AGGREGATIONS = ("mean", "median", "win_rate", "bradley_terry")


def check_against_expected(api, shared):
    expected = pd.read_csv(shared / "expected/rated_responses.csv").set_index(["benchmark", "judge"])
    for name in RATED:
        rows = api.rows(name, origin="imported")
        assert [row["ranked"] for row in rows] == [True] * 6
        for row in rows:
            figures = row["tau"] | row["agreement"]
            found = [figures[column]["value"] if figures[column] else np.nan for column in expected.columns]
            np.testing.assert_allclose(found, expected.loc[name, row["name"]], atol=1e-6)


def check_tau(row, systems, gold):
    both = systems.merge(gold, on="system")
    for name in AGGREGATIONS:
        published = row["tau"][name]["value"] if row["tau"][name] else np.nan
        assert stats.kendalltau(both[name], both["score"]).statistic == pytest.approx(published, nan_ok=True)


def csv_at(api, path):
    return pd.read_csv(io.BytesIO(api.http.get(path).raise_for_status().content))


def test_eighteen_judges_are_ranked_with_no_download(open_board, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    api = open_board()
    api.board.tick()
    rows = [row for name in RATED for row in api.rows(name, origin="imported")]
    assert len(rows) == 18
    assert all(row["rank_range"] and row["tau"]["bradley_terry"]["low"] is not None for row in rows)
    assert all(api.http.get(f"/v1/judges/{row['id']}").json()["diagnostics"]["disagreements"] is None for row in rows)
    for path in (f"/v1/judges/{rows[0]['id']}/scores.csv", "/v1/benchmarks/basse-eu/texts.jsonl"):
        reply = api.http.get(path)
        assert reply.status_code == 503
        assert "offline" in reply.json()["error"]
        assert "judgeboard sync" not in reply.text
    sync_in_background(api.board)
    assert api.board.sync_status == OFFLINE


def test_tau_can_be_recomputed_from_the_routes_and_from_the_dataset(open_board, file_of):
    import datasets

    api = open_board()
    api.submit(file_of(1), "mine")
    api.board.tick()
    folder = api.board.home.path / "dataset"
    for name in ("small", *RATED):
        gold = csv_at(api, f"/v1/benchmarks/{name}/gold.csv")
        stored = {part: pd.read_parquet(folder / part / f"{name}.parquet") for part in ("gold", "systems")}
        for row in api.rows(name):
            check_tau(row, csv_at(api, f"/v1/judges/{row['id']}/systems.csv"), gold)
            check_tau(row, stored["systems"][stored["systems"]["judge_id"] == row["id"]], stored["gold"])
    assert len(datasets.load_dataset(str(folder), "basse-eu.systems", split="train")) == 9 * 20
    assert "CC BY-NC-SA 4.0" in (folder / "README.md").read_text()


@pytest.mark.parametrize("name", RATED)
def test_what_ships_equals_a_fresh_measurement(name, mirror, tmp_path):
    track = open_track(name, settings := EvaluatorSettings())
    ship.write_folder(public_benchmarks()[name], tmp_path, settings)
    for file in ship.FOLDER_FILES:
        read = pd.read_csv if file.endswith(".csv") else pd.read_parquet
        pd.testing.assert_frame_equal(read(tmp_path / file), read(track.folder / file))
    for shipped, fresh in zip(track.benchmark.shipped(), ship.measure_afresh(track), strict=True):
        assert shipped.model_dump(mode="json") == nearly(fresh.model_dump(mode="json"), 1e-6)
        assert shipped.diagnostics == nearly(fresh.diagnostics, 2e-3)  # they are stored rounded
        for metric, resampled in fresh.resamples.items():
            np.testing.assert_allclose(shipped.resamples[metric], resampled, atol=1e-6)


def nearly(document, tolerance):
    if isinstance(document, dict):
        return {key: nearly(part, tolerance) for key, part in document.items()}
    if isinstance(document, list):
        return [nearly(part, tolerance) for part in document]
    return pytest.approx(document, rel=1e-4, abs=tolerance) if isinstance(document, float) else document


def test_shipped_rows_give_way_to_the_same_rows_once_imported(mirror, shared, open_board):
    api = open_board()
    api.board.tick()
    check_against_expected(api, shared)
    before = [row["id"] for name in RATED for row in api.rows(name)]
    assert len(csv_at(api, f"/v1/judges/{before[0]}/scores.csv")) == 1200
    list(sync(api.board.home))
    api.board.tick()
    check_against_expected(api, shared)
    assert [row["id"] for name in RATED for row in api.rows(name)] == before
    assert not any(entry.shipped for entry in api.board.dataset.snapshot.entries.values())
    assert len(api.http.get(f"/v1/judges/{before[0]}").json()["diagnostics"]["disagreements"]) == 10
    assert not [found for _, found in verify(api.board) if found]


def test_copies_and_blanks_are_held_but_a_high_tau_is_not(mirror, open_board, tmp_path):
    api = open_board()
    api.board.tick()
    best = csv_at(api, f"/v1/judges/{api.rows('summeval')[0]['id']}/scores.csv")[["instruction_id", "system", "score"]]
    people = public_benchmarks()["summeval"].rated_responses(EvaluatorSettings())[best.columns]
    blanks = people.assign(score=np.where(people.index < 5, np.nan, people.index % 7))
    receipts = {}
    for name, frame in {"copy": best.assign(score=10 * best["score"]), "perfect": people, "blanks": blanks}.items():
        frame.to_csv(tmp_path / "scores.csv", index=False)
        receipts[name] = api.submit(tmp_path / "scores.csv", name, benchmark="summeval")
    api.board.tick()
    assert "like a copy" in api.status(receipts["copy"])["reason"]
    assert "chosen blanks" in api.status(receipts["blanks"])["reason"]
    assert api.status(receipts["perfect"])["status"] == "published"


def test_data_is_downloaded_on_first_use_and_a_wrong_file_is_not_kept(shared, endpoint, open_board, monkeypatch):
    real = gzip.decompress((shared / "data/mirror/hitz-zentroa/summarization/data/eu/BASSE.eu.jsonl.gz").read_bytes())
    replies = [real, b"<html>Sign in to the proxy</html>"]
    server = endpoint(lambda _: web.Response(body=replies.pop()))
    monkeypatch.setattr("evaluator.benchmarks.downloads.GITHUB_FILES", server.url)
    api = open_board()
    api.board.tick()
    assert server.count == 0
    with pytest.raises(DownloadError, match="checksum"):
        api.board.home.track("basse-eu").benchmark.download()
    reply = api.http.get("/v1/benchmarks/basse-eu/texts.jsonl")
    texts = pd.read_parquet(io.BytesIO(api.http.get("/v1/benchmarks/basse-eu/texts.parquet").content))
    assert list(map(json.loads, reply.content.splitlines())) == texts.to_dict("records")
    assert texts.shape == (900, 4)
    assert reply.headers["X-Licence"] == "CC BY-NC-SA 4.0"
    assert server.count == 2


def test_only_texts_that_may_be_shared_are_served(open_board, small, tmp_path):
    from leaderboard.cli import main

    small.benchmark.export().to_csv(responses := tmp_path / "responses.csv", index=False)
    command = ["benchmark", "create", tmp_path / "open", "--gold", small.folder / "gold.csv", "--responses", responses]
    with pytest.raises(SystemExit, match="0"):
        main([*map(str, command), "--share-texts", "--licence", "CC0 <b>"])
    api = open_board(benchmarks=[str(small.folder), str(tmp_path / "open")])
    api.board.tick()
    assert api.http.get("/v1/benchmarks/open/texts.parquet").is_success
    assert api.http.get("/v1/benchmarks/small/texts.parquet").status_code == 404
    assert "github.com/ScalerLab/JudgeBench" in api.http.get("/v1/benchmarks/judgebench/texts.jsonl").json()["error"]
    assert r"CC0 \<b\>" in (api.board.home.path / "dataset/README.md").read_text()

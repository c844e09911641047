"""SummEval and BASSE: what ships, and what a download adds."""

import numpy as np
import pandas as pd
import pytest

from evaluator.core.settings import EvaluatorSettings
from evaluator.sources import ship
from evaluator.sources.catalog import open_track, public_benchmarks
from submissions.worker.importing import OFFLINE
from submissions.worker.sync import sync
from tests.submissions.helpers import RATED, csv_at, differences


def check_against_expected(api, shared):
    expected = pd.read_csv(shared / "expected/rated_responses.csv").set_index(["benchmark", "judge"])
    for name in RATED:
        rows = api.rows(name, origin="imported")
        assert [row["ranked"] for row in rows] == [True] * 6
        for row in rows:
            figures = row["tau"] | row["agreement"]
            found = [figures[column]["value"] if figures[column] else np.nan for column in expected.columns]
            np.testing.assert_allclose(found, expected.loc[name, row["name"]], atol=1e-6)


def nearly(document, tolerance):
    if isinstance(document, dict):
        return {key: nearly(part, tolerance) for key, part in document.items()}
    if isinstance(document, list):
        return [nearly(part, tolerance) for part in document]
    return pytest.approx(document, rel=1e-4, abs=tolerance) if isinstance(document, float) else document


def test_eighteen_judges_are_ranked_with_no_download(open_board, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    api = open_board(seeded=False)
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
    api.board.importer.run()
    assert api.board.importer.status == OFFLINE


@pytest.mark.parametrize("name", RATED)
def test_what_ships_equals_a_fresh_measurement(name, mirror, tmp_path):
    track = open_track(name, settings := EvaluatorSettings())
    ship.write_folder(public_benchmarks()[name], tmp_path, settings)
    for file in ship.FOLDER_FILES:
        read = pd.read_csv if file.endswith(".csv") else pd.read_parquet
        pd.testing.assert_frame_equal(read(tmp_path / file), read(track.folder / file))
    for shipped, fresh in zip(track.benchmark.shipped(), ship.measure_afresh(track), strict=True):
        assert shipped.model_dump(mode="json") == nearly(fresh.model_dump(mode="json"), 1e-6)
        # They are stored rounded.
        assert shipped.diagnostics.model_dump(mode="json") == nearly(fresh.diagnostics.model_dump(mode="json"), 2e-3)
        for metric, resampled in fresh.resamples.items():
            np.testing.assert_allclose(shipped.resamples[metric], resampled, atol=1e-6)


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
    assert not differences(api.board)

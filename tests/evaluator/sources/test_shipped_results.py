"""The results that come with the package, against independently computed figures and a fresh import."""

import pickle
import re
from io import BytesIO

import numpy as np
import pandas as pd
import pytest

from evaluator.core.settings import EvaluatorSettings
from evaluator.sources import ship, wmt22
from evaluator.sources.catalog import open_benchmark, public_benchmarks

RANKING = ("summeval-consistency", "hanna-stories", "wmt22-en-de", "nq301", "pariksha-hi")
RECENT = ("agent-search", "trec-rag", "java-comments", "data-to-text", "pdf-tables", "pdf-formulas")
SIZES = {
    "summeval-consistency": ("12 systems × 100 instructions", 1185, 6),
    "hanna-stories": ("10 systems × 96 instructions", 960, 20),
    "wmt22-en-de": ("14 systems × 940 instructions", 8806, 38),
    "nq301": ("12 systems × 265 instructions", 1408, 2),
    "pariksha-hi": ("20 systems × 20 instructions", 391, 1),
    "agent-search": ("5 systems × 50 instructions", 245, 20),
    "trec-rag": ("537 responses", 537, 7),
    "java-comments": ("5 systems × 99 instructions", 491, 10),
    "data-to-text": ("4 systems × 300 instructions", 1200, 6),
    "pdf-tables": ("15 systems × 38 instructions", 518, 8),
    "pdf-formulas": ("250 responses", 250, 7),
    "llmbar": ("419 pairs", 838, 12),
    "judgebench": ("350 pairs", 700, 5),
}


def shipped_judges(name):
    return [result for result in open_benchmark(name, EvaluatorSettings()).shipped() if result.reason is None]


def name_in_source(benchmark, judge):
    if benchmark == "hanna-stories":
        return f"{judge.name} {judge.realization[-1]}"
    if benchmark == "wmt22-en-de":
        return judge.notes[0].partition(" as ")[2].partition(",")[0]
    if benchmark in ("agent-search", "trec-rag", "data-to-text"):
        released_as = re.search(r"\) as (.*?)\. ", judge.notes[0])[1]
        return f"{judge.name} (UMBRELA)" if released_as == "UMBRELA" else released_as
    if benchmark.startswith("pdf-"):
        return judge.model
    if benchmark == "java-comments":
        return f"{judge.name} ({re.search(r'their (.*?) prompt', judge.notes[0])[1]})"
    return judge.name.replace("GPT", "gpt")


@pytest.mark.parametrize("name", SIZES)
def test_sizes_and_ranked_judges_are_known_without_a_download(name):
    benchmark = open_benchmark(name, EvaluatorSettings())
    assert benchmark.needs_download
    assert (benchmark.size, benchmark.call_count("numeric"), len(shipped_judges(name))) == SIZES[name]


@pytest.mark.parametrize("name", [*RANKING, *RECENT])
def test_system_rankings_match_the_reference_figures(name, shared):
    file = "recent.csv" if name in RECENT else "suite.csv"
    expected = pd.read_csv(shared / "expected" / file).set_index(["benchmark", "judge"]).loc[name]
    expected = expected.drop(columns="least_coverage")
    figures = [
        f"agreement.{column}" if column in ("pair_accuracy", "spearman") else f"tau.{column}" for column in expected
    ]
    found = {name_in_source(name, each.judge): list(map(each.value, figures)) for each in shipped_judges(name)}
    assert found.keys() == set(expected.index)
    np.testing.assert_allclose(np.array([found[judge] for judge in expected.index], float), expected, rtol=0, atol=1e-6)


def test_llmbar_matches_the_reference_figures(shared):
    expected = pd.read_csv(shared / "expected/llmbar.csv", index_col="judge").drop(columns="mean_of_orders")
    figures = [column if "accuracy" in column else f"categories.{column.lower()}" for column in expected]
    prompts = {"vanilla": "Vanilla", "metrics+reference": "Metrics_Reference"}
    found = {
        f"{each.judge.name}/{prompts[each.judge.realization]}": list(map(each.value, figures))
        for each in shipped_judges("llmbar")
    }
    assert found.keys() == set(expected.index)
    np.testing.assert_allclose([found[judge] for judge in expected.index], expected, atol=1e-6)


def nearly(document, tolerance):
    if isinstance(document, dict):
        return {key: nearly(part, tolerance) for key, part in document.items()}
    if isinstance(document, list):
        return [nearly(part, tolerance) for part in document]
    return pytest.approx(document, rel=1e-4, abs=tolerance) if isinstance(document, float) else document


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (name == "wmt22-en-de"))
        for name in ("summeval", "basse-es", "basse-eu", *SIZES)
    ],
)
def test_what_ships_equals_a_fresh_import(name, mirror, tmp_path):
    benchmark = open_benchmark(name, settings := EvaluatorSettings())
    if benchmark.kind == "ranking":
        ship.write_folder(public_benchmarks()[name], tmp_path, settings)
        for file in ship.FOLDER_FILES:
            read = pd.read_csv if file.endswith(".csv") else pd.read_parquet
            pd.testing.assert_frame_equal(read(tmp_path / file), read(benchmark.folder / file))
    for shipped, fresh in zip(benchmark.shipped(), ship.measure_afresh(benchmark), strict=True):
        assert shipped.model_dump(mode="json") == nearly(fresh.model_dump(mode="json"), 1e-6)
        for metric, figure in fresh.figures.items():
            assert shipped.value(metric) == (figure and pytest.approx(figure.value, abs=1e-6, rel=1e-6))
        # They are stored rounded.
        assert shipped.diagnostics.model_dump(mode="json") == nearly(fresh.diagnostics.model_dump(mode="json"), 2e-3)
        for metric, resampled in fresh.resamples.items():
            np.testing.assert_allclose(shipped.resamples[metric], resampled, atol=1e-6)


@pytest.mark.parametrize("name", SIZES)
def test_nothing_about_a_single_response_ships(name):
    shipped = open_benchmark(name, EvaluatorSettings()).shipped()
    assert shipped
    for result in shipped:
        assert result.diagnostics.disagreements is None
        assert not (result.marks and result.marks.cases)


def test_a_pickle_that_names_code_is_refused():
    with pytest.raises(pickle.UnpicklingError, match=r"builtins\.print"):
        wmt22._PlainUnpickler(BytesIO(pickle.dumps(print))).load()

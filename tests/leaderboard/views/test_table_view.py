"""The table as it is rendered and downloaded: its filters, floor, shortlist and warnings."""

import html
import io
import re

import pandas as pd
import pytest

from evaluator.benchmarks.reported import paper_models
from evaluator.core.results import Estimate
from evaluator.core.scores import Usage
from leaderboard.views.columns import decisiveness_column, number
from submissions.dataset.layout import Snapshot
from submissions.worker.measuring import measured
from tests.support import simulate


@pytest.fixture
def api(open_board, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    return open_board(benchmarks=[])


def shown(api, query):
    return api.http.get(f"/ui/board?{query}").text


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", markup)).split())


def sentence(page):
    return text_of(re.search(r'id="jb-shortlist">(.*?)</p>', page, re.S)[1])


def options(page, name):
    """Each option's text, and whether it is selected."""
    menu = re.search(rf'<select name="{name}".*?</select>', page, re.S)[0]
    return [(text_of(text), bool(chosen)) for chosen, text in re.findall(r'"( selected)?>([^<]*)</option>', menu)]


def order(page):
    """The judges' names, with FLOOR where its line falls."""
    found = re.findall(r'class="jb-col-name"><a[^>]*><bdi>(.*?)</bdi>|<tr class="jb-floor">', page)
    return [name or "FLOOR" for name in found]


def publish(api, entries):
    api.board.load()
    dataset, name = api.board.dataset, entries[0].benchmark
    dataset.publish(dataset.snapshot, {name: [*api.board.leaderboard(name).entries, *entries]}, {}, "Add rows")


def test_a_hidden_bias_is_blank_in_downloads_and_every_warning_comes_along(open_board, small, tmp_path):
    api, preview = open_board(), simulate.frame_of(small, simulate.judge(small, 1))
    preview[preview["instruction_id"].isin(preview["instruction_id"].unique()[:5])].to_csv(tmp_path / "p.csv")
    api.submit(tmp_path / "p.csv", "preview")
    api.board.tick()
    page = shown(api, "benchmark=small")
    assert "* Bias: Hidden for a preview" in page
    for extension, read in (("csv", pd.read_csv), ("parquet", pd.read_parquet)):
        link = html.unescape(re.search(rf'href="(v1/leaderboard/small\.{extension}[^"]*)"', page)[1])
        table = read(io.BytesIO(api.http.get(f"/{link}").content)).set_index("name")
        assert pd.isna(table.loc["preview", "bias"])
        assert "sampling noise" in table.loc["preview", "caveats"]
        assert table.loc["Random", "bias"] > 0
        assert "less decisive" in table.loc["Random", "caveats"]
    [row] = api.rows(q="preview")
    assert row["hidden"] == list(row["caveats"]) == ["bias"]


def test_search_ignores_punctuation(api):
    for query, name in (("llama-3.1-70b", "Llama-3-1-70b-instruct"), ("GPT4o mini", "GPT-4o-mini-2024-07-18")):
        assert {row["name"] for row in api.rows("arena-hard", q=query)} == {name}
    assert len(api.rows("arena-hard", q="gpt4o")) == 8
    assert not api.rows("arena-hard", q="++")


def test_each_menu_lists_a_value_once_and_shows_the_one_in_force(api):
    families = [text for text, _ in options(shown(api, "benchmark=judgebench"), "family")]
    assert families == ["Any", "fine-tuned", "multi-agent", "prompted", "reward model"]
    for name, value, text in (
        ("size", "4", "Up to 4B"),
        ("size", "10.0", "Up to 10B"),
        ("size", "7.1234567", "Up to 7.1234567B"),
        ("size", "", "Any"),
        ("cost", "0.25", "Up to $0.25"),
        ("family", "prompted", "prompted"),
        ("realization", "<gone>", "<gone>"),
    ):
        menu = options(shown(api, f"benchmark=summeval&{name}={value}"), name)
        assert [each for each, chosen in menu if chosen] == [text]
        assert len(menu) == len(dict(menu))


def test_the_sorted_column_is_shown_and_every_column_is_explained(api):
    page = shown(api, "benchmark=summeval&sort=size")
    keys = re.findall(r'id="jb-sort-([^"]+)"', page)
    assert "size" in keys
    assert "cost" not in keys
    for key in (*keys, "metric", "floor"):
        assert f'popovertarget="jb-help-{key}"' in page
        assert page.count(f'id="jb-help-{key}" popover') == 1


def test_rows_stored_without_size_link_or_licence_get_them(open_board, small):
    api = open_board()
    for entry in (
        measured(small, simulate.judge(small, 1, name="mine-8B"), "run"),
        *api.board.leaderboard("arena-hard").entries[:1],
    ):
        bare = {"judge": entry.judge.model_copy(update={"size": None}), "link": None, "id": f"{entry.id}-old"}
        publish(api, [entry.model_copy(update=bare)])
    api.board.dataset.snapshot = Snapshot()
    api.board.dataset.refresh()
    assert [row["name"] for row in api.rows(size=10)] == ["mine-8B"]
    assert not api.rows(size=4)
    assert [row["link"] for row in api.rows("arena-hard", q="urm")] == [paper_models()["urm-llama-3-1-8b"].link] * 2
    large = api.rows("arena-hard", q="mistral-large")[0]
    assert (large["size"], large["licence"]) == (123, "Mistral Research")
    assert api.rows("basse-es", q="prometheus-8-7b")[0]["size"] == 46.7
    assert api.rows("summeval", q="llama-31")[0]["size"] is None


def test_the_floor_falls_between_the_rows_and_marks_those_not_shown_to_beat_it(api):
    page = shown(api, "benchmark=basse-es")
    assert order(page)[3:6] == ["Selene", "FLOOR", "Prometheus"]
    assert order(shown(api, "benchmark=basse-es&sort=headline"))[1:4] == ["Prometheus", "FLOOR", "Selene"]
    assert "FLOOR" not in order(shown(api, "benchmark=basse-es&sort=bias"))
    assert "Floor: 0.000" in page  # length is negative here
    assert "Floor: 50.0%" in shown(api, "benchmark=basse-es&metric=pair_accuracy")
    marks = re.findall(r'jb-floor-mark">(.*?) random scores<', page)
    assert marks == ["not shown to beat", "no better than", "no better than"]
    rows = api.rows("summeval", origin="imported")
    assert [row["beats_floor"] for row in rows] == [True] * 5 + [False]
    first, last = (api.http.get(f"/v1/judges/{row['id']}/badge.svg").text for row in (rows[0], rows[-1]))
    assert "rank 1 of 6 · imported" in first
    assert "rank 6 of 6 · imported" in last  # it clears the floor on pair accuracy
    weak = api.rows("basse-es", origin="imported")[3]
    assert "rank 4 of 6 · not shown to beat random scores" in api.http.get(f"/v1/judges/{weak['id']}/badge.svg").text


def test_bars_reach_every_negative_interval(api):
    page = shown(api, "benchmark=basse-es")
    assert float(re.search(r"--from:([-\d.]+)", page)[1]) <= min(map(float, re.findall(r"--low:([-\d.]+)", page))) < 0


def test_the_sentence_follows_the_filters_and_not_the_sort(api):
    whole = sentence(shown(api, "benchmark=basse-es"))
    assert whole == (
        "GPT-4o · authors' likert leads these 6 ranked rows of 6 models with 0.720; 3 others cannot be told from it, "
        "and of those 4 the smallest known is Qwen2.5 7B Instruct · authors' likert (7B). "
        "The leader clearly beats random scores (0.000), which here do at least as well as counting characters "
        f"({number(api.rows('basse-es', q='length')[0]['tau']['bradley_terry']['value'], '.3f')})."
    )
    assert sentence(shown(api, "benchmark=basse-es&sort=name")) == whole
    assert "does no better than random scores" in sentence(shown(api, "benchmark=basse-es&q=prometheus"))
    paper = sentence(shown(api, "benchmark=arena-hard&q=qwen"))
    assert paper.startswith("By the paper's figures, Qwen2.5 72B Instruct · authors' likert")
    assert "its lead cannot be tested. The leader has a higher figure but no interval" in paper


def test_untested_is_not_tied_and_every_leader_is_named(api):
    median = sentence(shown(api, "benchmark=summeval&metric=median"))
    assert "0.961; 4 others cannot be told from it. For want of an interval, 1 row cannot be tested" in median
    rows = api.rows("summeval", metric="median", origin="imported")
    assert [row["rank_range"] for row in rows] == [[1, 5]] * 5 + [None]
    page = text_of(shown(api, f"judge={rows[0]['id']}&metric=median"))
    assert "not shown to beat 4 other judges; its lead over 1 other judge cannot be tested." in page
    two = sentence(shown(api, "benchmark=summeval&metric=median&weights=open"))
    assert "its lead cannot be tested" in two
    tied = sentence(shown(api, "benchmark=summeval&metric=mean"))
    assert tied.startswith("Gemini Flash · authors' likert and Llama 3.1 · authors' likert tie for the lead of these 6")
    assert "4 others cannot be told from them. The leaders clearly beat counting characters" in tied


def test_a_blank_figure_says_why_and_is_set_apart_from_the_floor(api):
    for benchmark, word in (("basse-es", "undefined"), ("arena-hard", "not reported")):
        page = shown(api, f"benchmark={benchmark}&metric=median")
        before, after = page.split("jb-no-figure")
        assert "jb-blank" not in before
        assert 'class="jb-floor"' in before
        assert set(re.findall(r"<strong.*?>(.*?)<", after.split("</tbody>")[0])) == {word}
    assert "jb-no-figure" not in shown(api, "benchmark=basse-es&metric=median&sort=name")


def test_a_categorys_column_and_sort_outlast_a_change_of_metric(api):
    for chosen in ("categories.natural", "strict_categories.natural"):
        for metric, key in (("accuracy", "categories.natural"), ("strict_accuracy", "strict_categories.natural")):
            query = f"benchmark=llmbar&metric={metric}"
            assert f'id="jb-sort-{key}"' in shown(api, f"{query}&columns=name,{chosen}")
            assert f'aria-sort="ascending"><div><a id="jb-sort-{key}"' in shown(api, f"{query}&sort={chosen}")


def test_refusals_name_a_benchmark_by_its_title(api):
    assert "BASSE Basque cannot be ranked by" in shown(api, "benchmark=basse-eu&metric=accuracy")
    assert "BASSE Basque" in shown(api, "benchmark=gone")


def test_cost_is_a_column_a_filter_and_a_reason_to_choose(open_board, small):
    api, scores = open_board(), simulate.judge(small, 1)
    usages = {"dear": Usage(cost=0.96), "cheap": Usage(cost=0.048, self_reported=True), "unpriced": None}
    publish(api, [measured(small, scores.described(name=name, usage=usage), "run") for name, usage in usages.items()])
    page = shown(api, "benchmark=small")
    assert "$0.50<small>self-reported" in page
    assert "$10.00</td>" in page
    assert "the cheapest known is cheap ($0.50 per 1,000 responses, self-reported)" in sentence(page)
    assert [(row["name"], row["cost_self_reported"]) for row in api.rows(cost=1)] == [("cheap", True)]
    table = pd.read_csv(io.StringIO(api.http.get("/v1/leaderboard/small.csv?columns=cost&cost=20&sort=-cost").text))
    assert table["cost_per_thousand"].tolist() == pytest.approx([10, 0.5])


@pytest.mark.parametrize(
    ("value", "low", "text", "aside"), [(1e4, 1e4, "over 100", "over 100"), (7, 2, "7.00", "2.00 to over 100")]
)
def test_decisiveness_stops_at_over_100(small, value, low, text, aside):
    entry = measured(
        small, simulate.judge(small, 1), "run", figures={"decisiveness": Estimate(value=value, low=low, high=1e4)}
    )
    cell = decisiveness_column("").cell(entry)
    assert (cell.text, cell.aside) == (text, aside)

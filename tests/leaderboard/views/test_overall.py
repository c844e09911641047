"""The table over several benchmarks: who is joined with whom, its routes, its pages and its place in the dataset."""

import html
import io
import re

import numpy as np
import pandas as pd
import pytest

from evaluator.benchmarks.groups import SUITE
from evaluator.core.results import Standing
from evaluator.core.scores import Usage
from evaluator.stats import resampling
from leaderboard.views.overall import verdict_on
from submissions.dataset.manifest import CARD, OVERALL
from submissions.dataset.tables import holds_same_figures
from submissions.worker.repair.verify import verify
from tests.support.overall import add_rows, copied_rows

FOUR = "summeval,summeval-consistency,basse-es,basse-eu"
WHOLE = f"benchmarks={','.join(SUITE)}"


@pytest.fixture
def api(open_board):
    api = open_board(benchmarks=[])
    api.board.load()
    return api


def judges_of(api, query=""):
    reply = api.http.get(f"/v1/overall.json?{query}")
    assert reply.status_code == 200, reply.text
    return reply.json()["judges"]


def page_of(api, query=""):
    return api.http.get(f"/ui/board?view=overall&{query}").text


def test_the_overall_tau_is_the_mean_of_the_reference_figures(api, shared):
    expected = pd.concat(pd.read_csv(shared / f"expected/{name}.csv") for name in ("rated_responses", "suite"))
    expected = expected[(expected.judge == "gpt-4o") & expected.benchmark.isin(FOUR.split(","))]
    assert len(expected) == 4
    for metric, column in (("", "bradley_terry"), ("tau.median", "median"), ("mean", "mean")):
        found = next(each for each in judges_of(api, f"benchmarks={FOUR}&metric={metric}") if each["name"] == "gpt-4o")
        assert found["tau"]["value"] == pytest.approx(expected[column].mean(), abs=1e-6)
        assert found["pair_accuracy"]["value"] == pytest.approx(expected.pair_accuracy.mean(), abs=1e-6)
        assert found["accuracy"] is None


def test_intervals_floor_and_downloads_follow_from_the_benchmarks_rows(api):
    first, second, *partial = judges_of(api, f"benchmarks={FOUR}")
    rows = [api.board.dataset.snapshot.entries[row] for row in first["rows"].values()]
    low, high = np.percentile(np.mean([row.resamples["tau.bradley_terry"] for row in rows], axis=0), [2.5, 97.5])
    assert (first["tau"]["low"], first["tau"]["high"]) == pytest.approx((low, high), abs=1e-6)
    assert [(each["name"], each["rank"]) for each in (first, second)] == [("gpt-4o", 1), ("gpt-4o-mini", 2)]
    assert {(each["rank"], each["tau"], len(each["rows"])) for each in partial} == {(None, None, 2)}
    floors = [api.http.get(f"/v1/leaderboard/{name}.json").json()["floor"] for name in FOUR.split(",")]
    assert f"Floor: {np.mean(floors):.3f}" in page_of(api, f"benchmarks={FOUR}")
    table = pd.read_csv(io.BytesIO(api.http.get(f"/v1/overall.csv?benchmarks={FOUR}&q=4o-mini").content))
    assert table[["name", "rank", "basse-es.id"]].values.tolist() == [["gpt-4o-mini", 2, second["rows"]["basse-es"]]]
    assert "mixed sources" in table.caveats[0]
    nobody = pd.read_parquet(io.BytesIO(api.http.get(f"/v1/overall.parquet?benchmarks={FOUR}&q=nobody").content))
    assert nobody.empty
    assert list(nobody.columns) == list(table.columns)


def test_the_set_and_the_metric_are_checked(api):
    assert api.http.get("/v1/overall.json").json()["benchmarks"] == list(SUITE)
    twice = judges_of(api, "benchmarks=summeval,basse-es&benchmarks=summeval")
    assert twice == judges_of(api, "benchmarks=summeval,basse-es")
    pairs = judges_of(api, "benchmarks=llmbar")[0]
    assert pairs["rank"] == 1
    assert pairs["tau"] is None
    assert pairs["accuracy"]["value"] > 0.5
    refusals = {"benchmarks=summeval,nope": "nope", "benchmarks=": "No benchmark", "benchmarks=,+": "No benchmark"}
    refusals |= {"metric=kappa": "win_rate", "benchmarks=summeval&metric=accuracy": "pair_accuracy"}
    for query, words in refusals.items():
        reply = api.http.get(f"/v1/overall.json?{query}")
        assert reply.status_code in (400, 404), query
        assert words in reply.json()["error"], query
    page = page_of(api, "benchmarks=llmbar&metric=tau.median")
    assert re.search(r"cannot all be ranked by Median.*jb-ticks", page, re.S)


def test_an_unfinished_suite_lists_those_with_the_most_of_it(api):
    counts = [len(each["rows"]) for each in judges_of(api)]
    assert counts == sorted(counts, reverse=True)
    assert counts[0] == 4
    page = page_of(api, WHOLE)
    assert "No judge has finished Suite 1 yet" in page
    assert "judgeboard run --suite" in page
    judge = judges_of(api)[0]["id"]
    assert "Has 4 of 10 benchmarks" in page_of(api, f"judge={judge}")
    assert "has 4 of 10 · no rank" in api.http.get(f"/v1/overall/{judge}/badge.svg").text
    assert api.http.get("/v1/overall/nobody/badge.svg").status_code == 404


def test_rows_are_joined_by_model_realization_and_owner(api):
    def rows(name, benchmarks=SUITE, realization="likert", **facts):
        return copied_rows(api.board, benchmarks, name, {"model": "gpt-4o", "realization": realization}, **facts)

    add_rows(
        api.board,
        *rows("whole", submission="a"),
        *rows("anonymous half", SUITE[:5], submission="b"),
        *rows("anonymous rest", SUITE[5:], submission="c"),
        *rows("ada", SUITE[:5], submission="d", submitter="ada"),
        *rows("ada", SUITE[5:], submission="e", submitter="Ada"),
        *rows("ada", SUITE[:1], "numeric", submission="f", submitter="ada"),
        *rows("bob earlier", submission="h", submitter="bob", date="2026-01-01"),
        *rows("bob later", submission="g", submitter="bob", date="2026-01-02"),
    )
    judges = [each for each in judges_of(api) if each["model_id"] == "gpt-4o"]
    assert sorted((each["name"], len(each["rows"]), bool(each["rank"])) for each in judges) == [
        ("ada", 1, False),
        ("ada", 10, True),
        ("anonymous half", 5, False),
        ("anonymous rest", 5, False),
        ("bob later", 10, True),
        ("gpt-4o", 4, False),
        ("whole", 10, True),
    ]


def test_a_finished_judge_has_a_cost_a_page_a_badge_and_a_row_in_the_dataset(api, tmp_path):
    import datasets

    priced = {"realization": "numeric", "usage": Usage(calls=1, cost=2.0)}
    add_rows(api.board, *copied_rows(api.board, SUITE, "=<b>new</b>", priced, submission="a", date="2026-01-02"))
    folder = api.board.home.path / "dataset"
    row = datasets.load_dataset(str(folder), "overall", split="train", cache_dir=tmp_path / "cache")[0]
    assert (row["rank"], row["date"], row["benchmarks_ranked"]) == (1, "2026-01-02", 10)
    assert row["cost_per_thousand"] == pytest.approx(1000 * 20 / 23_429, rel=0.01)
    one = pd.read_parquet(folder / "leaderboard/summeval.parquet").set_index("id").loc[row["summeval.id"]]
    assert (one.date, one.cost_per_thousand) == ("2026-01-02", pytest.approx(2 / 1.2, rel=0.01))
    assert one.signature in row["signature"]
    assert "'=<b>new" in api.http.get("/v1/overall.csv").text
    table, own = page_of(api, WHOLE), page_of(api, f"judge={row['id']}")
    assert "US dollars for 1,000 responses" in table
    assert "jb-be-first" not in table
    assert "It ranks 1 of 1 on Suite 1" in own
    assert "It is strong on" in own
    assert "<b>new" not in table + own
    badge = api.http.get(f"/v1/overall/{row['id']}/badge.svg").text
    assert f"Suite 1 · score {row['score']:.3f} · rank 1 of 1" in badge


def test_whoever_ran_the_suite_has_a_rank_for_each_of_its_tasks_and_languages(api):
    add_rows(api.board, *copied_rows(api.board, SUITE, "whole", {"realization": "numeric"}, submission="a"))
    shortcuts = re.findall(r'id="jb-(?:task|language)-shortcut-\d+" href="\?([^"]+)', page_of(api))
    of_suite = [html.unescape(query) for query in shortcuts if set(re.split("[=,]", query)) & set(SUITE)]
    assert len(of_suite) >= 10
    for query in of_suite:
        assert "jb-be-first" not in api.http.get(f"/ui/board?{query}").text, query


def ticked(page):
    return re.findall(r'name="benchmarks" value="([\w-]+)" checked', page)


def test_every_ticked_benchmark_counts_the_same(api):
    """One judge has the better tau and is worse than a coin on LLMBar."""
    rows = [
        *copied_rows(api.board, ["hanna-stories"], "lopsided", {}, 0, submission="a"),
        *copied_rows(api.board, ["llmbar"], "lopsided", {}, -1, submission="a"),
        *copied_rows(api.board, ["hanna-stories"], "even", {}, 10, submission="b"),
        *copied_rows(api.board, ["llmbar"], "even", {}, 0, submission="b"),
    ]
    add_rows(api.board, *rows)
    both = "benchmarks=hanna-stories,llmbar"
    even, lopsided = (each for each in judges_of(api, both) if each["name"] in ("even", "lopsided"))
    assert (even["name"], even["rank"]) == ("even", 1)
    assert lopsided["accuracy"]["value"] < 0.5
    assert lopsided["tau"]["value"] > even["tau"]["value"]
    stories, pairs = rows[2:]
    value = (stories.value("tau.bradley_terry") + 2 * pairs.value("accuracy") - 1) / 2
    drawn = (stories.resamples["tau.bradley_terry"] + 2 * pairs.resamples["accuracy"] - 1) / 2
    assert list(even["score"].values()) == pytest.approx([value, *np.percentile(drawn, [2.5, 97.5])], abs=1e-6)
    tau, accuracy = (api.http.get(f"/v1/leaderboard/{row.benchmark}.json").json()["floor"] for row in rows[:2])
    assert f"Floor: {(tau + 2 * accuracy - 1) / 2:.3f}" in page_of(api, both)
    assert "It ranks 1 of" in page_of(api, f"{both}&judge={even['id']}")
    assert "each counts the same" in page_of(api, both)
    assert "each counts the same" not in page_of(api, f"{both}&metric=tau")
    alone = {each["rows"]["llmbar"]: each["rank_range"] for each in judges_of(api, "benchmarks=llmbar")}
    assert alone == {row["id"]: row["rank_range"] for row in api.rows("llmbar") if row["id"] in alone}


def test_it_opens_on_a_set_that_several_have_finished_until_the_suite_has_judges_to_compare(api):
    opening = ticked(page_of(api))
    assert len(opening) > 1
    assert sum(bool(each["rank"]) for each in judges_of(api, f"benchmarks={','.join(opening)}")) >= 3
    for name in "ab":
        add_rows(api.board, *copied_rows(api.board, SUITE, name, {}, submission=name))
    assert set(ticked(page_of(api))) == set(SUITE)


def test_a_set_that_nobody_has_finished_shows_each_benchmarks_recommendation(api):
    english = re.search(r'href="\?([^"]+)"[^>]*>English<', page_of(api))[1]
    page = api.http.get(f"/ui/board?{html.unescape(english)}").text
    section = re.search(r'id="jb-each-benchmark".*?id="jb-be-first"', page, re.S)[0]
    expected = [api.http.get(f"/v1/leaderboard/{name}.json").json()["recommended"] for name in ticked(page)]
    assert (
        set(re.findall(r'jb-pick-name"><a href="[^"]*judge=([\w-]+)', section)) == set(filter(None, expected)) != set()
    )
    part = re.search(r'id="jb-finished-part" href="\?([^"]+)', section)[1]
    assert "jb-each-benchmark" not in api.http.get(f"/ui/board?{html.unescape(part)}").text


@pytest.mark.parametrize(
    ("standing", "ranked", "clearance", "verdict"),
    [
        (Standing(2, 2, 4), 38, "beats", "Strong"),
        (Standing(15, 5, 25), 38, "beats", "In between"),
        (Standing(30, 21, 38), 38, "beats", "Weak"),
        (Standing(1, 1, 3), 3, "unclear", "In between"),
        (Standing(1, 1, 1), 1, "below", "Weak"),
    ],
)
def test_a_judge_is_weak_only_where_most_are_clearly_better(standing, ranked, clearance, verdict):
    assert verdict_on(standing, ranked, clearance) == verdict


def test_downloads_keep_the_columns_and_links_keep_the_metric(api):
    chosen = f"benchmarks={FOUR}&metric=tau.median"
    link = re.search(r'href="(v1/overall.csv[^"]+)', page_of(api, f"{chosen}&columns=name,on.basse-es,licence"))[1]
    table = pd.read_csv(io.BytesIO(api.http.get(f"/{html.unescape(link)}").content))
    assert list(table)[:9] == [
        *("rank", "name", "tau", "tau_low", "tau_high", "origin"),
        *("basse-es.tau_median", "basse-es.id", "licence"),
    ]
    assert table.tau[0] == pytest.approx(judges_of(api, chosen)[0]["tau"]["value"])
    article = page_of(api, f"{chosen}&judge={table.id.iloc[-1]}").partition("<article")[2]
    links = re.findall(r'href="(\?[^"]+)', article)
    assert len(links) == 4
    assert all("metric=tau.median" in link for link in links)


def test_a_table_that_an_earlier_release_ranked_by_tau_is_not_damage(api):
    now = pd.read_parquet(api.board.home.path / "dataset" / OVERALL)
    earlier = now.drop(columns=["score", "score_low", "score_high"]).assign(rank=1)[::-1]
    assert holds_same_figures(earlier.to_parquet(), now)
    assert not holds_same_figures(earlier.assign(tau=0.5).to_parquet(), now)


def test_the_view_links_the_bibtex_of_the_ticked_benchmarks(api):
    link = re.search(r'href="(ui/citation.bib[^"]*)', page_of(api, "benchmarks=basse-es,llmbar"))[1]
    assert re.findall(r"texttt\{([\w-]+)@", api.http.get(f"/{link}").text) == ["basse-es", "llmbar"]


def test_a_visitor_gets_the_suites_ranks_that_its_publication_worked_out(api, monkeypatch):
    add_rows(api.board, *copied_rows(api.board, SUITE, "whole", {"realization": "numeric"}, submission="a"))
    monkeypatch.delattr("submissions.dataset.overall.Overall")
    assert judges_of(api)[0]["name"] == "whole"


@pytest.mark.heavy
def test_verify_finds_a_changed_or_missing_overall_table_unless_the_dataset_never_had_one(api):
    folder = api.board.home.path / "dataset"

    def problems():
        # The suite's first benchmark reports this file, so the checks after it are not needed.
        return next(found for label, found in verify(api.board) if label.startswith(f"{SUITE[0]}:"))

    assert problems() == []
    pd.read_parquet(folder / OVERALL).assign(rank=1).to_parquet(folder / OVERALL)
    assert problems() == [f"{OVERALL} is missing or damaged."]
    (folder / OVERALL).unlink()
    assert problems() == [f"{OVERALL} is missing or damaged."]
    (folder / CARD).write_text(re.sub(r'- \{"config_name": "overall".*\n', "", (folder / CARD).read_text()))
    assert problems() == []


def test_intervals_of_many_rows_equal_those_of_each():
    random = np.random.default_rng(0)
    resampled = random.normal(size=(5, 1000))
    for row, undefined in zip(resampled, (0, 7, 50, 51, 1000), strict=True):
        row[random.permutation(1000)[:undefined]] = np.nan
    expected = [resampling.interval(row) or (np.nan, np.nan) for row in resampled]
    np.testing.assert_allclose(resampling.intervals(resampled), expected)

"""The site in Chromium."""

import io
import json
import re
import subprocess
import sys
import zlib

import datasets
import pandas as pd
import pytest
from playwright.sync_api import expect

from evaluator.benchmarks.reported import paper_models
from evaluator.core.names import model_id
from tests.support import pages, simulate
from tests.support.pages import downloaded, draw_every_plot, names, settled, tab, upload
from tests.support.processes import judgeboard
from tests.support.walk import wait_until_shown


def test_upload_wait_sort_and_download(page, open_site, arena, tmp_path):
    (tmp_path / ".local").mkdir()  # as in the default home folder; Gradio is wary of dotted paths
    site = open_site(".local/home", benchmark=None)
    file = simulate.score_file(tmp_path / "mine.csv", arena, simulate.judge(arena, 1))
    page.goto(site.url)
    page.get_by_role("link", name="Chat", exact=True).click()
    page.locator("#jb-card-arena-hard h3 a").click()
    expect(names(page)).to_have_count(51)
    expect(names(page).nth(4)).to_be_in_viewport()
    upload(page, file, "My judge")
    pages.review(page, "Will be ranked")
    assert site.http.get("/v1/submissions").json() == []
    pages.submit(page)
    tab(page, "Leaderboard")
    expect(names(page).first).to_have_text("My judge")

    page.get_by_role("link", name="Bias", exact=True).click()
    expect(page.locator("th[aria-sort=ascending]")).to_have_text("Bias")
    biases = list(map(float, page.locator(".jb-group-2 td.jb-col-bias").all_inner_texts()))
    assert biases == sorted(biases)
    assert len(biases) == 48
    page.locator(".jb-group-0 .jb-col-headline").click()
    sent = pd.read_csv(file)
    pd.testing.assert_frame_equal(pd.read_parquet(downloaded(page, "Scores (Parquet)"))[sent.columns], sent)
    draw_every_plot(page)
    table = datasets.load_dataset(str(site.home / "dataset"), split="train", cache_dir=tmp_path / "cache")
    assert (table[0]["name"], table[0]["rank"], len(table)) == ("My judge", 1, 52)

    gold = pd.read_csv(io.StringIO(site.http.get("/v1/benchmarks/arena-hard/gold.csv").text), index_col=0).iloc[:, 0]
    too_good = sent.assign(judge="Too good", score=sent["system"].map(gold))
    pd.concat([sent.assign(judge="Honest"), too_good]).to_csv(file, index=False)
    upload(page, file, "Two judges")
    pages.unfold(page, "About the model")
    pages.fill(page, {"Size": "8B"})
    pages.review(page, "2 judges", "Will be held", "has a tau by", "apply to all 2 judges")
    pages.submit(page, "held")


@pytest.fixture
def offline_site(open_site):
    return open_site(benchmark=None, HF_HUB_OFFLINE=1)


def test_the_view_lives_in_the_url_works_by_keyboard_and_downloads_as_shown(page, offline_site):
    page.goto(f"{offline_site.url}/?q=eurus")
    expect(names(page)).to_have_count(1)
    page.get_by_label("Search judges").fill("")  # which must not lead to the overview
    expect(names(page)).to_have_count(51)
    page.keyboard.type("llama")
    page.keyboard.press("Tab")
    page.keyboard.press("End")
    expect(page).to_have_url(re.compile("q=llama&metric=tau.median"))
    settled(page)
    page.keyboard.press("Tab")  # past the button that explains the aggregations
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.get_by_label("Size", exact=False).first.select_option("10")
    page.keyboard.press("Escape")
    page.get_by_text("Columns", exact=True).click()
    page.get_by_role("checkbox", name="Size (B)").check()
    expect(page.locator("th.jb-col-size")).to_be_visible()
    shown, taus = names(page).all_inner_texts(), page.locator(".jb-col-headline strong").all_inner_texts()
    assert len(shown) == 9
    assert taus[0] == "0.809"
    assert taus[-1] == "not reported"
    page.reload()
    expect(names(page)).to_have_text(shown)
    page.get_by_text("Download", exact=True).click()
    table = pd.read_csv(downloaded(page, "CSV"))
    assert [paper_models()[model_id(name)].name for name in table["name"]] == shown
    assert "size" in table
    assert "tau_mean" not in table
    names(page).first.click()
    expect(page.locator(".jb-judge h2")).to_be_focused()
    page.go_back()
    expect(names(page)).to_have_text(shown)


def test_an_empty_search_says_so_and_the_about_tabs_snippets_run(page, mirror, offline_site):
    page.goto(f"{offline_site.url}/?q=llama")
    pages.open_benchmark(page, "judgebench")
    expect(page.locator(".jb-benchmark")).to_contain_text("350 pairs")
    page.get_by_label("Search judges").fill("no such judge")
    expect(page.locator(".jb-empty")).to_contain_text("No judge matches")

    tab(page, "About")
    snippets = {name: page.locator(f"[data-snippet={name}]").inner_text() for name in ("curl", "pandas", "datasets")}
    assert len(json.loads(subprocess.check_output(snippets["curl"].split(), stderr=subprocess.DEVNULL))["judges"]) == 51
    code = f"{snippets['pandas']}\nprint(judge.origin, len(scores))\n{snippets['datasets']}\nprint(len(table))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["imported", "1200", "51"]


def test_the_overview_leads_to_a_judge_on_a_phone_and_says_when_it_is_offline(page, offline_site):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(f"{offline_site.url}/?benchmark=judgebench")
    page.get_by_role("link", name="Overview").click()
    page.get_by_role("link", name="Translation").click()
    expect(page.locator("#jb-card-wmt22-en-de .jb-pick-name a")).to_be_in_viewport()
    pages.fits(page)
    page.go_back()
    page.get_by_role("link", name="Spanish", exact=True).click()
    expect(page.locator("#jb-card-basse-es .jb-pick")).to_contain_text("GPT-4o")
    page.go_back()
    pages.unfold(page, "Models by benchmark")
    pages.fits(page)
    page.locator("#jb-models .jb-measured a").first.click()
    page.get_by_role("link", name="Scores (CSV)", exact=True).click()
    expect(page.locator(".jb-fetching")).to_contain_text(re.compile("offline", re.I))
    page.go_back()
    expect(page.locator(".jb-task-tiles")).to_be_visible()
    offline_site.stop()
    expect(page.locator("#jb-board")).to_have_class("jb-offline")


@pytest.mark.slow
def test_a_judgebench_file_gets_a_row_and_a_point_across_tracks(page, open_site, mirror, tmp_path):
    site = open_site(benchmark=None)
    page.goto(site.url + "/?benchmark=judgebench")
    settled(page)
    (file := tmp_path / "outputs.gz").write_bytes(next(mirror.rglob("*internlm2-20b*")).read_bytes())
    upload(page, file, "My InternLM", "Arena-Hard")
    pages.refused(page, "Review", "with “Benchmark”")
    page.get_by_role("radio", name="JudgeBench").first.check()
    pages.review(page, "63.4%")
    receipt = pages.submit(page, "held")  # as a copy of the row that ships
    judgeboard("moderate", "release", receipt["id"], JUDGEBOARD_HOME=site.home)
    pages.reaches(page, "published")
    tab(page, "Leaderboard")
    expect(page.locator(".jb-group-0 tr", has_text="My InternLM")).to_contain_text("63.4%")
    page.get_by_role("link", name="Compare").click()
    expect(page.locator("#jb-cross-track")).to_be_visible()
    draw_every_plot(page)
    points = page.locator("#jb-cross-track .jb-plot").evaluate(
        "plot => plot.data.filter(t => t.name).flatMap(t => t.x.map((x, i) => [t.hovertext[i], x, t.y[i]]))"
    )
    assert [point[1:] for point in points if point[0].startswith("My InternLM")] == [
        [pytest.approx(0.6343, abs=1e-4), 0.717]
    ]
    (file := tmp_path / "other.csv").write_text("model,score\nEurus-RM-7b,82.8\n<b>Unknown,50")
    page.locator("#jb-cross-track input").set_input_files(file)
    expect(page.locator("#jb-cross-track")).to_contain_text("for 1 model on both")
    expect(page.locator("#jb-cross-track")).to_contain_text("'<b>Unknown' (nearest: ")


@pytest.mark.slow
def test_a_visitor_enters_basse_by_file_and_summeval_by_endpoint(page, open_site, mirror, endpoint, tmp_path):
    server = endpoint(lambda seen: f"Score: {zlib.crc32(seen.prompt.encode()) % 101}", keep=False)
    page.goto(open_site(benchmark=None, JUDGEBOARD_ALLOW_HOSTS=server.host).url)
    pages.open_benchmark(page, "basse-eu")
    ranks = page.locator("#jb-table .jb-group-0 td.jb-col-rank")
    expect(ranks).to_have_count(6)
    page.locator(".jb-benchmark summary").click()
    texts = pd.read_parquet(downloaded(page, "Texts (Parquet)"))
    assert len(texts) == 900
    scores = texts[["instruction_id", "system"]].assign(score=texts["response"].str.count(","))
    scores.to_csv(file := tmp_path / "commas.csv", index=False)
    title = page.locator("#jb-benchmark-basse-eu").text_content()
    upload(page, file, "Commas", title)
    pages.review(page)
    pages.submit(page)
    pages.describe_endpoint(page, server, "scripted", "SummEval")
    pages.review(page)
    pages.submit(page)

    tab(page, "Leaderboard")
    expect(ranks).to_have_text([re.compile(r"\d")] * 7)
    page.locator(".jb-group-0").get_by_role("link", name="Commas").click()
    page.get_by_text("Read the two responses").first.click()
    assert page.locator(".jb-case blockquote").first.text_content() in set(texts["response"])
    expect(page.locator(".jb-case figcaption:visible")).to_contain_text(["People prefer", "The judge prefers"])
    pages.open_benchmark(page, "summeval")
    expect(page.locator(".jb-group-0 tr", has_text="scripted")).to_contain_text("Run here")
    expect(ranks).to_have_text([re.compile(r"\d")] * 7)
    page.get_by_label("Rank by").select_option(label="Pair accuracy")
    expect(names(page).first).to_have_text("gpt-4o", ignore_case=True)
    draw_every_plot(page)


def test_agents_and_rag_each_reach_a_current_judge_within_two_clicks(page, offline_site):
    page.goto(offline_site.url)
    for task, search in (("Agents", "agents"), ("RAG and faithfulness", "a judge for RAG")):
        for by_search in (False, True):
            if by_search:
                page.get_by_role("searchbox", name="Find a judge").press_sequentially(search)
                page.wait_for_url(f"**q={search.replace(' ', '+')}")
                wait_until_shown(page)
            else:
                page.get_by_role("link", name=task, exact=True).click()
            judge = page.locator(".jb-pick-name a").first
            expect(judge).to_be_in_viewport()
            name = judge.inner_text()
            judge.click()
            expect(page.locator(".jb-judge h2")).to_contain_text(name)
            assert int(page.locator("dt:text-is('Released') + dd").inner_text()) >= 2025
            page.go_back()
            expect(judge).to_have_text(name)
            page.go_back()
            expect(page.locator(".jb-task-tiles")).to_be_visible()


def test_overall_keeps_its_set_and_its_last_tick(page, offline_site):
    page.goto(f"{offline_site.url}/?view=overall")
    ticks = page.locator("#jb-ticks input:checked")
    expect(ticks.first).to_be_visible()
    opening = ticks.count()
    names(page).first.click()
    expect(page.locator(".jb-judge")).to_contain_text(re.compile(rf"It ranks 1 of \d+ on {opening} benchmarks"))
    page.go_back()
    expect(ticks).to_have_count(opening)
    last = ticks.last.get_attribute("value")
    ticks.evaluate_all("boxes => boxes.forEach(box => box.click())")  # all before any page can come
    expect(page.locator(f"#jb-tick-{last}")).to_be_disabled()
    expect(ticks).to_have_count(1)

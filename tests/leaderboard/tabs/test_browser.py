"""The site in Chromium."""

import json
import re
import subprocess
import sys
import zlib

import datasets
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support import simulate
from tests.support.endpoint import error, stated_quality
from tests.support.pages import downloaded, draw_every_plot, names, press, settled, show, tab, upload
from tests.support.processes import judgeboard, wait_for

HOSTILE = [
    "<script>alert(1)</script>",
    "<img src=x onerror=alert(2)>",
    "![x](https://x.invalid/i.png)",
    '<a href="https://x.invalid">a</a>',
    "=cmd|' /C calc'!A0",
    "../../board.sqlite",
    "\u202eevil\u202c ${alert(3)} {{7*7}}",
    "\"'></script><svg onload=alert(4)>",
    "W" * 120,
]


def test_upload_wait_sort_download_and_withdraw(page, open_site, arena, tmp_path):
    (tmp_path / ".local").mkdir()  # as in the default home folder; Gradio is wary of dotted paths
    site = open_site(".local/home", benchmark=None)
    file = simulate.score_file(tmp_path / "mine.csv", arena, simulate.judge(arena, 1))
    page.goto(site.url)
    expect(page.locator("#jb-card-summeval [data-row]").last).to_be_in_viewport()
    page.locator("#jb-card-arena-hard h3 a").click()
    expect(names(page)).to_have_count(51)
    expect(names(page).nth(4)).to_be_in_viewport()
    upload(page, file, "My judge")
    press(page, "Check without submitting", "Nothing was stored")
    assert site.http.get("/v1/submissions").json() == []
    press(page, "Submit file", "Received and queued")
    receipt = {part: page.locator(f"[data-receipt={part}]").inner_text() for part in ("id", "token")}
    assert not [path for path in (site.home / "incoming").rglob("*") if path.is_file() and path.stat().st_size]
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

    tab(page, "Queue")
    expect(page.locator(".jb-queue")).to_contain_text("published")
    page.get_by_label("Submission id").fill(receipt["id"])
    press(page, "Withdraw", "Only its owner")
    page.get_by_label("Receipt token").fill(receipt["token"])
    press(page, "Withdraw", "withdrawn")
    wait_for(lambda: site.names("arena-hard") == [])


def test_the_view_lives_in_the_url_works_by_keyboard_and_downloads_as_shown(page, open_site):
    site = open_site(benchmark=None, HF_HUB_OFFLINE=1)
    page.goto(f"{site.url}/?q=eurus")
    expect(names(page)).to_have_count(1)
    page.get_by_label("Search judges").fill("")  # which must not lead to the overview
    expect(names(page)).to_have_count(51)
    page.keyboard.type("llama")
    page.keyboard.press("Tab")
    page.keyboard.press("End")
    expect(page).to_have_url(re.compile("q=llama&metric=tau.median"))
    settled(page)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.get_by_label("Size", exact=False).first.select_option("10")
    page.keyboard.press("Escape")
    page.get_by_text("Columns", exact=True).click()
    page.get_by_label("Size (B)").check()
    expect(page.locator("th.jb-col-size")).to_be_visible()
    shown, taus = names(page).all_inner_texts(), page.locator(".jb-col-headline strong").all_inner_texts()
    assert len(shown) == 9
    assert taus[0] == "0.809"
    assert taus[-1] == ""
    page.reload()
    expect(names(page)).to_have_text(shown)
    page.get_by_text("Download", exact=True).click()
    table = pd.read_csv(downloaded(page, "CSV"))
    assert table["name"].tolist() == shown
    assert "size" in table
    assert "tau_mean" not in table
    names(page).first.click()
    expect(page.locator(".jb-judge h2")).to_be_focused()
    page.go_back()
    expect(names(page)).to_have_text(shown)
    page.get_by_role("link", name="JudgeBench", exact=True).click()
    expect(page.locator(".jb-benchmark")).to_contain_text("350 pairs")
    page.get_by_label("Search judges").fill("no such judge")
    expect(page.locator(".jb-empty")).to_contain_text("No judge matches")

    tab(page, "About")
    snippets = {name: page.locator(f"[data-snippet={name}]").inner_text() for name in ("curl", "pandas", "datasets")}
    assert len(json.loads(subprocess.check_output(snippets["curl"].split(), stderr=subprocess.DEVNULL))["judges"]) == 51
    code = f"{snippets['pandas']}\nprint(len(table), len(scores))\n{snippets['datasets']}\nprint(len(table))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["51", "29955", "51"]

    page.set_viewport_size({"width": 375, "height": 700})
    tab(page, "Leaderboard")
    page.get_by_role("link", name="Overview").click()
    expect(page.locator(".jb-cards .jb-card")).to_have_count(6)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.locator("#jb-models").bounding_box()["width"] <= 375
    page.locator("#jb-models .jb-measured a").first.click()
    page.get_by_role("link", name="Scores (CSV)", exact=True).click()
    expect(page.locator(".jb-fetching")).to_contain_text(re.compile("offline", re.I))
    page.go_back()
    expect(page.locator(".jb-cards")).to_be_visible()
    site.stop()
    expect(page.locator("#jb-board")).to_have_class("jb-offline")


def test_an_endpoint_goes_from_the_form_to_a_row(page, open_site, endpoint):
    server = endpoint(
        lambda seen: stated_quality(seen) if seen.headers.get("Authorization") == "Bearer sk-right" else error(401)
    )
    page.goto(open_site(JUDGEBOARD_ALLOW_HOSTS=server.host).url)
    tab(page, "Submit")
    tab(page, "Model endpoint")
    page.get_by_label("Base URL").fill(server.url)
    page.get_by_label("Model", exact=True).fill("scripted")
    press(page, "Try a few calls", "refused the key")
    page.get_by_label("API key").fill("sk-right")
    press(page, "Try a few calls", "Still to do: 91 calls")
    press(page, "Submit endpoint", "Received and queued")
    tab(page, "Leaderboard")
    expect(page.locator(".jb-group-0 tr")).to_contain_text([re.compile(r"scripted.*numeric.*Run here", re.S)])


def test_a_judgebench_file_gets_a_row_and_a_point_across_tracks(page, open_site, mirror, tmp_path):
    page.goto(open_site(benchmark=None).url + "/?benchmark=judgebench")
    settled(page)
    (file := tmp_path / "outputs.gz").write_bytes(next(mirror.rglob("*internlm2-20b*")).read_bytes())
    upload(page, file, "My InternLM")
    page.get_by_label("Benchmark", exact=True).last.click()
    page.get_by_role("option", name="JudgeBench", exact=True).click()
    press(page, "Submit file", "Received and queued")
    tab(page, "Leaderboard")
    expect(page.locator(".jb-group-0 tr")).to_contain_text([re.compile(r"My InternLM.*63\.4%", re.S)])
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


@pytest.mark.heavy
def test_hostile_text_stays_text_on_every_page_and_in_the_report(page, open_site, tmp_path, endpoint):
    track = simulate.small_benchmark(tmp_path / "hostile", names=[*HOSTILE, *"abcdefghijk"])
    server = endpoint(
        lambda seen: (
            HOSTILE[1] + "\n" + stated_quality(seen) if seen.body["model"] == HOSTILE[0] else error(400, HOSTILE[1])
        )
    )
    site = open_site(benchmark=track.folder, JUDGEBOARD_ALLOW_HOSTS=server.host)
    judges = [
        simulate.judge(track, seed, name=name, realization=HOSTILE[seed - 1][:40])
        for seed, name in enumerate(HOSTILE[1:])
    ]
    file = simulate.score_file(tmp_path / "scores.csv", track, *judges)
    site.wait(
        site.submit(
            file,
            HOSTILE[1],
            note=" ".join(HOSTILE),
            licence=HOSTILE[1],
            link="https://x.invalid/'onmouseover='alert(5)",
        )
    )
    site.wait(run := site.submit_endpoint(server, HOSTILE[0], template=f"{HOSTILE[7]} {{instruction}} {{response}}"))
    site.wait(site.submit_endpoint(server, "rejected"), "failed")
    rows = site.rows("hostile")

    def check(*, width=1360):
        draw_every_plot(page)
        assert (
            page.locator(
                ".jb img:not([alt]), .jb svg[onload], .jb-plot a[*|href], .jb a[href='https://x.invalid']"
            ).count()
            == 0
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert "\u202e" not in page.inner_text("body")

    members = ",".join(row["id"] for row in rows[:3])
    page.goto(site.url)
    settled(page)
    for query in (
        "",
        "view=overview",
        "view=compare",
        f"view=panel&members={members}",
        *(f"judge={site.rows('hostile', q=word)[0]['id']}" for word in ("alert(1)", "alert(2)")),
    ):
        show(page, f"?{query}")
        check()
    page.goto(f"{site.url}/?q={HOSTILE[7]}")
    expect(page.get_by_label("Search judges")).to_have_value(HOSTILE[7])
    page.get_by_label("Search judges").fill("")
    expect(names(page)).to_have_count(12)
    assert set(names(page).all_inner_texts()) > set(HOSTILE) - {HOSTILE[6]}
    tab(page, "Queue")
    expect(page.locator(".jb-queue")).to_contain_text(f"HTTP 400: {HOSTILE[1]}")
    page.get_by_label("Submission id").fill(run["id"])
    page.get_by_label("Receipt token").fill(run["token"])
    press(page, "Show status", HOSTILE[1])
    (bad := tmp_path / "bad.csv").write_text(f"instruction_id,system,score\nq000,a,{HOSTILE[1]}")
    upload(page, bad, "x")
    press(page, "Submit file", HOSTILE[1])
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(site.url)
    settled(page)
    check(width=375)

    simulate.score_file(file, track, judges[0], judges[6])
    judgeboard("evaluate", file, "--benchmark", track.folder, "--report", tmp_path / "report.html")
    page.set_viewport_size({"width": 1360, "height": 850})
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".jb-judge")).to_have_count(2)
    check()


def test_a_visitor_enters_basse_by_file_and_summeval_by_endpoint(page, open_site, mirror, endpoint, tmp_path):
    server = endpoint(lambda seen: f"Score: {zlib.crc32(seen.prompt.encode()) % 101}", keep=False)
    page.goto(open_site(benchmark=None, JUDGEBOARD_ALLOW_HOSTS=server.host).url)
    page.locator("#jb-card-basse-eu h3 a").click()
    ranks = page.locator("#jb-table .jb-group-0 td.jb-col-rank")
    expect(ranks).to_have_count(6)
    page.locator(".jb-benchmark summary").click()
    texts = pd.read_parquet(downloaded(page, "Texts (Parquet)"))
    assert len(texts) == 900
    scores = texts[["instruction_id", "system"]].assign(score=texts["response"].str.count(","))
    scores.to_csv(file := tmp_path / "commas.csv", index=False)
    title = page.locator("#jb-benchmark-basse-eu").inner_text()
    upload(page, file, "Commas")
    page.get_by_role("combobox", name="Benchmark").click()
    page.get_by_role("option", name=title).click()
    press(page, "Submit file", "Received and queued")

    tab(page, "Model endpoint")
    page.get_by_label("Base URL").fill(server.url)
    page.get_by_label("Model", exact=True).fill("scripted")
    page.get_by_role("checkbox", name="Arena-Hard").uncheck()
    page.get_by_role("checkbox", name="SummEval").check()
    press(page, "Submit endpoint", "Received and queued")

    tab(page, "Leaderboard")
    expect(ranks).to_have_text([re.compile(r"\d")] * 7)
    page.locator(".jb-group-0").get_by_role("link", name="Commas").click()
    page.get_by_text("Read the two responses").first.click()
    assert page.locator(".jb-case blockquote").first.text_content() in set(texts["response"])
    page.locator("#jb-benchmark-summeval").click()
    expect(page.locator(".jb-group-0 tr", has_text="scripted")).to_contain_text("Run here")
    expect(ranks).to_have_text([re.compile(r"\d")] * 7)
    page.get_by_label("Rank by").select_option(label="Pair accuracy")
    expect(names(page).first).to_have_text("gpt-4o", ignore_case=True)
    draw_every_plot(page)

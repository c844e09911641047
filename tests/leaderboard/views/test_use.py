"""Every row leads to its judge's file, and to commands that work as they are pasted."""

import html
import re
import subprocess

import pandas as pd
import pytest

from evaluator.core.settings import EvaluatorSettings
from evaluator.judges.judge_file import JudgeFile
from evaluator.sources.catalog import open_public_benchmarks
from leaderboard.views.use import BASE_URL, Use
from submissions.worker.measuring import placeholder_entries
from tests.support import simulate
from tests.support.endpoint import stated_quality
from tests.support.processes import judgeboard

HOSTILE = '-it\'s "$(touch made)" <b>; `touch made`'
VERDICTS = {"likert": "Verdict: Good", "vanilla": "A", "anchor": "Verdict: [[A>B]]"}


def snippets(api, judge_id):
    page = api.http.get("/ui/board", params={"judge": judge_id}).text
    section = page[page.index('id="jb-use"') :]
    found = re.findall(r'data-snippet="([\w-]+)">(.*?)</pre>', section, re.S)
    return {name: html.unescape(text) for name, text in found} | {"text": " ".join(html.unescape(section).split())}


def paste(script, folder, server):
    """A real shell splits the words, and the commands then run in this process."""
    recorder = 'judgeboard() { printf "%s\\0" "$@"; echo; }\n'
    script = script.replace(BASE_URL, server.url)
    lines = subprocess.check_output(["sh", "-c", recorder + script], cwd=folder, text=True).splitlines()
    return [judgeboard(*line.split("\0")[:-1], cwd=folder) for line in lines][-1].stdout


@pytest.fixture
def visitor(tmp_path):
    """A folder with the tables that the page asks for."""
    (folder := tmp_path / "visitor").mkdir()
    rows = [(f"Question {n}?", f"Answer {n} of quality {10 + 8 * n}", "pass" if n > 4 else "fail") for n in range(10)]
    table = pd.DataFrame(rows, columns=["instruction", "response", "label"])
    table.to_csv(folder / "responses.csv", index=False)
    pairs = {
        "prompt": table["instruction"],
        "response_a": table["response"],
        "response_b": "No.",
        "winner": [*"AB"] * 5,
    }
    pd.DataFrame(pairs).to_csv(folder / "preferences.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def papers():
    benchmarks = open_public_benchmarks(EvaluatorSettings())
    return [Use(each, row) for each in benchmarks for row in placeholder_entries(each) if row.is_from_paper]


def test_a_papers_row_links_to_its_authors_and_marks_our_file(papers):
    assert [use.judge.name for use in papers if not use.file] == ["BEM"]
    for use in papers:
        assert use.authors.paper.link
        assert all(re.match(r"https://github.com/[\w.-]+/[\w-]+/blob/[0-9a-f]{40}/", url) for url in use.authors.links)
        if use.file:
            assert re.match("# This is not the (prompt|setup) that was measured", use.text)
            assert "# The model is named as its authors name it. Replace" in use.text
            assert "http" not in use.text
            assert JudgeFile.parse(use.text) == use.file
            assert use.file.realization in use.benchmark.realizations
    found = {(use.benchmark.name, use.judge.realization): use.authors for use in papers}
    assert found["summeval", "authors' likert"].paper.key == "alttest"
    assert found["arena-hard", "authors' likert"].paper.key == "justrank"
    assert [found["wmt22-en-de", name].paper.key for name in ("gemba-da", "mqm-ape")] == ["gemba", "mqmape"]


@pytest.mark.parametrize("realization", VERDICTS)
def test_the_commands_of_a_papers_row_work(papers, realization, visitor, endpoint):
    use = next(each for each in papers if each.realization == realization)
    (visitor / use.file_name).write_text(use.text)
    if realization == "anchor":
        table = pd.read_csv(visitor / "responses.csv")
        systems = [table.assign(system="baseline", response="No.", label="fail"), table.assign(system="new")]
        pd.concat(systems).to_csv(visitor / "responses.csv", index=False)
    server = endpoint(lambda _: VERDICTS[realization])
    assert f"{use.model} · {realization}" in paste(f"{use.run_command}\n{use.check_command}", visitor, server)


def test_every_row_and_the_recommendation_lead_to_it(open_board):
    api = open_board()
    api.board.load()
    for query in ("benchmark=summeval", "benchmark=judgebench", "view=overall"):
        page = api.http.get(f"/ui/board?{query}").text
        rows = page.split("<tr data-row>")[1:]
        links = [re.search(r'href="([^"]*)#jb-use"[^>]*>Use this judge', row)[1] for row in rows]
        for link in (links[0], links[-1]):
            assert 'id="jb-use"' in api.http.get(f"/ui/board{html.unescape(link)}").text
    best = api.http.get("/v1/leaderboard/summeval.json").json()["recommended"]
    assert (
        f'judge={best}#jb-use" data-nav>Use this judge' in api.http.get("/ui/board?view=overview&task=Summaries").text
    )
    shown = snippets(api, best)
    assert shown["judge-file"] == api.http.get(f"/v1/judges/{best}/judge.yaml").text
    assert "This is not the prompt that was measured" in shown["text"].partition("<pre")[0]
    assert "https://arxiv.org/abs/2501.10970" in shown["text"]


@pytest.mark.usefixtures("only_named_benchmarks")
class TestSubmittedRows:
    def test_a_run_gives_its_file_also_by_a_former_id(self, open_board, endpoint, visitor):
        server, template = endpoint(stated_quality), "Rate <this>: {instruction}\n{response}\n"
        api = open_board(allow_hosts=[server.host])
        receipt = api.submit_endpoint(server, "first", model="acme/large", template=template, temperature=0.5)
        api.board.tick()
        (former,) = api.rows(origin="run")
        assert api.act(receipt, "edit", name="second").is_success
        api.board.tick()
        (row,) = api.rows(origin="run")
        reply = api.http.get(f"/v1/judges/{former['id']}/judge.yaml")
        file, shown = JudgeFile.parse(reply.text), snippets(api, row["id"])
        assert row["id"] != former["id"]
        assert (file.model, file.template, file.temperature) == ("acme/large", template, 0.5)
        assert shown["judge-file"] == reply.text
        assert server.host not in reply.text
        (visitor / re.search('filename="(.*)"', reply.headers["content-disposition"])[1]).write_bytes(reply.content)
        before = server.count
        assert re.search(
            r"acme/large · numeric +1\.000", paste(f"{shown['use-run']}\n{shown['use-check']}", visitor, server)
        )
        assert server.count == before + 10

    def test_an_upload_without_a_prompt_has_no_file_and_its_name_stays_text(
        self, open_board, small, tmp_path, endpoint, visitor
    ):
        api, server = open_board(), endpoint(stated_quality)
        scores = simulate.on_its_scale(simulate.judge(small, 1, realization="numeric"))
        api.submit(
            simulate.score_file(tmp_path / "scores.csv", small, scores),
            "plain",
            model_id=HOSTILE,
            realization="numeric",
        )
        api.board.tick()
        (row,) = api.rows(origin="uploaded")
        reply, shown = api.http.get(f"/v1/judges/{row['id']}/judge.yaml"), snippets(api, row["id"])
        assert reply.status_code == 404
        assert "does not have the prompt" in reply.json()["error"]
        assert "This is not the judge that was measured" in shown["text"]
        paste(shown["use-run"], visitor, server)
        assert {call.body["model"] for call in server.calls} == {HOSTILE}
        assert not (visitor / "made").exists()

    def test_a_reward_model_is_asked_through_its_kind_of_server(self, open_board, endpoint, visitor):
        server = endpoint(lambda seen: [{"label": "0", "score": len(str(seen.body)) % 7}])
        api = open_board(allow_hosts=[server.host])
        api.submit_endpoint(server, realization="reward", reward_server="tei")
        api.board.tick()
        (row,) = api.rows(origin="run")
        shown = snippets(api, row["id"])
        (visitor / f"{row['id']}.judge.yaml").write_text(shown["judge-file"])
        assert "remote · reward" in paste(f"{shown['use-run']}\n{shown['use-check']}", visitor, server)
        assert len({call.path for call in server.calls}) == 1

    @pytest.mark.parametrize("declared", [(), ("--realization", "reward")])
    def test_a_function_and_a_baseline_have_no_file(self, open_board, small, endpoint, visitor, declared):
        (visitor / "judge.py").write_text("def score(response):\n    return len(response) % 7\n")
        judgeboard(
            "run",
            "--function",
            "judge.py:score",
            "--benchmark",
            small.folder,
            "--out",
            "theirs.csv",
            *declared,
            cwd=visitor,
        )
        api = open_board()
        api.submit(visitor / "theirs.csv", "function")
        api.board.tick()
        function, baseline = (api.rows(origin=origin)[0]["id"] for origin in ("uploaded", "baseline"))
        assert {api.http.get(f"/v1/judges/{each}/judge.yaml").status_code for each in (function, baseline)} == {404}
        assert list(snippets(api, baseline)) == ["text"]
        shown = snippets(api, function)
        assert "AUC" in paste(f"{shown['use-run']}\n{shown['use-check']}", visitor, endpoint(stated_quality))

    def test_a_private_benchmarks_criterion_is_left_out(self, open_board, endpoint, visitor, tmp_path):
        table = pd.read_csv(visitor / "preferences.csv").assign(criterion="Whether it mentions zq7marker")
        table.to_csv(tmp_path / "table.csv", index=False)
        judgeboard("benchmark", "create", tmp_path / "secret", "--responses", tmp_path / "table.csv")
        server = endpoint(lambda seen: f"Score: {len(seen.prompt) % 100}")
        api = open_board(seeded=False, benchmarks=[str(tmp_path / "secret")], allow_hosts=[server.host])
        api.submit_endpoint(server, benchmarks=["secret"])
        api.board.tick()
        (row,) = api.rows("secret", origin="run")
        assert "zq7marker" in server.calls[-1].prompt
        urls = (f"/v1/judges/{row['id']}{rest}" for rest in ("", "/judge.yaml", "/scores.parquet"))
        assert not any(b"zq7marker" in api.http.get(url).content for url in (*urls, f"/ui/board?judge={row['id']}"))
        assert "zq7marker" not in "".join(pd.read_parquet(api.board.home.path / "dataset/results/secret")["result"])
        shown = snippets(api, row["id"])
        (visitor / f"{row['id']}.judge.yaml").write_text(shown["judge-file"])
        assert "AUC" in paste(f"{shown['use-run']}\n{shown['use-check']}", visitor, server)
        assert "correct and helpful" in server.calls[-1].prompt

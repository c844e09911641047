"""A board shows nothing of a private benchmark: no text, no extra column, and no label of a single response."""

import gzip
import io
import itertools
import json
import re
import shutil
from contextlib import contextmanager
from typing import get_args
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from starlette.routing import Mount

from evaluator import evaluate
from evaluator.benchmarks.benchmark import Benchmark
from evaluator.core.settings import EvaluatorSettings
from evaluator.judges.clients.addresses import AddressGuard
from evaluator.pairs.data import Pair
from evaluator.ranking.benchmark import RankingBenchmark
from evaluator.sources.catalog import open_benchmark
from leaderboard.routes.api import create_routes
from leaderboard.views.view import View
from submissions.hub.deploy import REQUIRED
from tests.submissions.helpers import differences, review_by_route
from tests.support.manifests import relabelled
from tests.support.processes import judgeboard, run_command

pytestmark = pytest.mark.usefixtures("only_named_benchmarks")

MARKER = "zq7marker"
LABELS = (731.0, 947.0)  # no system's mean is either
# A label as pages and diagnostics write it, and the pairs that a judge got right.
LEAK = re.compile(rf'{MARKER}|(people[^<]{{0,12}}|"human":\s*\[?)(731|947)\b|"cases":\s*"[\w-]', re.IGNORECASE)
TEMPLATE = "{instruction} {response} {tier}"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Benchmarks of several systems, one system, pairs and preferences, all without ids, each with a score file."""
    folder, random = tmp_path_factory.mktemp("private"), np.random.RandomState(0)
    table = pd.DataFrame(
        {
            "question": f"{MARKER} question {item}?",
            "system": f"system-{system}",
            "response": f"{MARKER} response {system}" + " word" * random.randint(20),
            "reference": f"{MARKER} reference {item}",
            "tier": f"{MARKER} tier",
            "score": LABELS[item <= 2 * system],
        }
        for item in range(9)
        for system in range(4)
    )
    for name, rows in {"ranked": table, "single": table.query("system == 'system-2'")}.items():
        rows.to_csv(folder / "table.csv", index=False)
        judgeboard("benchmark", "create", folder / name, "--gold", folder / "table.csv")
        scores = rows[["question", "system"]].assign(score=random.randint(100, size=len(rows)))
        unknown = scores.head(1).assign(question=f"{MARKER} dropped since")
        pd.concat([scores, unknown]).to_csv(folder / f"{name}.csv", index=False)
    questions = table.query("system < 'system-2'").assign(correct=[True, False] * 9)
    questions.assign(id=questions["question"])[["id", "question", "response", "correct"]].to_csv(
        folder / "table.csv", index=False
    )
    judgeboard("pairs", "build", folder / "paired", "--questions", folder / "table.csv")
    pairs = {"pair_id": questions["question"].unique(), "score_a": random.rand(9), "score_b": random.rand(9)}
    pd.DataFrame(pairs).to_csv(folder / "paired.csv", index=False)
    chosen = (
        table.query("system == 'system-0'").rename(columns={"response": "chosen"}).drop(columns=["system", "score"])
    )
    chosen.assign(rejected=f"{MARKER} rejected").to_csv(folder / "table.csv", index=False)
    judgeboard("benchmark", "create", folder / "preferred", "--gold", folder / "table.csv")
    judgeboard("benchmark", "create", folder / "open", "--gold", folder / "table.csv", "--share-texts")
    verdicts = open_benchmark(folder / "preferred", EvaluatorSettings()).files.template()
    verdicts = verdicts.assign(decision=random.choice(["A", "B"], len(verdicts)), reason=f"{MARKER} reason")
    verdicts.to_csv(folder / "preferred.csv", index=False)
    return folder


NAMES = ("ranked", "single", "paired", "preferred")


@pytest.fixture
def board(open_board, files):
    return lambda **settings: open_board(seeded=False, **{"benchmarks": [str(files / n) for n in NAMES]} | settings)


@pytest.fixture
def visitors(endpoint, monkeypatch):
    """An endpoint that the operator has not listed, and that the board takes for a public one."""
    monkeypatch.setattr(AddressGuard, "addresses", lambda *_: ["127.0.0.1"])
    monkeypatch.setattr("evaluator.judges.clients.transport.is_public", lambda address: address == "127.0.0.1")
    return endpoint(lambda seen: f"Score: {len(seen.prompt) % 100}")


@contextmanager
def earlier_release():
    """It showed texts as ids, and published labels."""
    with (
        mock.patch.object(RankingBenchmark, "_text_ids", lambda _: []),
        mock.patch.object(Pair, "is_named_by_text", False),
        mock.patch.object(Benchmark, "withholds_labels", False),
    ):
        yield


def decoded(content):
    if content.startswith(b"\x1f\x8b"):
        return decoded(gzip.decompress(content))
    if not content.startswith(b"PAR1"):
        return content.decode(errors="replace")
    table = pq.read_table(io.BytesIO(content))
    return f"{table.schema.metadata} {json.dumps(table.to_pylist(), default=str)}".replace('\\"', '"')


def leaks(contents):
    return {where for where, content in contents.items() if LEAK.search(decoded(content))}


def paths_of(app, prefix=""):
    """Every route that can be read, hidden ones and those of mounted apps included."""
    for route in app.routes:
        if isinstance(route, Mount):
            yield from paths_of(route.app, prefix + route.path)
        elif included := getattr(route, "original_router", None):
            yield from paths_of(included, prefix)
        elif "GET" in route.methods:
            yield prefix + route.path


def crawled(api, receipts):
    judges = list(api.board.dataset.snapshot.entries.values())
    values = {
        "benchmark": NAMES,
        "judge_id": [entry.id for entry in judges if entry.origin != "baseline" or "Length" in entry.judge.name],
        "submission_id": [receipt["id"] for receipt in receipts],
        "action": ["edit", "replace"],
        "name": ["main.js"],
        "path": ["README.md"],
    }
    urls = []
    for path in paths_of(create_routes(api.board)):
        names = re.findall(r"{(\w+)", path)  # a new kind of parameter fails here, until it is given values
        urls += [
            path.replace(":path", "").format(**dict(zip(names, each, strict=True)))
            for each in itertools.product(*map(values.__getitem__, names))
        ]
    views = get_args(View.model_fields["view"].annotation)
    urls += [f"/ui/board?benchmark={name}&view={view}" for name in NAMES for view in views]
    urls += [f"/ui/board?judge={judge}" for judge in values["judge_id"]]
    assert "/v1/benchmarks/ranked/template.csv" in urls
    assert "/ui/submit" in urls
    # The last owner's file has no unknown ids, which their own page would quote back to them.
    owner, chosen = {"X-Receipt-Token": receipts[-1]["token"]}, "benchmarks=ranked,paired"  # for the overall views
    replies = {url: api.http.get(f"{url}{'&' if '?' in url else '?'}{chosen}", headers=owner) for url in urls}
    assert all(
        reply.is_success for url, reply in replies.items() if re.search(r"^/ui/board|/scores\.|/template\.", url)
    )
    assert all(reply.status_code < 500 for reply in replies.values())
    return {url: reply.content for url, reply in replies.items()}


def dataset(api):
    root = api.board.home.path / "dataset"
    return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def publish(api, files):
    receipts = [api.submit(files / f"{name}.csv", f"judge of {name}", benchmark=name) for name in NAMES]
    api.board.tick()
    assert [api.status(receipt)["status"] for receipt in receipts] == ["published"] * len(NAMES)
    return receipts


def test_no_marker_leaves_the_board(board, files, visitors, hub, tmp_path):
    api = board()
    seen = {}
    (wrong := tmp_path / "wrong.csv").write_text("instruction_id,system,score\nnone,system-0,1\n")
    for name in NAMES:
        seen[f"refusal on {name}"] = api.post_file(wrong, "wrong", benchmark=name).content
        trial = review_by_route(api, benchmarks=[name], base_url=visitors.url, model="m")
        config = {"base_url": visitors.url, "model": "m", "realization": "numeric"}
        run = api.http.post("/v1/endpoints", json={"name": "m", "benchmarks": [name], "endpoint": config})
        assert "JUDGEBOARD_ALLOW_HOSTS" in trial.text
        assert "JUDGEBOARD_ALLOW_HOSTS" in run.text
    receipts = publish(api, files)
    seen |= crawled(api, receipts) | dataset(api)
    assert b"Its texts are private" in seen["/ui/submit"]

    source = tmp_path / "source"
    shutil.copytree(files, source / "docs/examples")  # where the manual has people work
    for name in REQUIRED:
        (source / name).touch()
    deploy = ("deploy", "team/board", "--source", source, "--wait", 0)
    for name in NAMES:
        judgeboard(*deploy, "--benchmark", files / name, status=2)
    judgeboard(*deploy, status=1)  # it is still building
    assert "app.py" in hub.repos["spaces/team/board"].files
    seen |= {f"{name}/{path}": content for name, repo in hub.repos.items() for path, content in repo.files.items()}

    assert not visitors.calls
    assert not leaks(seen)


def test_what_an_earlier_release_published_is_withheld_and_written_again(board, files):
    with earlier_release():
        api = board()
        receipts = publish(api, files)
        taus = [row["tau"] for row in api.rows("ranked")]
        found = leaks(dataset(api))
    for name in NAMES[:3]:  # which also shows that the search can find something
        assert {path.split("/")[0] for path in found if f"/{name}/" in path} == {"results", "scores"}

    api = board()
    api.board.load()
    assert not leaks(crawled(api, receipts))
    api.board.tick()
    assert not leaks(dataset(api))
    assert [row["tau"] for row in api.rows("ranked")] == taus
    assert not differences(api.board)
    revision = api.board.dataset.snapshot.head.revision
    (api := board()).board.tick()
    assert api.board.dataset.snapshot.head.revision == revision


def test_labels_follow_share_texts_both_ways(board, files, tmp_path):
    benchmark = open_benchmark(files / "ranked", EvaluatorSettings())
    shared = relabelled(benchmark, tmp_path / "shared", name="ranked", share_texts=True)
    api = board(benchmarks=[str(benchmark.folder)])
    api.submit(files / "ranked.csv", "mine")
    for folder, shown in ((benchmark.folder, False), (shared.folder, True), (benchmark.folder, False)):
        (api := board(benchmarks=[str(folder)])).board.tick()
        (row,) = (row for row in api.rows("ranked") if row["name"] == "mine")
        page = api.http.get(f"/ui/board?judge={row['id']}").text
        assert bool(re.search(r"people (731|947)", page)) == shown
        assert ("keeps people&#39;s labels" in page or "keeps people's labels" in page) != shown
        assert bool(leaks(dataset(api))) == shown


def test_shared_preferences_serve_their_texts_but_no_reason(board, files):
    api = board(benchmarks=[str(files / "open")])
    api.submit(files / "preferred.csv", "mine", benchmark="open")
    api.board.tick()
    assert api.names("open") == ["mine"]
    assert f"{MARKER} reference" in api.http.get("/v1/benchmarks/open/texts.jsonl").text
    assert not any(MARKER in decoded(content) for content in dataset(api).values())


def test_a_benchmark_of_one_system_counts_overall(board, files):
    api = board()
    api.submit(files / "single.csv", "mine", benchmark="single")
    api.board.tick()
    report = api.http.get("/v1/leaderboard/single.json").json()
    (row,) = (row for row in report["judges"] if row["name"] == "mine")
    figure = row["agreement"][report["metric"].removeprefix("agreement.")]["value"]
    (judge,) = api.http.get("/v1/overall.json?benchmarks=single").json()["judges"]
    assert judge["score"]["value"] == pytest.approx(2 * figure - 1 if report["metric"].endswith("auc") else figure)


def test_a_local_report_keeps_the_labels(files, tmp_path):
    judgeboard("evaluate", files / "ranked.csv", "--benchmark", files / "ranked", "--report", tmp_path / "report.html")
    assert re.search(r"people (731|947)", (tmp_path / "report.html").read_text())


def test_shared_texts_go_to_any_endpoint_but_other_columns_do_not(board, files, visitors, tmp_path):
    shared = relabelled(open_benchmark(files / "ranked", EvaluatorSettings()), tmp_path / "shared", share_texts=True)
    api = board(benchmarks=[str(shared.folder)])
    refusal = review_by_route(api, benchmarks=["shared"], base_url=visitors.url, model="m", template=TEMPLATE)
    assert "{tier}" in refusal.text
    assert not visitors.calls
    assert review_by_route(api, benchmarks=["shared"], base_url=visitors.url, model="m").is_success
    assert f"{MARKER} reference" in visitors.calls[0].prompt


def test_a_stored_run_stops_once_its_host_is_not_listed(board, visitors):
    receipt = board(allow_hosts=[visitors.host]).submit_endpoint(visitors, benchmarks=["ranked"], template=TEMPLATE)
    (api := board()).board.tick()
    assert "JUDGEBOARD_ALLOW_HOSTS" in api.status(receipt)["reason"]
    assert "JUDGEBOARD_ALLOW_HOSTS" in api.act(receipt, "retry").json()["error"]
    assert not visitors.calls
    (api := board(allow_hosts=[visitors.host])).act(receipt, "retry")
    api.board.tick()
    assert api.status(receipt)["status"] == "published"
    assert f"{MARKER} tier" in visitors.calls[0].prompt


@pytest.mark.parametrize("name", ["ranked", "paired"])
def test_a_run_with_texts_as_ids_resumes_for_free_and_both_files_match(files, visitors, tmp_path, name):
    def run():
        judgeboard(*run_command(visitors, "numeric", out := tmp_path / "out.csv", "--benchmark", files / name))
        return out.read_text(), visitors.count

    with earlier_release():
        before, paid = run()
    after, paid_by_now = run()
    assert (MARKER in before, MARKER in after, paid_by_now) == (True, False, paid)
    (tmp_path / "before.csv").write_text(before)
    old, new = (evaluate(tmp_path / file, files / name).to_dict()["judges"] for file in ("before.csv", "out.csv"))
    assert old == new


def test_scores_of_loose_responses_are_published_under_opaque_ids(board, files, visitors, tmp_path):
    export = open_benchmark(files / "ranked", EvaluatorSettings()).export()
    export.drop(columns="instruction_id").to_csv(table := tmp_path / "table.csv", index=False)
    judgeboard(*run_command(visitors, "numeric", tmp_path / "out.csv", "--responses", table))
    (api := board()).submit(tmp_path / "out.csv", "loose", benchmark="ranked")
    api.board.tick()
    assert api.names("ranked") == ["loose"]
    assert not leaks(dataset(api))


@pytest.mark.parametrize("recorded", [True, False])
def test_a_benchmark_without_texts_hides_the_questions_that_name_its_items(files, tmp_path, recorded):
    pd.DataFrame({"system": [f"system-{at}" for at in range(4)], "score": range(4)}).to_csv(
        gold := tmp_path / "gold.csv", index=False
    )
    judgeboard("benchmark", "create", tmp_path / "bare", "--gold", gold, "--scores", files / "ranked.csv")
    benchmark = open_benchmark(tmp_path / "bare", EvaluatorSettings())
    if not recorded:
        benchmark = relabelled(benchmark, tmp_path / "earlier", ids_are_texts=None)
    assert MARKER not in benchmark.files.template().to_csv()
    assert evaluate(files / "ranked.csv", benchmark.folder).to_dict()["judges"]

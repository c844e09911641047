"""The board, `run --judge` with the row's file, and `evaluator.Judge` send the same requests."""

import json
from collections import defaultdict

import pandas as pd
import pytest

import evaluator
from evaluator.core.realizations import REALIZATIONS
from tests.support.endpoint import completion, error
from tests.support.processes import judgeboard

pytestmark = pytest.mark.usefixtures("only_named_benchmarks")

REPLIES = {"numeric": "Score: 50", "likert": "Rating: Good", "pass_fail": "Verdict: Pass", "vanilla": "Output (a)"}
ON_PAIRS = ("vanilla", "solve_first")
RESPONSES = [
    {
        "instruction_id": f"q{item}",
        "system": system,
        "instruction": f"Question {item}, with {{braces}}?",
        "response": f"Answer {item} of {system}" + " ~~~~~~~~~" * (item == 1),
        "context": ("", "Shared passage", f"Passage of {system}")[item % 3],
        "reference": "" if item % 2 else f"Référence {item}",
        "score": at + item % 2,
    }
    for item in range(6)
    for at, system in enumerate(("base", "new"))
]
PAIRS = [
    {name: first[name] for name in ("instruction", "context", "reference")}
    | {"response_a": first["response"], "response_b": second["response"], "winner": "AB"[item % 2]}
    for item, (first, second) in enumerate(zip(RESPONSES[::2], RESPONSES[1::2], strict=True))
]


@pytest.fixture(scope="module")
def benchmarks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("same")
    evaluator.create_benchmark(
        folder / "rated", pd.DataFrame(RESPONSES), anchor="base", criterion="tact", share_texts=True
    )
    evaluator.create_benchmark(folder / "paired", pd.DataFrame(PAIRS), share_texts=True)
    return folder


def own_template(realization):
    if not REALIZATIONS[realization].compares:
        return "{criterion}: {instruction}\r\n{fence}\n{response} \n{context}|{reference} \\{x\\}"
    return "{instruction}\n1. {response_a} ({context_a})\n2. {response_b} ({context_b})\n{reference}\n"


def ask_the_library(judge, realization):
    if realization in ON_PAIRS:
        for row in PAIRS:
            texts = (row[name] for name in ("instruction", "response_a", "response_b"))
            judge.compare(*texts, context=row["context"], reference=row["reference"])
    elif realization == "anchor":
        for base, new in zip(RESPONSES[::2], RESPONSES[1::2], strict=True):
            columns = {"context_a": new["context"], "context_b": base["context"], "reference": new["reference"]}
            judge.compare(new["instruction"], new["response"], base["response"], **columns)
    else:
        for row in RESPONSES:
            judge.score(row["instruction"], row["response"], context=row["context"], reference=row["reference"])


def judges(realization):
    """Our prompt, also at a server that refuses our settings, and a prompt and settings of one's own."""
    template = own_template(realization)
    if realization == "reward":
        return {"own": {"template": template, "reward_server": "vllm-pooling"}}
    return {
        "ours": {},
        "picky": {},
        "own": {"template": template, "temperature": 0.7, "max_tokens": 77, "reasoning_effort": "low"},
    }


@pytest.mark.heavy
@pytest.mark.parametrize("benchmark", ["rated", "paired"])
def test_they_send_the_same_requests(benchmarks, open_board, endpoint, tmp_path, benchmark):
    folder, accepted = benchmarks / benchmark, defaultdict(list)

    def script(seen):
        body = seen.body
        kind, realization = body["model"].split("-")
        if kind == "picky" and "max_tokens" in body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if kind == "picky" and "temperature" in body:
            return error(400, "Unsupported value: 'temperature' does not support 0 with this model.")
        if kind == "picky" and body.get("top_logprobs", 0) > 5:
            return error(400, "top_logprobs must be at most 5.")
        accepted[body["model"]].append(json.dumps(body, sort_keys=True))
        if realization == "reward":
            return {"data": [{"data": [0.5]}]}
        return completion(REPLIES.get(realization, "Verdict: A>B"), top={"Yes": 0.7, "No": 0.3})

    server = endpoint(script)
    api = open_board(benchmarks=[str(folder)], seeded=False, allow_hosts=[server.host])
    receipts = {
        (kind, way): api.submit_endpoint(server, f"{kind}-{way}", benchmarks=[benchmark], realization=way, **settings)
        for way in REALIZATIONS
        if (way in ON_PAIRS) == (benchmark == "paired")
        for kind, settings in judges(way).items()
    }
    assert api.act(next(iter(receipts.values())), "edit", model_id="acme/linked").status_code == 200
    for (kind, realization), receipt in receipts.items():
        if api.status(receipt)["status"] == "queued":  # a pass takes on only a few runs
            api.board.tick()
        model, (row,) = f"{kind}-{realization}", api.status(receipt)["rows"]
        on_the_board, calls = sorted(accepted.pop(model)), server.count
        assert len(on_the_board) == 12, model
        (file := tmp_path / f"{model}.yaml").write_bytes(api.http.get(f"/v1/judges/{row['id']}/judge.yaml").content)

        out = tmp_path / f"{model}.csv"
        judgeboard("run", "--judge", file, "--benchmark", folder, "--base-url", server.url, "--out", out)
        assert sorted(accepted.pop(model)) == on_the_board, model
        assert out.with_suffix(".judge.yaml").read_bytes() == file.read_bytes(), model

        ask_the_library(evaluator.Judge.load(file, base_url=server.url), realization)
        assert sorted(accepted.pop(model)) == on_the_board, model
        assert server.count == calls + 24, f"{model} sent a setting that the server had refused"

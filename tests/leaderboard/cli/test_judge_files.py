"""`run` writes a judge file, and `run --judge` reads one."""

import json
from pathlib import Path

import pandas as pd
import pytest

import evaluator
from evaluator.judges.judge_file import JudgeFile
from tests.support import simulate
from tests.support.endpoint import completion, error, stated_quality
from tests.support.processes import judgeboard, run_command

TEMPLATE = "Rate {response} for {instruction} on {criterion}.\n"
TABLE = pd.DataFrame({"id": ["a", "b"], "instruction": "Hi", "response": ["quality 7", "quality 9"], "system": "s"})


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("table.csv", index=False)


def rated_benchmark(name, criterion):
    rows = [(f"q{n}", f"s{at}", "Why?", f"quality {10 * at + n}", at + n % 2) for n in range(4) for at in range(3)]
    table = pd.DataFrame(rows, columns=["instruction_id", "system", "instruction", "response", "score"])
    evaluator.create_benchmark(name, table, criterion=criterion)
    return name


def run(server, out, *flags, status=0):
    source = () if "--benchmark" in flags else ("--responses", "table.csv")
    return judgeboard("run", "--base-url", server.url, "--out", out, *source, *flags, status=status)


def picky(seen):
    if "max_tokens" in seen.body:
        return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    if "temperature" in seen.body:
        return error(400, "Unsupported value: 'temperature' does not support 0 with this model.")
    return stated_quality(seen) if seen.body["max_completion_tokens"] > 512 else completion("Hm", finish="length")


def test_the_file_has_what_the_server_accepted_and_resumes_its_run(endpoint):
    server = endpoint(picky)
    run(server, "scores.csv", "--model", "m", "--realization", "numeric", "--criterion", "tone")
    text, scores, calls = Path("scores.judge.yaml").read_text(), Path("scores.csv").read_bytes(), server.count
    assert text.endswith("temperature: null\nmax_completion_tokens: 4096\n")
    assert server.host not in text
    done = run(server, "scores.csv", "--judge", "scores.judge.yaml")
    assert (server.count, Path("scores.csv").read_bytes(), "Left" in done.stderr) == (calls, scores, False)
    run(server, "again.csv", "--judge", "scores.judge.yaml")
    assert (server.count, Path("again.judge.yaml").read_text()) == (calls + 2, text)


def test_a_file_that_drops_the_temperature_does_not_join_a_run_that_sent_it(endpoint):
    run(server := endpoint(stated_quality), "scores.csv", "--model", "m", "--realization", "numeric")
    Path("j.yaml").write_text(Path("scores.judge.yaml").read_text().replace("temperature: 0.0", "temperature: null"))
    assert "another temperature" in run(server, "scores.csv", "--judge", "j.yaml", status=2).stderr


def test_a_file_saved_on_windows_is_the_same_judge(endpoint):
    run(server := endpoint(stated_quality), "scores.csv", "--model", "m", "--realization", "numeric")
    for encoding in ("utf-8-sig", "utf-16"):
        Path("j.yaml").write_text(Path("scores.judge.yaml").read_text(), encoding=encoding, newline="\r\n")
        assert JudgeFile.load("j.yaml") == JudgeFile.load("scores.judge.yaml")
    run(server, "scores.csv", "--judge", "j.yaml")
    assert server.count == 2


def test_flags_override_the_file(endpoint):
    Path("j.yaml").write_text(
        JudgeFile(model="m", realization="numeric", criterion="tone", template=TEMPLATE).to_yaml()
    )
    flags = ("--model", "big", "--criterion", "truth", "--temperature", "1", "--max-tokens", "99")
    run(server := endpoint(stated_quality), "scores.csv", "--judge", "j.yaml", *flags)
    message = {"role": "user", "content": "Rate quality 7 for Hi on truth.\n"}
    assert {"model": "big", "temperature": 1, "max_tokens": 99, "messages": [message]} in [c.body for c in server.calls]
    assert JudgeFile.load("scores.judge.yaml") == JudgeFile(
        model="big", realization="numeric", criterion="truth", template=TEMPLATE, temperature=1, max_tokens=99
    )


def test_a_changed_or_given_file_is_never_overwritten(endpoint):
    run(server := endpoint(stated_quality), "scores.csv", "--model", "m", "--realization", "numeric")
    path = Path("scores.judge.yaml")
    written = path.read_text()
    TABLE.assign(response="quality 1").to_csv("table.csv", index=False)
    assert "Left scores.judge.yaml" in run(server, "scores.csv", "--judge", path, "--max-tokens", "99").stderr
    assert path.read_text() == written
    path.write_text(edited := written.replace("model: m", "model: next"))
    assert "Left scores.judge.yaml" in run(server, "scores.csv", "--model", "m", "--realization", "numeric").stderr
    assert path.read_text() == edited


def test_two_runs_in_a_folder_have_a_file_each(endpoint):
    server = endpoint(stated_quality)
    for _ in range(2):
        for out in ("scores.csv", "scores.jsonl"):
            result = evaluator.run(out, responses=TABLE, base_url=server.url, model=out, realization="numeric")
            assert JudgeFile.load(result.judge_files[0]).model == out
    assert sorted(path.name for path in Path().glob("*.yaml")) == ["scores.jsonl.judge.yaml", "scores.judge.yaml"]


def test_the_judge_keeps_its_criterion_on_every_benchmark(endpoint):
    Path("j.yaml").write_text(JudgeFile.default("m", "numeric", "tone").to_yaml())
    plain, rated = simulate.small_benchmark(Path("plain"), 4, 4).folder, rated_benchmark("rated", "truth")
    both = ("--benchmark", plain, "--benchmark", rated, "--judge", "j.yaml")
    done = run(server := endpoint(stated_quality), "out", *both)
    assert "is rated on 'truth', but the judge keeps its own criterion, 'tone'" in done.stderr
    assert all("nothing else:\ntone\n" in call.prompt for call in server.calls)
    assert Path("out/plain.judge.yaml").read_text() == Path("out/rated.judge.yaml").read_text()
    assert "its own criterion" in str(judgeboard("evaluate", "out/rated.csv", "--benchmark", rated))
    assert "another criterion" in run(server, "out", *both, "--criterion", "wit", status=2).stderr


def test_a_batch_takes_and_leaves_a_file():
    Path("j.yaml").write_text("model: m\nrealization: numeric\ntemperature: null\n")
    command = ("run", "--responses", "table.csv", "--judge", "j.yaml", "--out", "scores.csv")
    judgeboard(*command, "--batch-out", "calls.jsonl")
    calls = [json.loads(line) for line in Path("calls.jsonl").read_text().splitlines()]
    reply = {"status_code": 200, "body": completion("Score: 5")}
    Path("r.jsonl").write_text(
        "".join(json.dumps({"custom_id": c["custom_id"], "response": reply}) + "\n" for c in calls)
    )
    judgeboard(*command, "--batch-in", "r.jsonl")
    assert set(calls[0]["body"]) == {"model", "messages", "max_completion_tokens"}
    assert Path("scores.judge.yaml").read_text().endswith("temperature: null\nmax_completion_tokens: 512\n")


def test_a_reward_models_file_names_its_kind_of_server(endpoint):
    server = endpoint(lambda seen: [{"score": len(seen.body["inputs"][1])}])
    judgeboard(*run_command(server, "reward", "scores.csv", "--responses", "table.csv", "--reward-server", "tei"))
    assert Path("scores.judge.yaml").read_text() == "format: 1\nmodel: m\nrealization: reward\nreward_server: tei\n"
    run(server, "again.csv", "--judge", "scores.judge.yaml")
    assert [call.path for call in server.calls] == ["/predict"] * 4


def test_a_function_has_no_file():
    Path("my.py").write_text("def score(response):\n    return len(response)\n")
    assert evaluator.run("scores.csv", responses=TABLE, function="my.py:score").judge_files == []
    assert not list(Path().glob("*.yaml"))
    with pytest.raises(evaluator.InputError, match="no use for `judge`"):
        evaluator.run("scores.csv", responses=TABLE, function="my.py:score", judge="j.yaml")


@pytest.mark.parametrize(("further", "is_said"), [("", True), (" {context}", False)])
def test_it_says_when_the_prompt_does_not_show_the_context(endpoint, further, is_said):
    TABLE.assign(context="A passage").to_csv("table.csv", index=False)
    judge = JudgeFile(model="m", realization="numeric", template=f"{{instruction}} {{response}}{further}")
    Path("j.yaml").write_text(judge.to_yaml())
    done = run(endpoint(stated_quality), "scores.csv", "--judge", "j.yaml")
    assert ("does not show the context" in done.stderr) == is_said

"""`evaluator.Judge` against a server on loopback."""

import asyncio
import json
import pickle
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import evaluator
from evaluator import InputError, Judge, RunStoppedError
from evaluator.judges.running import retries
from tests.support.endpoint import KEY, completion, error, stated_quality
from tests.support.processes import environment

ASK, DONE = {"role": "user", "content": "Book two."}, {"role": "assistant", "content": "<think>Hm.</think>Done."}
CALL = {"id": "c1", "type": "function", "function": {"name": "book", "arguments": '{"seats": 2}'}}
TRACE = [
    ASK,
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "ok"},
    DONE,
]
TOOLS = [{"type": "function", "function": {"name": "book", "parameters": {"seats": "integer"}}}]
TEMPLATE = "{instruction} {response} {context} {passages} {tone}"


@pytest.fixture
def load(tmp_path, endpoint, monkeypatch):
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.001)
    monkeypatch.setattr(retries, "POLL_SECONDS", 0.002)

    def judge_and_server(script, realization="numeric", template=None, **settings):
        fields = {"model": "m", "realization": realization} | ({"template": template} if template else {})
        (tmp_path / "judge.yaml").write_text(json.dumps(fields))
        server = endpoint(script)
        return Judge.load(tmp_path / "judge.yaml", base_url=server.url, api_key=KEY, **settings), server

    return judge_and_server


def bodies(server):
    sent = sorted(json.dumps(seen.body, sort_keys=True) for seen in server.calls)
    server.calls.clear()
    return sent


def in_turn(*replies):
    left = iter(replies)
    return lambda seen: next(left)


@pytest.mark.parametrize(
    ("rows", "template"),
    [
        (
            [
                {"instruction": " Why? ", "response": "<think>Hm.</think> So. ~~~~~~~~~", "passages": ["One", "Two"]},
                {"instruction": "How?", "response": 42, "passages": [{"title": "T", "text": "x"}], "ground_truth": 4.0},
                {"instruction": "Who?", "response": "{context}", "passages": []},
                {"instruction": "When?", "response": "<think>Hm.</think> ", "passages": "Blank"},
            ],
            None,
        ),
        (
            [
                {"instruction": "Why?", "response": "So.", "passages": ["One", "Two"], "tone": "dry"},
                {"instruction": "How?", "response": "Thus.", "passages": None, "tone": ""},
            ],
            TEMPLATE,
        ),
        ([{"instruction": [ASK, DONE, ASK], "response": "No.", "system": "You are kind."}], None),
        ([{"instruction": [ASK], "response": TRACE[1:], "tools": TOOLS}], None),
        ([{"messages": TRACE, "tools": TOOLS, "system": "You are kind.", "context": ["a", "b"]}], None),
        ([{"messages": [ASK, DONE, ASK, DONE]}], None),
    ],
)
def test_it_prepares_texts_as_a_run_does(load, tmp_path, rows, template):
    judge, server = load(lambda seen: "Score: 50", template=template)
    frame = pd.DataFrame(rows)
    settings = {"base_url": server.url, "model": "m", "realization": "numeric", "template": template}
    evaluator.run(tmp_path / "scores.csv", responses=frame, **settings)
    of_the_run = bodies(server)
    for row in frame.to_dict("records"):
        judge.score(*([row.pop("messages")] if "messages" in row else []), **row)
    assert bodies(server) == of_the_run != []


@pytest.mark.parametrize(("realization", "reply"), [("vanilla", "A"), ("numeric", "Score: 5")])
def test_it_prepares_pairs_as_a_run_does(load, tmp_path, realization, reply):
    judge, server = load(lambda seen: reply, realization, criterion="tact")
    no = {"role": "assistant", "content": "No."}
    pairs = [("Why?", "<think>Hm.</think>So.", "Thus."), ("", [ASK, DONE], [ASK, no]), ("", TRACE, [ASK, no, ASK, no])]
    rows = [{"prompt": q, "response_a": a, "response_b": b, "passages": ["x", "y"], "winner": "A"} for q, a, b in pairs]
    evaluator.create_benchmark(tmp_path / "pairs", pd.DataFrame(rows), criterion="tact")
    evaluator.run(tmp_path / "s.csv", tmp_path / "pairs", base_url=server.url, model="m", realization=realization)
    of_the_run = bodies(server)
    for pair in pairs:
        judge.compare(*pair, passages=["x", "y"])
    assert bodies(server) == of_the_run != []


def test_each_compared_response_may_have_its_own_context(load, tmp_path):
    judge, server = load(lambda seen: "[[A>B]]", "anchor")
    rows = {"instruction": "Why?", "system": ["a", "b"], "response": ["So.", "Thus."], "context": ["One", "Two"]}
    settings = {"base_url": server.url, "model": "m", "realization": "anchor", "anchor": "b"}
    evaluator.run(tmp_path / "scores.csv", responses=pd.DataFrame(rows), **settings)
    of_the_run = bodies(server)
    judge.compare("Why?", "So.", "Thus.", context_a="One", context_b="Two")
    assert bodies(server) == of_the_run != []


@pytest.mark.parametrize(
    ("reply", "score", "cause", "reason"),
    [
        ("<think>Hm.</think>Sound.\nVerdict: pass", 1, None, "Sound.\nVerdict: pass"),
        ("Verdict: fail", 0, None, "Verdict: fail"),
        ("Lovely weather.", None, "unreadable", "Lovely weather."),
        ("", None, "empty reply", "The replies are empty"),
        (completion("Verdict: pass", finish="content_filter"), None, "refused", "refuses"),
        (completion("Verdict: pass", prompt_tokens=1024), None, "prompt too long", "too long"),
    ],
)
def test_a_reply_without_a_verdict_is_no_pass(load, reply, score, cause, reason):
    verdict = load(lambda seen: reply, "pass_fail")[0].score("Why?", "So. " * 2000)
    assert (verdict.score, verdict.cause) == (score, cause)
    assert reason in verdict.reason
    with pytest.raises(TypeError, match="Compare its score"):
        assert verdict


@pytest.mark.parametrize("blank", [None, " ", float("nan"), "<think>Hm.</think>", "$ERROR$"])
def test_a_blank_response_is_not_judged(load, blank):
    judge, server = load(lambda seen: "Score: 100")
    for verdict in (judge.score("Why?", blank), judge.score([ASK, DONE, ASK], blank), judge.compare("Q", "So.", blank)):
        assert (verdict.score, verdict.cause) == (None, "blank response")
    assert server.count == 0


@pytest.mark.parametrize(
    ("realization", "replies", "score", "winner", "cause"),
    [
        ("vanilla", ("A", "B"), 1, "A", None),
        ("vanilla", ("A", "A"), 0, "tie", None),
        ("vanilla", ("Hm.", "A"), -0.5, "B", None),
        ("vanilla", ("Hm.", "Hm."), None, None, "unreadable"),
        ("vanilla", ("A", ""), None, None, "empty reply"),
        ("solve_first", ("[[A>>B]]", "[[A>B]]"), 0, "tie", None),
        ("anchor", ("[[A>>B]]", "[[A>B]]"), 0.5, "A", None),
        ("anchor", ("Hm.", "[[A>>B]]"), -2, "B", None),
        ("numeric", ("Score: 20", "Score: 70"), -50, "B", None),
        ("numeric", ("Score: 20", "Hm."), None, None, "unreadable"),
    ],
)
def test_it_combines_both_orders(load, realization, replies, score, winner, cause):
    judge, _ = load(lambda seen: replies[seen.fenced[1] == "Thus."], realization)
    for found in (judge.compare("Why?", "So.", "Thus."), asyncio.run(judge.acompare("Why?", "So.", "Thus."))):
        assert (found.score, found.winner, found.cause) == (score, winner, cause)


@pytest.mark.parametrize(
    ("template", "arguments", "columns", "cure"),
    [
        (None, ("Q", "R"), {"contxt": "x"}, "no place for contxt. Did you mean context?"),
        (None, ("Q", "R"), {"zone": "x"}, "Leave it out: it takes context, reference"),
        (None, ("Q", "R"), {"context": {"a": 1}}, "Give one plain text, or a list of passages"),
        (None, ("Q", "R"), {"criterion": "tact"}, "criterion is no column"),
        (None, ("Q", "R"), {"contexts": "x", "passages": "y"}, "Give one of them as context="),
        ("{instruction} {response} {{ tone }}", ("Q", "R"), {"tone": "dry"}, "Write {tone}."),
        (None, ("Q",), {}, "Give an instruction and a response"),
        (None, ([ASK],), {}, "hold no reply"),
        (None, (" ", "R"), {}, "instruction is blank"),
        (None, ("Q", object()), {}, "response is of type object"),
        (TEMPLATE, ("Q", "R"), {"passages": "x"}, "Give it as an argument: tone="),
        (TEMPLATE, ("Q", "R"), {"passages": "x", "tones": "x"}, "Did you mean tone?"),
    ],
)
def test_bad_arguments_name_their_cure_and_cost_nothing(load, template, arguments, columns, cure):
    judge, server = load(stated_quality, template=template)
    with pytest.raises(InputError) as raised:
        judge.score(*arguments, **columns)
    assert cure in str(raised.value)
    assert server.count == 0


def test_what_cannot_work_is_refused(load, tmp_path):
    with pytest.raises(InputError, match="Call compare"):
        load(stated_quality, "vanilla")[0].score("Q", "R")
    with pytest.raises(InputError, match="Only a run has a use for `budget`"):
        load(stated_quality, budget=1)
    with pytest.raises(InputError, match="concurency"):
        load(stated_quality, concurency=1)
    with pytest.raises(InputError, match="base"):
        Judge.load(tmp_path / "judge.yaml")


def test_it_retries_and_keeps_what_it_learnt_of_the_server(load):
    unsupported = error(400, "max_tokens is not supported. Use max_completion_tokens")
    script = in_turn(error(503), unsupported, completion("<think>", finish="length"), "Score: 1", "Score: 2")
    judge, server = load(script)
    assert [judge.score("Q", "R").score, pickle.loads(pickle.dumps(judge)).score("Q", "S").score] == [1, 2]
    assert [seen.body.get("max_completion_tokens") for seen in server.calls] == [None, None, 512, 4096, 4096]


def test_a_failed_call_raises_until_the_endpoint_has_answered(load):
    judge, _ = load(lambda seen: error(500, "broken") if "odd" in seen.fenced else "Score: 1")
    with pytest.raises(RunStoppedError, match="broken"):
        judge.score("Q", "odd")
    assert judge.score("Q", "R").score == 1
    verdict = judge.score("Q", "odd")
    assert (verdict.score, verdict.cause, "broken" in verdict.reason) == (None, "call failed", True)


def test_a_wrong_key_costs_one_call_and_is_never_shown(load, tmp_path):
    judge, server = load(lambda seen: error(401, f"Bad key {KEY}"))

    async def many():
        return await asyncio.gather(*(judge.ascore("Q", at) for at in range(20)), return_exceptions=True)

    errors = asyncio.run(many())
    assert {(type(each), str(each)[:28]) for each in errors} == {(InputError, "The endpoint refused the key")}
    assert server.count == 1
    with pytest.raises(InputError, match="Paste it again") as raised:
        Judge.load(tmp_path / "judge.yaml", base_url=server.url, api_key=f"Bearer {KEY}")
    for each in (errors[0], raised.value):
        assert KEY not in "".join(traceback.TracebackException.from_exception(each, capture_locals=True).format())
    assert KEY not in repr(judge) + repr(vars(judge))


def test_one_limit_binds_threads_and_loops(load):
    async def slowly(seen):
        await asyncio.sleep(0.05)
        return stated_quality(seen)

    judge, server = load(slowly, concurrency=3)

    async def in_a_notebook(start):
        later = await asyncio.gather(*(judge.ascore("Q", f"quality {start + at}") for at in range(1, 5)))
        return [each.score for each in (judge.score("Q", f"quality {start}"), *later)]

    with ThreadPoolExecutor(4) as threads:
        scores = threads.map(lambda start: asyncio.run(in_a_notebook(start)), range(0, 30, 5))
    assert [score for each in scores for score in each] == list(range(30))
    assert server.most_in_flight == 3


SCRIPT = """
import asyncio, sys
from evaluator import Judge
judge = Judge.load("judge.yaml", base_url=sys.argv[1])
async def main():
    try:
        await asyncio.wait_for(judge.ascore("Q", "stall"), 0.05)
    except TimeoutError:
        pass
    return await asyncio.gather(*(judge.ascore("Q", f"quality {at % 100}") for at in range(200)))
print(sum(each.score for each in asyncio.run(main())), asyncio.run(judge.ascore("Q", "quality 7")).score)
print([name for name in ("gradio", "leaderboard", "submissions") if name in sys.modules])
"""


def test_a_program_loads_no_site_and_leaves_nothing_open(load, tmp_path):
    _, server = load(lambda seen: asyncio.sleep(60) if "stall" in seen.fenced else stated_quality(seen))
    command = [sys.executable, "-W", "always::ResourceWarning", "-c", SCRIPT, server.url]
    done = subprocess.run(command, cwd=tmp_path, env=environment({}), text=True, capture_output=True, timeout=120)
    assert (done.stdout, done.stderr) == ("9900.0 7.0\n[]\n", "")
    assert server.most_in_flight <= 17  # the server still waits on the call that was given up


def test_a_criterion_that_the_template_would_not_show_is_refused(load):
    with pytest.raises(InputError, match="no place for `criterion`"):
        load(stated_quality, template="{instruction} {response}", criterion="tact")

import random

import pytest

from evaluator.core.errors import InputError
from evaluator.core.provenance import custom_version
from evaluator.core.scores import Judge, Usage
from evaluator.judges.clients.chat import ChatRequests
from evaluator.judges.judge_file import JudgeFile
from evaluator.judges.replies.prompting import VERSIONS, prompt_for, prompt_of

URL = "http://127.0.0.1:1/v1"
TEMPLATE = "Rate {response} for {instruction} on {criterion}.\n"
SHORT = f"model: acme/large\nrealization: pass_fail\ncriterion: support\ntemplate: |\n  {TEMPLATE}temperature: 0\n"
TEXTS = {"instruction": "Q", "response": "R", "response_a": "A", "response_b": "B", "context": "C", "reference": " "}


def body_of(file, **overrides):
    config = file.config(base_url=URL, **overrides)
    body = ChatRequests(config, config.token_limit).body("", logprobs=config.realization == "token_probs")
    return {name: value for name, value in body.items() if name != "messages"}


def row(realization="numeric", **more):
    return Judge(**{"name": "Nice", "model": "m", "realization": realization, "prompt": f"{realization}-1", **more})


def test_the_short_form_is_a_judge():
    file = JudgeFile.parse(SHORT)
    assert file.prompt().fill(TEXTS | {"criterion": "a benchmark's"}) == "Rate R for Q on support.\n"
    assert body_of(file) == {"model": "acme/large", "max_tokens": 512, "temperature": 0}
    assert file.config(base_url=URL).token_limit_may_grow


@pytest.mark.parametrize("realization", VERSIONS)
@pytest.mark.parametrize("criterion", [None, "clarity"])
def test_a_file_with_our_prompt_is_the_judge_without_a_file(realization, criterion):
    file = JudgeFile.parse(JudgeFile.default("m", realization, criterion).to_yaml())
    assert "template: |" in file.to_yaml()
    assert file.config(base_url=URL).read_as == realization
    for fields in ((), ("context", "reference")):
        ours = prompt_for(realization, None, with_criterion=bool(criterion), fields=fields)
        assert file.prompt(fields).version == ours.version
        assert file.prompt(fields).fill(TEXTS) == ours.fill(TEXTS | {"criterion": criterion or ""})


def test_an_edited_section_makes_another_judge():
    text = JudgeFile.default("m", "numeric").to_yaml().replace("Context, which", "Passages, which")
    prompt = JudgeFile.parse(text).prompt(["context"])
    assert prompt.version.startswith("custom-")
    assert prompt.version != custom_version(prompt.template)
    assert "Passages, which a response was to draw on:\n~~~~~~~~\nC\n" in prompt.fill(TEXTS)


def test_any_text_survives_the_file():
    draw = random.Random(1)
    parts = [*"\n\r\t #:|-'\"\\é😀\x85\u2028\ufeff\x00\xa0", "\n\n", "  ", "---", "no", "null", "1e3", "&a", "*a"]
    for _ in range(300):
        before, after, criterion = ("".join(draw.choices(parts, k=draw.randint(0, 4))) for _ in range(3))
        template = before + "{instruction}\n{response}" + after
        file = JudgeFile(model=draw.choice(parts[-5:]), realization="numeric", template=template, criterion=criterion)
        assert JudgeFile.parse(file.to_yaml()) == file


@pytest.mark.parametrize("model", ["no", "1.10", "1e3", "2026-09-01", "0o17"])
def test_a_name_stays_text(model):
    assert JudgeFile.parse(f"model: {model}\nrealization: numeric").model == model


@pytest.mark.parametrize(
    ("realization", "sent"),
    [
        ("numeric", {"max_completion_tokens": 4096}),
        ("numeric", {"max_tokens": 100, "temperature": 0.7, "reasoning_effort": "low"}),
        ("token_probs", {"max_tokens": 16, "temperature": 0, "reasoning_effort": "none", "top_logprobs": 5}),
    ],
)
def test_a_rows_file_sends_what_was_sent(realization, sent):
    file = JudgeFile.parse(JudgeFile.of(row(realization, sent=sent), None).to_yaml())
    assert body_of(file) == {"model": "m", **sent} | ({"logprobs": True} if realization == "token_probs" else {})


def test_a_row_has_a_file_only_if_its_prompt_is_known():
    assert JudgeFile.of(row(prompt="numeric-criterion-1+context-1"), "clarity").criterion == "clarity"
    assert JudgeFile.of(row(), "clarity").criterion is None
    assert list(JudgeFile.of(row(), None, ["context"]).sections) == ["reference"]
    assert JudgeFile.of(row(prompt=custom_version(TEMPLATE), template=TEMPLATE), "clarity").template == TEMPLATE
    assert JudgeFile.of(row("reward", prompt="truncated-64"), None).config().truncate == 64
    assert JudgeFile.of(row("reward", prompt=None, usage=Usage(calls=1)), None).template is None
    unknown = [row(prompt=each) for each in (None, "custom-12345678", "likert-1", "../numeric-1", "numeric-9")]
    unknown += [row(model=None), row("reward", prompt=None), row(prompt="custom-12345678", template=TEMPLATE)]
    assert [JudgeFile.of(each, None) for each in unknown] == [None] * len(unknown)


def test_overrides_drop_what_they_make_obsolete():
    file = JudgeFile.of(row(sent={"max_tokens": 512, "temperature": 0.5}), None)

    def version(**overrides):
        return prompt_of(file.config(base_url=URL, **overrides), None, ()).version

    assert version(realization="likert") == "likert-1"
    assert version(criterion="clarity") == "numeric-criterion-1"
    assert version(template=TEMPLATE) == custom_version(TEMPLATE)
    assert body_of(file, realization="token_probs")["max_tokens"] == 1
    assert body_of(file, reasoning_effort="high")["max_tokens"] == 16_000
    assert body_of(file, model="other", temperature="0") == {"model": "other", "max_tokens": 512, "temperature": 0}


BOMB = "model: &a [x, x]\n" + "".join(f"{b}: &{b} [*{a}, *{a}]\n" for a, b in zip("abcdefg", "bcdefgh", strict=True))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (SHORT + "base_url: https://SECRET.example", "never holds a server or a key"),
        (SHORT + "api_key: SECRET", "never holds a server or a key"),
        (SHORT + "temprature: 1", "Did you mean temperature"),
        (SHORT + "temperature: 1", "line 7 repeats 'temperature'"),
        (SHORT + "format: 2\nnew: 1", "format version 2"),
        (SHORT + "max_tokens: 1\nmax_completion_tokens: 1", "not both"),
        (SHORT + "max_tokens: 0", "max_tokens: it must be at least 1"),
        (SHORT + "sections:\n  context: '{context}'", "The sections go after"),
        (SHORT + "\tkey: SECRET", "line 7 is not valid YAML"),
        (SHORT + "---\n" + SHORT, "not valid YAML"),
        (SHORT.replace("temperature: 0", "temperature: no"), "temperature: write a number"),
        (SHORT.replace("temperature: 0", "temperature: 1e3"), "temperature: it must be at most 2"),
        (SHORT.replace("{response}", "{answer}"), "must contain {response}"),
        (SHORT.replace("pass_fail", "vibes"), "realization: choose one of"),
        (JudgeFile.default("m", "numeric").to_yaml() + "criterion: tone", "no place for the criterion"),
        ("realization: numeric", "model: this is required"),
        ("model: !!python/object/apply:os.getcwd []", "takes one value"),
        (BOMB, "takes one value"),
        ("[" * 2000, "not valid YAML"),
        ("", "one field to a line"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_bad_file_is_refused_with_its_cause(text, problem):
    with pytest.raises(InputError) as refusal:
        JudgeFile.parse(text)
    assert problem in str(refusal.value)
    assert "SECRET" not in str(refusal.value)

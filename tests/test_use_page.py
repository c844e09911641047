"""The examples of docs/use.md that need no other tool, as they are printed."""

import re

import pytest

from tests.support.processes import ROOT

PAGE = (ROOT / "docs" / "use.md").read_text(encoding="utf-8")


@pytest.fixture
def example(endpoint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "judge.yaml").write_text(re.search(r"```yaml\n(.*?)```", PAGE, re.S)[1])

    def run(heading, script):
        code, names = re.search(rf"# {heading}\n.*?```py\n(.*?)```", PAGE, re.S)[1], {}
        exec(code.replace("http://127.0.0.1:8000/v1", endpoint(script).url), names)
        return names

    return run


def test_the_plain_example_runs(example, capsys):
    example("In Python", lambda seen: "Verdict: fail" if "Lyon." in seen.fenced else "Verdict: pass")
    assert capsys.readouterr().out == "1.0 Verdict: pass\n0.0\nA\n"


@pytest.mark.parametrize(("reply", "passes"), [("Verdict: pass", True), ("Verdict: fail", False), ("Hm.", False)])
def test_the_checks_pass_only_a_pass(example, reply, passes):
    get_assert = example("promptfoo", lambda seen: reply)["get_assert"]
    assert get_assert("Paris.", {"vars": {"question": "Where?"}})["pass"] is passes
    check = example("pytest", lambda seen: reply)["test_capital"]
    if passes:
        check()
    else:
        with pytest.raises(AssertionError, match=reply):
            check()

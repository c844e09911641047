import pytest

from evaluator.benchmarks.groups import SUITE
from evaluator.core.errors import InputError
from submissions.state.home import Home, open_benchmarks
from submissions.state.roster_file import Roster
from submissions.state.settings import Settings

SHORT = "base_url: https://router.example/v1/\nmonthly_budget: 100\n"
WHOLE = """\
base_url: https://router.example/v1
api_key_env: ROUTER_KEY
models: ["openai/*", "google/gemini-*"]     # patterns over the ids that the server lists
exclude:
  - "*-audio*"
realization: Token Probs
benchmarks: [summeval, llmbar, summeval]
monthly_budget: $12.50
recheck_days: 7
prices: {"*": [1, 2], "local/*": [0.1, 0.4], local/1.10: [0, 0]}
"""


@pytest.fixture(scope="module")
def served():
    return open_benchmarks(Settings())


def test_every_field_is_read(served):
    roster = Roster.parse(WHOLE, served)
    assert (roster.benchmarks, roster.extras) == (("summeval", "llmbar"), ())
    assert (roster.realization, roster.monthly_budget, roster.recheck_days) == ("token_probs", 12.5, 7)
    ids = ("openai/gpt", "OpenAI/o9", "openai/gpt-audio-1", "google/gemma", "x/openai/gpt")
    assert list(filter(roster.matches, ids)) == ["openai/gpt", "OpenAI/o9"]
    assert list(map(roster.price, ("a/b", "local/m", "local/1.10"))) == [(1, 2), (0.1, 0.4), (0, 0)]
    assert (roster.config("local/m").output_price, roster.allowed_host) == (0.4, "router.example:443")
    assert "router.example" not in repr(roster)


def test_the_default_is_the_suite_and_then_the_small_public_benchmarks(served):
    roster = Roster.parse(SHORT, served)
    assert (roster.benchmarks, roster.realization, roster.recheck_days) == (SUITE, "numeric", 30)
    assert {*SUITE, *roster.extras} == served.keys() - {"arena-hard"}
    assert roster.matches("any/model")
    assert (roster.price("any/model"), roster.key, roster.key_problem) == (None, "", None)
    assert Roster.parse(SHORT + "benchmarks: [suite, arena-hard]", served).benchmarks == (*SUITE, "arena-hard")
    assert Roster.parse(SHORT + "models: a/*\nexclude:", served).models == ("a/*",)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (SHORT + "modles: [a]", "line 3: there is no field 'modles'. Did you mean models?"),
        (SHORT + "extras: llmbar", "line 3: there is no field"),
        (SHORT + "monthly_budget: 5", "line 3 repeats 'monthly_budget'"),
        (SHORT + "prices:\n  a: [1, 2]\n  a: [1, 3]", "line 5 repeats 'a'"),
        ("base_url: https://router.example/v1", "monthly_budget is required"),
        (SHORT.replace("100", ""), "line 2: monthly_budget is required"),
        ("monthly_budget: 1", "base_url is required"),
        *((SHORT.replace("100", each), "line 2: monthly_budget: write dollars") for each in ("lots", "-1", ".inf")),
        *((SHORT.replace("100", each), "line 2: monthly_budget: write dollars") for each in ("nan", "1,000", "€5")),
        (SHORT.replace("100", "0"), "line 2: monthly_budget: it must be more than 0"),
        (SHORT + "models: *", "line 3 has a value that starts with *. Put it in quotes"),
        (SHORT + "exclude: [a/*, *-audio*]", "line 3 has a value that starts with *"),
        (SHORT + "exclude:\n  - a\n  - *audio", "line 5 has a value that starts with *"),
        (SHORT + 'models: ["a/*"\nrecheck_days: 3', "line 3 is not valid YAML. Close each bracket"),
        (SHORT + "models: a/*, b/*", "line 3: models: write each pattern in plain quotes"),
        (SHORT + "models: [“a/*”]", "line 3: models: write each pattern in plain quotes"),
        (SHORT + "models:\N{NO-BREAK SPACE}a\nrecheck_days: 3", "line 3 has a no-break space"),
        (SHORT + "models: []", "line 3: models is empty"),
        (SHORT + "models:\n  - a\n  -\n", "line 5: models: an item is empty"),
        (SHORT + "models: [[a]]", "line 3: 'models' takes plain values"),
        (SHORT + "api_key_env: sk-or-SECRET", "line 3: api_key_env: this takes a variable's name"),
        (SHORT + "api_key_env: hf_aBc1SECRETxYz9", "line 3: api_key_env: this takes a variable's name"),
        (SHORT + "api_key_env: AKIA7SECRET3Q9ZX", "line 3: api_key_env: this takes a variable's name"),
        (SHORT + "api_key_env: ${ROUTER_KEY}", "without a $"),
        (SHORT + "api_key: SECRET", "line 3: a roster never holds a key"),
        (SHORT + "sk-1SECRET:", "line 3: this is not a field"),
        (SHORT + "sk-SECRET\nrecheck_days: 1", "line 3 is not valid YAML"),
        (SHORT.replace("//", "//me:SECRET@"), "line 1: base_url: leave out any user name"),
        (SHORT.replace("https://", ""), "line 1: base_url: write it as in"),
        (SHORT + "benchmarks:\n  - llmbar\n  - sumeval", "line 5: the board has no benchmark 'sumeval'. Choose from"),
        (SHORT + "realization: vanilla", "line 3: summeval, summeval-consistency, "),
        (SHORT + "realization: anchor\nbenchmarks: trec-rag", "trec-rag cannot be judged as anchor. Choose one of num"),
        (SHORT + "realization: reward", "line 3: realization: choose one of numeric"),
        (SHORT + "recheck_days: 0", "line 3: recheck_days: it must be at least 1"),
        *(
            (SHORT + f"prices:\n  a: [1, 2]\n  b: {each}", "line 5: prices: write two prices")
            for each in ("1", "12", "[1]", "[0,1, 0,4]", "[-1, 2]", "[free, 2]", "[nan, 1]", "[1, null]", "")
        ),
        (SHORT + "prices: {a: [0.0000001, 0.0000004]}", "line 3: prices: that looks like dollars a token"),
        (SHORT + "prices: [1, 2]", "line 3: prices: give each pattern its two prices"),
        ("", "one field to a line"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_bad_roster_is_refused_with_the_line_and_the_cure(text, problem, served):
    with pytest.raises(InputError) as refusal:
        Roster.parse(text, served)
    assert problem in str(refusal.value)
    assert "SECRET" not in str(refusal.value)


@pytest.mark.parametrize("more", ["", "benchmarks: [suite]"])
def test_an_own_benchmark_goes_to_the_server_only_if_it_is_named(more, served, small):
    assert "small" not in Roster.parse(SHORT + more, served | {"small": small}).extras
    with pytest.raises(InputError, match="your own benchmark nq301 has taken the name"):
        Roster.parse(SHORT + more, served | {"nq301": small})
    assert Roster.parse(SHORT + "benchmarks: nq301", served | {"nq301": small}).benchmarks == ("nq301",)


def test_only_a_space_starts_without_the_key(tmp_path, monkeypatch):
    home = Home(Settings(home=tmp_path, roster_text=WHOLE))
    with pytest.raises(InputError, match="ROUTER_KEY"):
        home.check_roster_key()
    monkeypatch.setenv("SYSTEM", "spaces")
    monkeypatch.setenv("SPACE_ID", "team/board")
    home.check_roster_key()


def test_the_key_comes_from_the_environment(served, monkeypatch):
    roster = Roster.parse(WHOLE, served)
    assert "ROUTER_KEY, which is not set" in roster.key_problem
    monkeypatch.setenv("ROUTER_KEY", "Bearer SECRET")
    assert "without the word Bearer" in roster.key_problem
    monkeypatch.setenv("ROUTER_KEY", "sk-SECRET\n")
    assert (roster.key, roster.key_problem) == ("sk-SECRET", None)
    assert "SECRET" not in roster.model_dump_json()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_setting_names_the_file(encoding, tmp_path, monkeypatch):
    assert Home(Settings(home=tmp_path)).roster is None
    monkeypatch.setenv("JUDGEBOARD_ROSTER", str(file := tmp_path / "roster.yaml"))
    with pytest.raises(InputError, match="There is no roster at"):
        Home(Settings(home=tmp_path))
    file.write_text(WHOLE, encoding, newline="\r\n")
    assert Home(Settings(home=tmp_path)).roster.monthly_budget == 12.5

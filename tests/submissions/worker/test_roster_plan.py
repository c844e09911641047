"""The listing, the forecast and the plan of a roster, and the command that prints them."""

import json
from datetime import UTC, datetime

import pytest

from evaluator.benchmarks.benchmark import CALL_COUNTS
from evaluator.benchmarks.groups import SUITE
from evaluator.core.scores import Usage
from evaluator.core.settings import EvaluatorSettings
from evaluator.judges.prices import listed_models
from evaluator.judges.replies.prompting import prompt_for
from evaluator.sources.catalog import open_benchmark
from submissions.state.roster import MONTH_SPENT, Grant, ModelRecord, RosterState, Skip, month_of
from submissions.state.roster_file import Roster
from submissions.state.submission import BOARD, Details, Part, RunTotals, Submission
from submissions.worker.roster import listing as listings
from submissions.worker.roster.forecast import Work, work_on
from submissions.worker.roster.listing import ListingError, listing_of, read_listing
from submissions.worker.roster.plan import DAY, make_plan
from tests.support.endpoint import KEY
from tests.support.processes import judgeboard

URL = "https://router.example/v1"
NOW = datetime(2027, 3, 10, tzinfo=UTC).timestamp()
APRIL = datetime(2027, 4, 1, tzinfo=UTC).timestamp()
# At $1 a million tokens in and nothing out, they cost $10, $1 and $2, and a recheck of the suite costs 10 cents.
WORK = {
    "suite": Work(10_000, 10_000_000, 600_000, 2000),
    "short": Work(1000, 1_000_000, 60_000, 500),
    "long": Work(100, 2_000_000, 6000, 20_000),
}


def entry(name, price=1, out=0, **more):
    return {"id": name, "pricing": {"prompt": str(price / 1e6), "completion": str(out / 1e6)}, **more}


def listing(*entries, url=URL):
    return listing_of(listed_models({"data": list(entries)}), url)


def run(name, status="published", benchmarks=("suite",), *, days_ago=1, record=None, **more):
    """A model that the board has submitted."""
    stage = "published" if status == "published" else "unscored"
    submission = Submission(
        id=f"id-{name}",
        origin="run",
        owner=BOARD,
        status=status,
        parts=tuple(Part(benchmark=each, stage=stage) for each in benchmarks),
        details=Details(name=name),
        endpoint=Roster(base_url=URL, monthly_budget=1).config(name),
        **more,
    )
    return name, ModelRecord(submission=submission.id, measured_at=NOW - days_ago * DAY, **record or {}), submission


def tried(name, **record):
    return name, ModelRecord(**record), None


def plan(entries, *known, left=100, now=NOW, **fields):
    roster = Roster(**{"base_url": URL, "monthly_budget": 100, "benchmarks": ("suite",)} | fields)
    state = RosterState(models={name: record for name, record, _ in known})
    work = {name: WORK[name] for name in (*roster.benchmarks, *roster.extras)}
    return make_plan(roster, listing(*entries), state, [each for *_, each in known if each], work, left, now)


def actions(made):
    return [(step.model, step.cause or step.action) for step in made.steps]


def test_openrouters_listing():
    text, image = ["text"], ["image"]
    models = listing(
        entry("a/chat", 0.15, 0.6, created=1_700_000_000, context_length=8192, canonical_slug="a/chat-20260101"),
        entry("a/sees", architecture={"input_modalities": text + image, "output_modalities": text}),
        entry("a/draws", architecture={"input_modalities": text, "output_modalities": image}),
        entry("a/hears", architecture={"input_modalities": ["audio"], "output_modalities": text}),
        entry("~a/latest", alias_target={"slug": "a/chat"}, canonical_slug="~a/latest"),
        {"id": "router/auto", "pricing": {"prompt": "-1", "completion": "-1"}},
        entry("router/free", 0, architecture={"tokenizer": "Router"}),
        {"id": "a/searches", "pricing": {"prompt": "0", "completion": "0", "request": "0.005"}},
    ).models
    chat = models["a/chat"]
    assert (chat.price, chat.created, chat.context, chat.canonical) == ((0.15, 0.6), 1.7e9, 8192, "a/chat-20260101")
    assert {name: each.unusable for name, each in models.items() if each.unusable} == {
        **dict.fromkeys(("a/draws", "a/hears"), listings.CANNOT_CHAT),
        **dict.fromkeys(("router/auto", "router/free"), listings.CHOOSES_A_MODEL),
    }
    assert models["~a/latest"].canonical == "a/chat"
    assert WORK["suite"].cost(models["a/searches"].price, models["a/searches"].call_price) == 50


def test_hugging_faces_listing_takes_the_dearest_live_provider():
    def provider(status, price, context):
        return {"status": status, "context_length": context, "pricing": {"input": price, "output": 2 * price}}

    models = listing(
        {"id": "A/b", "providers": [provider("live", 1, 4096), provider("live", 2, 8192), provider("staging", 9, 1e5)]},
        {"id": "A/unpriced", "providers": [{"status": "live"}]},
        {"id": "A/gone", "providers": [provider("error", 1, 4096)]},
    ).models
    assert (models["A/b"].price, models["A/b"].context) == ((2, 4), 8192)
    assert (models["A/unpriced"].price, models["A/unpriced"].unusable) == (None, None)
    assert models["A/gone"].unusable == listings.NO_PROVIDER


def test_a_listing_without_prices_takes_the_rosters_or_a_known_hosts():
    entries = [{"id": "gpt-4o"}, {"id": "local/m"}, entry("local/listed", 9), entry("local/auto", -1e6)]
    made = plan(entries, prices={"local/*": (2, 0)})
    assert [(step.model, step.cause or step.cost) for step in made.steps] == [
        ("local/listed", 20),
        ("local/m", 20),
        ("gpt-4o", "no price"),
        ("local/auto", "unsuitable"),
    ]
    assert listing({"id": "gpt-4o"}, url="https://api.openai.com/v1").models["gpt-4o"].price == (2.5, 10)


def test_hostile_entries_are_skipped_and_spoil_nothing():
    ids = [
        "<img src=x>",
        "=cmd|x",
        "a\x1b[2J",
        "ok\u200b",
        "\ud800",
        "x" * 999,
        "/srv/me/m.gguf",
        "../../m",
        "",
        "$(id)",
    ]
    ids += ["--flag", "https://evil.example/m", "a\n"]
    odd = dict.fromkeys(("created", "created_at", "pricing", "providers", "architecture", "context_length"))
    entries = [*map(entry, ids), entry("ok"), entry("llama3:8b-q4_K_M"), entry("@cf/a/b+"), {"id": 5}, None]
    entries += [{"id": f"odd-{at}", **dict.fromkeys(odd, each)} for at, each in enumerate(("nan", [1], {}, 10**400))]
    made = plan(entries)
    assert [step.model for step in made.steps if step.action != "skip"] == ["@cf/a/b+", "llama3:8b-q4_K_M", "ok"]
    assert sum(step.reason == listings.UNFIT_ID for step in made.steps) == len(ids)
    assert all(step.model.isascii() and step.model.isprintable() and len(step.model) <= 120 for step in made.steps)
    assert listings.Listing.model_validate_json((read := listing(*entries)).model_dump_json()) == read


@pytest.mark.parametrize("realization", ["numeric", "vanilla"])
def test_the_forecast_needs_no_download_and_follows_the_real_prompts(realization, request):
    benchmark = open_benchmark("llmbar", EvaluatorSettings())
    work = work_on(benchmark, realization)
    assert benchmark.needs_download
    request.getfixturevalue("mirror")
    benchmark = open_benchmark("llmbar", EvaluatorSettings())
    prompt = prompt_for(realization, None, with_criterion=bool(benchmark.manifest.criterion))
    prompts = {prompt.fill(call.fields) for call in benchmark.calls(realization, benchmark.items)}
    assert work.calls == len(prompts)
    assert work.prompt_tokens == pytest.approx(sum(map(len, prompts)) / 4, rel=0.05)
    assert benchmark.text_size(realization) == benchmark._measure_texts(realization), f"ship {CALL_COUNTS} again"


def test_the_newest_goes_first_and_a_cheaper_one_passes_one_that_waits():
    prices = {"old": 1, "undated": 0.1, "middle": 3, "new": 2, "dear": 11, "other/x": 1}
    made = plan(
        [
            entry(name, price, created=None if name == "undated" else 100 + at)
            for at, (name, price) in enumerate(prices.items())
        ],
        left=40,
        exclude=("other/*",),
    )
    assert actions(made) == [
        *(("new", "measure"), ("old", "measure"), ("undated", "measure")),
        *(("middle", "wait"), ("dear", "too dear")),
    ]
    assert (made.next.model, made.cost, made.steps[3].due) == ("new", 31, APRIL)
    assert "$110.00" in made.steps[4].reason


def test_a_trial_corrects_the_forecast_and_a_new_price_or_budget_needs_no_other():
    thinker = tried("m", prompt_scale=1.5, reply_tokens=2000)
    assert plan([entry("m", 1, 5)]).next.cost == 13
    (step,) = plan([entry("m", 1, 5)], thinker).steps
    assert (step.cause, step.cost) == ("too dear", 115)
    assert plan([entry("m", 1, 2)], thinker).next.cost == 55
    assert plan([entry("m", 1, 5)], thinker, monthly_budget=200, left=200).next.cost == 115


def test_a_failure_is_not_paid_for_again_before_its_time():
    failed = tried("m", skip=Skip(reason="No verdicts.", until=NOW + DAY))
    (step,) = plan([entry("m")], failed).steps
    assert (step.action, step.reason, step.due) == ("skip", "No verdicts.", NOW + DAY)
    assert plan([entry("m")], failed, now=NOW + DAY).next.action == "measure"
    made = plan([entry("m", created=2), entry("older", created=1)], tried("m", not_before=NOW + 60), left=10)
    assert actions(made) == [("older", "measure"), ("m", "wait")]


def test_the_order_is_paused_runs_rechecks_changed_models_new_ones_and_extras():
    tally = RunTotals(spent=Usage(), done=7500, total=10_000, tokens_needed=0, unscored={})
    known = (
        run("paused", "paused", fault=MONTH_SPENT, tally=tally),
        run("due", days_ago=31),
        run("changed", record={"changed": True}),
        run("fresh"),
        run("whole", benchmarks=WORK),
        run("gone"),
    )
    entries = list(map(entry, ("paused", "due", "changed", "fresh", "whole", "new")))
    made = plan(entries, *known, extras=("short", "long"))
    assert [(step.model, step.action, step.cost) for step in made.steps] == [
        ("paused", "resume", 2.5),
        ("due", "recheck", pytest.approx(0.1)),
        ("changed", "measure_again", 10),
        ("new", "measure", 10),
        ("fresh", "add", 3),
        ("whole", "done", None),
        ("gone", "retired", None),
    ]
    assert made.steps[4].benchmarks == ("short", "long")
    assert plan(entries, *known, extras=("long", "short"), left=24).steps[4].benchmarks == ("short",)
    assert plan(entries, *known, extras=("short", "long"), left=0).next is None


def test_a_run_under_way_keeps_its_money_and_nothing_starts_beside_it():
    made = plan([entry("a"), entry("b"), entry("c", 0.1)], run("a", "running"), left=15)
    assert actions(made) == [("a", "running"), ("c", "measure"), ("b", "wait")]
    assert made.next is None


def test_a_paused_run_waits_for_room_for_its_next_call_and_is_dropped_if_its_price_soars():
    tally = RunTotals(spent=Usage(), done=9999, total=10_000, tokens_needed=0, unscored={})
    paused = run("m", "paused", fault=MONTH_SPENT, tally=tally, record={"next_call": 0.5})
    assert actions(plan([entry("m")], paused, left=0.4)) == [("m", "wait")]
    assert actions(plan([entry("m")], paused, left=0.5)) == [("m", "resume")]
    assert actions(plan([entry("m", 50)], run("m", "paused", fault=MONTH_SPENT))) == [("m", "too dear")]


def test_this_months_rechecks_are_kept_free():
    entries, known = [entry("measured"), entry("new")], run("measured", days_ago=1)
    made = plan(entries, known, recheck_days=7, left=10.2)  # on March 16, 23 and 30
    assert (made.kept, made.next) == (pytest.approx(0.3), None)
    assert plan(entries, known, left=10.2).next.model == "new"
    assert "rechecks leave" in plan(entries, known, recheck_days=1, monthly_budget=12, left=12).steps[-1].reason


def test_a_short_context_skips_a_model_only_for_the_benchmarks_that_it_must_have():
    entries = [entry("tiny", context_length=1000), entry("small", context_length=4096)]
    made = plan(entries, run("small"), extras=("short", "long"))
    assert actions(made) == [("small", "add"), ("tiny", "unsuitable")]
    assert made.next.benchmarks == ("short",)
    local = listing(
        {"id": "vllm", "max_model_len": 2048}, {"id": "llama", "meta": {"n_ctx": 4096, "n_ctx_train": 8192}}
    )
    assert [each.context for each in local.models.values()] == [2048, 4096]


def test_what_an_operator_has_done_is_not_undone():
    known = (
        run("a", "withdrawn"),
        run("b", "paused", fault="Cancelled by its owner. Its calls are kept: retry to resume."),
        run("c", "held"),
        run("excluded", days_ago=99),
        run("e", dropped={"short": 1}),
    )
    entries = map(entry, ("a", "a:free", "b", "c", "excluded", "e"))
    made = dict(actions(plan(entries, *known, extras=("short",), exclude=("excluded",))))
    assert made == dict.fromkeys(("a", "b", "c", "excluded"), "by an operator") | {"a:free": "alias", "e": "done"}


@pytest.mark.parametrize(
    ("ids", "measured"),
    [
        (["p/m:free", "p/m", "p/m:nitro", "p/m-latest", "~p/m-latest"], ["p/m"]),
        (["p/m", "p/m-2026-01-05", "p/m-20260105"], ["p/m-2026-01-05"]),
        (["p/m", "p/m-2026-01-05", "p/m-2026-09"], ["p/m-2026-01-05", "p/m-2026-09"]),
        (["p/m:free"], ["p/m:free"]),
        (["openai/large", "google/large", "p/m-1.7b", "p/m-17b", "p/r", "p/r+", "m:8b", "m:70b", "p/r-0528"], None),
    ],
)
def test_one_name_of_each_model_is_measured(ids, measured):
    made = plan(entry(name, 0.1) for name in ids)
    assert {step.model for step in made.steps if step.action == "measure"} == set(measured or ids)
    assert {step.cause for step in made.steps} <= {None, "alias"}


def test_an_alias_of_a_measured_model_is_not_run():
    entries = [entry("p/m"), entry("p/m-2026-01-05"), entry("p/m-2026-06-01"), entry("p/best"), entry("p/new-name")]
    entries += [entry("p/renamed", canonical_slug="p/m-20260105"), entry("p/u"), entry("p/u-2027-03-10")]
    known = (
        run("p/m", record={"served": ("m-2026-01-05",)}),
        tried("p/best", served=("p/m-2026-01-05",)),
        run("p/u", days_ago=5),
    )
    made = plan(entries, *known)
    assert {step.model for step in made.steps if step.cause == "alias"} == {"p/m-2026-01-05", "p/best", "p/renamed"}
    assert all(step.reason.endswith(" p/m.") for step in made.steps if step.cause == "alias")


def test_a_name_that_cannot_be_measured_leaves_the_model_to_another():
    assert actions(plan([entry("m", 99), entry("m:free", 0)])) == [("m:free", "measure"), ("m", "too dear")]
    failed = run("m", "failed", record={"skip": Skip(reason="No.", until=NOW + DAY)})
    assert plan([entry("m"), entry("m:nitro")], failed).next.model == "m:nitro"
    assert plan([entry("m")], run("m-2026-01-05")).next.model == "m"  # it now leads to another


@pytest.fixture
def command(router, tmp_path):
    """Runs a command on a board whose roster names the router."""

    def ran(*arguments, more="", **options):
        text = f"base_url: {router.url}\napi_key_env: ROUTER_KEY\nmonthly_budget: 100\n{more}"
        (file := tmp_path / "roster.yaml").write_text(text)
        settings = {"JUDGEBOARD_ROSTER": str(file), "JUDGEBOARD_HOME": str(tmp_path / "home"), "ROUTER_KEY": KEY}
        return judgeboard(*arguments, **settings | options)

    return ran


@pytest.mark.parametrize("style", ["openrouter", "huggingface"])
def test_the_plan_for_a_thousand_models_is_short_and_costs_nothing(command, router, style, monkeypatch):
    router.style = style
    for at in range(1000):
        router.add(f"maker/model-{at}", price=(at % 50, at % 50), lists_price=at % 10 != 3)
    described = router._listed
    monkeypatch.setattr(router, "_listed", lambda *model: described(*model) | {"description": "x" * 2500})
    printed = command("roster").stdout
    assert "lists 1,000 models" in printed
    assert "and 90 more (no price)" in printed
    assert len(printed.splitlines()) < 60
    document = json.loads(command("roster", "--json").stdout)
    chosen = [each for each in document["models"] if each["step"] == "measure"]
    assert len(document["models"]) == 1000
    assert 90 < sum(each["forecast"] for each in chosen) <= 100
    assert (chosen[0]["model"], chosen[0]["benchmarks"]) == ("maker/model-959", list(SUITE))
    assert not router.calls


def test_the_command_reads_the_spending_from_the_hub_and_writes_nothing(command, router, hub):
    router.add("m")
    grant = Grant(month=month_of(datetime.now(UTC).timestamp()), dollars=95, billed={"m": 93})
    hub.add("team/board-state", {"spending.json": RosterState(grants={"g": grant}).spending_file()}, private=True)
    printed = command("roster", JUDGEBOARD_DATASET="team/board").stdout
    assert "$93.00 spent, $2.00 set aside, and $5.00 left of $100.00" in printed
    assert "does not fit what is left" in printed
    assert {method for method, _ in hub.requests} <= {"GET", "HEAD"}


def test_the_command_says_what_is_wrong(command, router):
    assert "Set JUDGEBOARD_ROSTER" in judgeboard("roster", status=2).stderr
    assert "lists no models" in command("roster", status=1).stderr
    router.add("maker/m")
    assert "No model matches 'm'. The server's ids are like 'maker/m'" in command("roster", more="models: m").stderr
    done = command("roster", ROUTER_KEY="")
    assert "ROUTER_KEY, which is not set" in done.stderr
    assert "maker/m" in done.stdout


@pytest.mark.parametrize("name", ["serve", "tick", "roster"])
def test_a_bad_roster_stops_the_start(command, router, name):
    assert "line 4: there is no field 'budget'" in command(name, more="budget: 5", status=2).stderr
    if name != "roster":
        assert "ROUTER_KEY, which is not set" in command(name, ROUTER_KEY="", status=2).stderr


@pytest.mark.parametrize(("status", "words"), [(401, "refused the key"), (404, "ends in /v1"), (503, "that it is up")])
def test_a_failed_listing_names_a_cure_and_not_the_server(router, status, words):
    router.outage = status
    with pytest.raises(ListingError, match=words) as refusal:
        read_listing(Roster(base_url=router.url, monthly_budget=1))
    assert "127.0.0.1" not in str(refusal.value)

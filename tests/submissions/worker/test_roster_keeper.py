"""The job that keeps a board current, against a router that keeps its own bill."""

import shutil
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from evaluator.core.errors import InputError
from evaluator.rechecking import recheck as rechecking
from submissions import service
from submissions.board import Board
from submissions.intake.access import Actor
from submissions.intake.fields import ActionFields
from submissions.intake.roster_runs import submission_id
from submissions.state.errors import RefusalError
from submissions.state.roster import spending_of
from submissions.state.settings import Settings
from submissions.state.submission import BOARD
from submissions.worker.roster import probes
from tests.support import simulate
from tests.support.endpoint import KEY
from tests.support.processes import Api, wait_for

CALLS = 96  # on one benchmark
OPERATOR = Actor(on_command_line=True)


class World:
    def __init__(self, folder, router, benchmarks, clock):
        self.folder, self.router, self.benchmarks, self.clock = folder, router, benchmarks, clock
        self.settings = {}

    def open(self, home="home", benchmarks="small", budget=10, more=""):
        roster = self.folder / "roster.yaml"
        roster.write_text(
            f"base_url: {self.router.url}\napi_key_env: ROUTER_KEY\nbenchmarks: [{benchmarks}]\n"
            f"monthly_budget: {budget}\n{more}"
        )
        settings = Settings(home=self.folder / home, benchmarks=self.benchmarks, roster=roster, **self.settings)
        self.board = Board(settings)
        return self

    def tick(self, days=0):
        """Returns the number of paid calls."""
        before = len(self.router.charges)
        self.clock.shift(timedelta(days=days))
        self.board.tick()
        return len(self.router.charges) - before

    def rows(self, model):
        return {row.benchmark: row for row in self.board.dataset.snapshot.rows_of(submission_id(model))}

    def step(self, model):
        return next(step for step in self.board.roster_view().plan.steps if step.model == model)

    def submission(self, model):
        return self.board.home.queue.get(submission_id(model))

    def act(self, model, action, actor=OPERATOR, **fields):
        return service.act(self.board, actor, submission_id(model), action, ActionFields(**fields))

    def after_calls(self, count, action):
        last = len(self.router.charges) + count
        self.router.on_call = lambda _: len(self.router.charges) == last and action()


def borrow_for_good(storage):
    """As a tick does that never ends."""
    storage._lease.claiming = True
    storage.back_up(now=True)


@pytest.fixture(scope="module")
def second(tmp_path_factory):
    return simulate.small_benchmark(tmp_path_factory.mktemp("benchmarks") / "second")


@pytest.fixture
def world(tmp_path, router, small, second, cleanup, monkeypatch, only_named_benchmarks):
    monkeypatch.setenv("ROUTER_KEY", KEY)
    monkeypatch.setattr("evaluator.judges.running.retries.FIRST_WAIT", 0.001)
    clock = cleanup.enter_context(time_machine.travel(datetime(2027, 1, 4, tzinfo=UTC)))
    return World(tmp_path, router, [str(small.folder), str(second.folder)], clock)


def test_rows_have_the_year_in_the_routers_list(world, router):
    router.add("acme/old", created=int(datetime(2024, 5, 1, tzinfo=UTC).timestamp()))
    router.add("local/loaded", lists_price=False)
    world.open(more='prices: {"local/*": [0.1, 0.4]}').tick()
    world.open(benchmarks="small, second", more='prices: {"local/*": [0.1, 0.4]}').tick()
    assert {name: row.year for name, row in world.rows("acme/old").items()} == {"small": 2024, "second": 2024}
    assert world.rows("local/loaded")["small"].year is None


def test_models_are_measured_once_and_failures_leave_nothing_in_the_queue(world, router):
    router.add("acme/good", served="acme/good-2026-01-01")
    world.open().board.tick(with_runs=False)
    assert (router.count, world.board.roster_view().plan) == (0, None)
    assert world.tick() == CALLS, "the run reuses the trial's calls"
    assert world.rows("acme/good")["small"].by_board

    router.add("acme/newest", served="acme/good-2026-01-01")
    router.add("acme/thinker", reasoning=400, price=(1, 400))
    babbler = router.add("acme/babbler", says="Who can say?")
    router.add("acme/embed", chats=False)
    for status in (403, 404, 429, 500):
        router.add(f"acme/e{status}", status=status)
    assert world.tick(1) == 15
    assert "another name for acme/good" in world.step("acme/newest").reason
    assert "too dear" in world.step("acme/thinker").reason
    assert [world.step(f"acme/{name}").action for name in ("babbler", "embed", "e404", "e429")] == [
        *["skip"] * 3,
        "wait",
    ]
    assert len(world.board.home.queue.owned_by(BOARD)) == 1
    assert world.board.health().status == "ok"
    for name in ("embed", "e403", "e404", "e429"):
        router.retire(f"acme/{name}")
    assert world.tick(20) == 0

    router.models["acme/e500"].status = babbler.says = None
    babbler.price = (2, 4)
    assert world.tick(1) == 2 * CALLS


def test_a_changed_model_is_measured_afresh_and_replaces_its_rows_together(world, router, hub):
    model, world.settings = router.add("acme/m"), {"dataset": "team/board"}
    world.open(benchmarks="small, second").tick()
    before = world.rows("acme/m")
    assert world.tick(29) == 0
    assert world.tick(2) == CALLS
    assert world.rows("acme/m") == before

    model.skill, commits = 0.1, len(hub.commits)
    shutil.rmtree(world.folder / "home")
    world.open("new", benchmarks="small, second").board.storage.take_over()
    world.board.storage.back_up(now=True)
    assert world.tick(31) == 4 * CALLS, "two samples, and both benchmarks"
    for name, row in world.rows("acme/m").items():
        assert row.id == before[name].id
        assert [each.figures for each in row.history] == [before[name]._shown_figures]
    with_scores = [[path for path in changes if "acme-m" in path] for _, changes in hub.commits[commits:]]
    assert [len(paths) for paths in with_scores if paths] == [2]
    assert world.tick(1) == 0


@pytest.mark.slow
def test_an_alarm_that_a_second_sample_does_not_confirm_costs_no_run(world, router, monkeypatch):
    router.add("acme/m")
    world.open().tick()

    def alarmed(*arguments, second_sample, **options):
        found = rechecking.recheck(*arguments, second_sample=second_sample, **options)
        return found if second_sample else found.model_copy(update={"changed": True, "reasons": ["By chance."]})

    monkeypatch.setattr(probes, "recheck", alarmed)
    assert world.tick(31) == 2 * CALLS
    assert world.submission("acme/m").revision == 1


def test_ticks_that_each_have_a_new_disk_keep_the_roster_until_a_site_does(world, router, hub, monkeypatch):
    monkeypatch.setattr("submissions.hub.storage.GRACE_SECONDS", 0.5)
    world.settings = {"dataset": "team/board", "interval": 0.2}
    router.add("acme/first")
    assert world.open("one").tick() == CALLS

    router.add("acme/unfinished")
    killed = world.open("two").board
    killed.load()
    borrow_for_good(killed.storage)
    assert killed.worker.keeper.step()
    killed.storage.back_up(now=True)
    assert world.open("three").tick() == 0, "the other tick may still be at work"
    assert not world.board.storage.may_keep_roster

    router.add("acme/last")
    assert world.open("four").tick(1) == 2 * CALLS
    assert world.rows("acme/unfinished")
    assert world.board.roster_view().spending.left <= 10 - router.bill()

    site = world.open("site").board.storage
    site.take_over()
    site.back_up(now=True)
    router.add("acme/for-the-site")
    assert world.open("five").tick(1) == 0
    assert not world.board.storage.may_keep_roster


@pytest.mark.slow
def test_a_tick_whose_loan_another_takes_spends_no_more_than_its_grant(world, router, hub):
    world.settings = {"dataset": "team/board"}
    world.open("one").tick()
    router.add("acme/m", price=(100, 400))
    other = world.open("other").board.storage
    other.pull()
    world.after_calls(10, lambda: threading.Thread(target=borrow_for_good, args=(other,)).start())
    assert 10 <= world.open("two").tick() < CALLS
    other.pull()
    assert spending_of(other._home.queue.roster(), 10).left <= 10 - router.bill() + 1e-9


def test_a_recheck_that_cannot_tell_is_not_paid_for_daily(world, router):
    model = router.add("acme/m")
    world.open().tick()
    world.after_calls(20, lambda: setattr(model, "status", 404))
    assert 0 < world.tick(31) < CALLS
    model.status = None
    assert (world.tick(1), world.tick(3)) == (0, CALLS)


@pytest.mark.parametrize("change", ["name", pytest.param("scores", marks=pytest.mark.slow)])
def test_a_model_that_changes_during_its_run_is_not_mixed(world, router, change):
    model = router.add("acme/m", skill=1)
    world.after_calls(50, lambda: setattr(model, *(("served", "acme/next") if change == "name" else ("status", 404))))
    world.open().tick()
    if change == "scores":
        assert world.submission("acme/m").status == "paused"
        model.status, model.skill = None, 0
        world.tick(2)
    assert world.submission("acme/m").measurement
    mixed = world.board.dataset.scores(world.rows("acme/m")["small"]).digest
    world.open("clean").tick()
    assert world.board.dataset.scores(world.rows("acme/m")["small"]).digest == mixed


@pytest.mark.slow
def test_failed_calls_that_cost_a_rank_are_made_again(world, router):
    model = router.add("acme/m")
    world.after_calls(30, lambda: setattr(model, "status", 400))
    world.open().tick()
    world.tick(0.1)
    world.tick(0.3)
    assert world.rows("acme/m")["small"].reason
    model.status = None
    world.tick(0.55)
    assert world.rows("acme/m")["small"].reason is None
    assert len(router.charges) == CALLS


def test_only_a_model_that_leaves_the_list_is_retired(world, router):
    for name in "abc":
        router.add(f"acme/{name}")
    world.open().tick()
    models = dict(router.models)
    router.models = {"acme/c": models["acme/c"]}
    world.tick(1)
    assert "under half" in world.board.health().problems[0]
    assert not world.rows("acme/a")["small"].retired

    router.models["acme/b"] = models["acme/b"]
    assert world.open(more="exclude: [acme/b]").tick(1) == 0
    assert [world.rows(name)["small"].retired for name in models] == ["2027-01-06", None, None]
    router.models = models
    assert world.tick(1) == 0
    assert not world.rows("acme/a")["small"].retired


@pytest.mark.parametrize(
    "fault", ["key", *(pytest.param(each, marks=pytest.mark.slow) for each in ("outage", "credit", "providers"))]
)
def test_a_fault_of_the_server_is_reported_and_held_against_no_model(world, router, fault):
    models = [router.add(f"acme/{name}", status={"credit": 402, "providers": 503}.get(fault)) for name in "abc"]
    router.outage, router.key = 503 if fault == "outage" else None, "another" if fault == "key" else KEY
    world.open(benchmarks="small", budget=10)
    for _ in range(3):
        world.tick(1)
        health = world.board.health()
        assert (health.status, world.board.notices()) == ("degraded", ())
        assert health.problems[0].startswith("The roster is stuck.")
        assert not [secret for secret in ("127.0.0.1", KEY, "$") if secret in health.model_dump_json()]
    router.outage, router.key = None, KEY
    for model in models:
        model.status = None
    assert world.tick(0.1) == 3 * CALLS
    assert world.board.health().status == "ok"


@pytest.mark.slow
def test_a_run_that_the_budget_pauses_goes_on_next_month_and_is_not_stuck(world, router):
    model = router.add("acme/m", price=(10, 40))
    world.after_calls(10, lambda: setattr(model, "reasoning", 400))
    world.clock.move_to(datetime(2027, 1, 31, 20, tzinfo=UTC))
    world.open(budget=1).tick()
    assert (world.submission("acme/m").status, world.board.health().status) == ("paused", "ok")
    with pytest.raises(InputError, match="monthly budget"):
        world.act("acme/m", "retry", budget=50)
    world.act("acme/m", "retry")
    world.tick()
    assert world.submission("acme/m").status == "paused"
    world.tick(0.5)
    assert (world.submission("acme/m").status, len(router.charges)) == ("published", CALLS)
    assert max(router.monthly_bills().values()) <= 1


def test_another_realization_shows_in_the_plan_and_costs_nothing_once_taken_back(world, router):
    router.add("acme/m")
    world.open().tick()
    assert world.open(more="realization: likert").step("acme/m").action == "measure_again"
    world.board.load()
    assert world.board.worker.keeper.begin()
    assert world.open().tick() == 0


def test_a_trial_says_nothing_of_the_cost_of_another_realization(world, router):
    router.add("acme/thinker", reasoning=400, price=(1, 400))
    world.open().tick()
    assert world.step("acme/thinker").cause == "too dear"
    assert world.open(more="realization: likert").step("acme/thinker").action == "measure"


@pytest.mark.parametrize(("more", "cause"), [('models: ["acne/*"]', "match none"), ("", "skips every one")])
def test_a_roster_that_can_measure_nothing_is_stuck(world, router, more, cause):
    router.add("acme/m", lists_price=False)
    world.open(more=more).tick()
    (problem,) = world.board.health().problems
    assert cause in problem
    router.add("acne/m")
    assert world.board.worker.keeper.begin()
    assert world.board.health().status == "ok"


def test_what_an_operator_stops_stays_stopped(world, router):
    router.add("acme/m")
    world.after_calls(20, lambda: (world.act("acme/m", "cancel"), time.sleep(0.3)))
    world.open().tick()
    assert (world.tick(40), world.submission("acme/m").status) == (0, "paused")
    with pytest.raises(RefusalError, match="only an operator"):
        world.act("acme/m", "withdraw", Actor(user=BOARD))
    world.act("acme/m", "withdraw")
    assert (world.tick(40), world.submission("acme/m").status) == (0, "withdrawn")


@pytest.mark.slow
def test_a_visitors_name_blocks_nothing_and_added_benchmarks_cost_only_their_own_calls(world, router, second):
    router.add("acme/m")
    world.open().tick()
    file = simulate.score_file(world.folder / "second.csv", second, simulate.judge(second, 1))
    Api.of(world.board).submit(file, "acme/m", benchmark="second")
    assert world.open(benchmarks="small, second").tick() == CALLS
    assert [row.judge.name for row in world.rows("acme/m").values()] == ["acme/m (board)"] * 2


@pytest.mark.slow
def test_a_run_on_a_benchmark_that_is_gone_holds_nothing_up(world, router):
    router.add("acme/m")
    world.open(benchmarks="second").board.load()
    assert world.board.worker.keeper.step()
    world.board.worker.allowance.settle()
    world.benchmarks.pop()
    assert world.open().tick() == CALLS
    assert list(world.rows("acme/m")) == ["small"]


@pytest.mark.slow
def test_a_site_takes_the_newer_list_of_a_tick_beside_it(world, router):
    router.add("acme/a"), router.add("acme/b", chats=False)
    site = world.open().board
    world.tick()
    router.retire("acme/a")
    world.open().tick()
    site.worker.keeper.step()
    assert world.submission("acme/a").retired


@pytest.mark.slow
def test_a_held_model_waits_for_the_operator_and_costs_nothing_meanwhile(world, router, monkeypatch):
    monkeypatch.setattr("submissions.worker.screening.doubts", lambda _, row, *__: ["Too good."] * ("held" in row.id))
    router.add("acme/other"), router.add("acme/held")
    assert world.open().tick() == 2 * CALLS
    assert (world.tick(20), world.board.health().held, world.board.health().status) == (0, 1, "ok")
    world.act("acme/held", "release")
    assert world.tick() == 0
    assert world.rows("acme/held")


@pytest.mark.slow
def test_rows_count_as_measured_after_the_queue_is_lost(world, router):
    router.add("acme/m")
    world.open().tick()
    shutil.copytree(world.folder / "home/dataset", world.folder / "new/dataset")
    assert world.open("new").tick(1) == 0
    assert world.tick(31) == CALLS
    assert world.submission("acme/m").revision == 1


@pytest.mark.slow
def test_a_served_board_reads_the_list_daily(world, router):
    router.add("acme/first")
    with world.open().board.serving():
        wait_for(lambda: world.rows("acme/first"))
        router.add("acme/later")
        world.clock.shift(timedelta(hours=25))
        wait_for(lambda: world.rows("acme/later"))
    assert world.board.roster_view().spending.spent == pytest.approx(router.bill())

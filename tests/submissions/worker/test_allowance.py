"""The roster's monthly budget, held against the mock router's own bill."""

import asyncio
import os
import secrets
import signal
import threading
import time
from datetime import UTC, datetime

import pytest
import time_machine
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluator.judges.failures import NEEDS_PRICE, RunStoppedError
from evaluator.judges.progress import Watcher
from evaluator.judges.running.driver import Driver
from evaluator.judges.running.run import open_run
from submissions.board import Board
from submissions.state.queue import Facts
from submissions.state.roster import (
    MONTH_SPENT,
    NO_GRANT,
    NOT_ON_ROSTER,
    SPENDING,
    Grant,
    ModelRecord,
    RosterState,
    month_of,
    spending_of,
)
from submissions.state.salvage import salvage_queue
from submissions.state.settings import Settings
from submissions.state.submission import BOARD, Details, Part, Submission
from submissions.worker.repair import damage
from submissions.worker.roster.allowance import LEAST_SHARE, MOST_SHARE
from submissions.worker.runs import Runs
from tests.submissions.helpers import REPO, STATE
from tests.support import builtin, forks
from tests.support.endpoint import KEY, stated_quality
from tests.support.processes import wait_for

pytestmark = pytest.mark.usefixtures("only_named_benchmarks")

MODEL = "acme/one"
CALLS = 96


class Spender:
    """A board without its schedule, so that a test decides what it pays for."""

    def __init__(self, settings):
        self.board = Board(settings)
        self.home, self.storage, self.queue = self.board.home, self.board.storage, self.board.home.queue
        self.runs = Runs(self.home, self.storage)
        self.allowance = self.runs.allowance

    def take_over(self):
        self.storage.take_over()
        self.storage.back_up(now=True)
        self.storage.pull()
        return self

    @property
    def spending(self):
        return spending_of(self.queue.roster(), self.home.roster.monthly_budget)

    def spend(self):
        """Judges `small` afresh, and gives the fault that stopped it, if any."""
        roster, file = self.home.roster, self.home.path / f"{secrets.token_hex(4)}.sqlite"
        try:
            with (
                self.allowance.spending(MODEL) as cap,
                open_run(self.home.benchmarks["small"], roster.config(MODEL), file, key=KEY) as run,
            ):
                Driver([run], Watcher(), cap=cap).finish()
        except RunStoppedError as stop:
            return stop.fault
        return None

    def spend_all(self):
        return next(fault for fault in (self.spend() for _ in range(20)) if fault)

    def submit(self, **changes):
        fields = {"origin": "run", "owner": BOARD, "details": Details(name=MODEL), "accepted": (time.time(),)}
        endpoint, parts = self.home.roster.config(MODEL).model_copy(update=changes), (Part(benchmark="small"),)
        submission = Submission(id=secrets.token_hex(6), endpoint=endpoint, parts=parts, **fields)
        return self.queue.save(submission.numbered(1), requested=True).id

    def run(self, submission_id):
        self.queue.set_local(submission_id, not_before=0)
        self.runs.start_due()
        assert self.runs.wait(60)
        return self.queue.get(submission_id)


@pytest.fixture(autouse=True)
def clock():
    with time_machine.travel(datetime(2027, 1, 15, tzinfo=UTC)) as traveller:
        yield traveller


@pytest.fixture
def model(router):
    """Its replies cost as much as they may, so that a reservation is not much more than a call."""
    return router.add(MODEL, price=(1, 20), reasoning=490)


@pytest.fixture
def settings_of(tmp_path, small, router, model, monkeypatch):
    monkeypatch.setenv("ROUTER_KEY", KEY)

    def made(home="home", budget=0.5, more="benchmarks: [small]", **overrides):
        file = tmp_path / f"roster-{secrets.token_hex(2)}.yaml"
        file.write_text(f"base_url: {router.url}\napi_key_env: ROUTER_KEY\nmonthly_budget: {budget}\n{more}\n")
        return Settings(home=tmp_path / home, benchmarks=[str(small.folder)], roster=file, **overrides)

    return made


@pytest.fixture
def spender(settings_of, cleanup):
    def opened(*arguments, **options):
        cleanup.callback((each := Spender(settings_of(*arguments, **options))).runs.close)
        return each

    return opened


@pytest.fixture
def on_hub(spender, hub):
    return lambda *arguments, **options: spender(*arguments, dataset=REPO, **options).take_over()


@pytest.mark.parametrize("states_cost", [True, False])
def test_the_budget_is_nearly_used_and_not_passed_and_the_count_is_the_bill(spender, router, states_cost):
    router.states_cost = states_cost
    board = spender()
    assert board.spend() == MONTH_SPENT
    board.allowance.settle()
    assert 0.47 < router.bill() <= 0.5
    assert board.spending.by_model == {MODEL: pytest.approx(router.bill())}
    assert board.spending.set_aside == 0
    assert board.queue.roster().record(MODEL).next_call > board.allowance.left()


def test_calls_go_out_together_and_a_whole_budget_takes_few_commits(on_hub, router, hub):
    together = peak = 0

    async def count(_):
        nonlocal together, peak
        peak = max(peak, together := together + 1)
        await asyncio.sleep(0.02)
        together -= 1

    router.on_call = count
    board = on_hub(budget=2)
    assert board.spend_all() == MONTH_SPENT
    assert 1.97 < router.bill() <= 2
    assert peak >= 8
    assert len(hub.commits) <= 18


def test_a_budget_below_one_call_makes_no_call_and_no_commit(on_hub, router, hub):
    board = on_hub(budget=0.005)
    commits = len(hub.commits)
    assert board.spend() == MONTH_SPENT
    assert (router.charges, len(hub.commits), board.queue.roster().grants) == ([], commits, {})


@pytest.mark.parametrize("states_cost", [True, False])
@pytest.mark.parametrize("first_price", [(0.3, 7), (0, 0)])
def test_a_price_that_rises_during_a_run_is_counted(spender, router, model, states_cost, first_price):
    def rise(_):
        if len(router.charges) == 20:
            model.price = (1, 20)

    model.price, router.on_call, router.states_cost = first_price, rise, states_cost
    board = spender()
    assert board.spend_all() == MONTH_SPENT
    assert 0.25 < router.bill() <= 0.5
    assert board.spending.spent >= router.bill() - 1e-9


def test_a_stated_cost_counts_over_a_low_price_in_the_roster(spender, router):
    board = spender(more="benchmarks: [small]\nprices: {'acme/*': [0.01, 0.01]}")
    assert board.spend() == MONTH_SPENT
    assert board.spend() == MONTH_SPENT  # a new job remembers what a call may cost
    assert 0.45 < router.bill() <= 0.5


def test_reasoning_that_is_billed_beyond_the_limit_is_reserved_for(spender, router, model):
    def without_limit(seen):
        seen.body.pop("max_tokens")
        return answer(seen)

    answer, model.reasoning, router.states_cost = router.script, 3000, False
    router.script = without_limit
    board = spender()
    assert (board.spend(), board.spend()) == (MONTH_SPENT, MONTH_SPENT)
    assert 0.35 < router.bill() <= 0.5


def test_a_model_without_a_price_or_a_listing_is_not_called(spender, router, model, clock):
    board, model.lists_price = spender(), False
    assert board.spend() == NEEDS_PRICE
    router.outage = 503
    assert board.spend() == NO_GRANT
    assert "no list of models" in board.allowance.problem
    assert not router.charges
    clock.shift(3600)
    assert board.allowance.problem is None  # nothing waits any more


def _spend_in_process(settings, environment, now):
    os.environ.update(environment)
    with builtin.left_out(), time_machine.travel(now):
        Spender(settings).take_over().spend()


def killed_at(call, settings, router):
    process = forks.fork_server().Process(target=_spend_in_process, args=(settings, dict(os.environ), time.time()))
    router.on_call = lambda _: len(router.charges) == call and os.kill(process.pid, signal.SIGKILL)
    process.start()
    process.join(90)
    assert process.exitcode == -signal.SIGKILL


@pytest.mark.slow
def test_a_kill_counts_the_calls_in_flight_and_frees_the_rest_of_the_grant(spender, settings_of, router):
    killed_at(30, settings_of(budget=100), router)
    board = spender(budget=100)
    assert board.spending.set_aside > 100 * LEAST_SHARE - router.bill()
    assert router.bill() <= 100 - board.allowance.left() < router.bill() + 0.3
    assert board.spending.set_aside == 0


def test_a_lost_disk_forfeits_one_small_grant_and_the_run_goes_on_by_itself(on_hub, router, hub):
    lost, gate = on_hub("lost", budget=2), threading.Event()
    run = lost.submit()

    async def lose_disk(_):
        if len(router.charges) >= 50:
            hub.before = lambda *_: 503  # nothing more of this board reaches the Hub
            gate.set()

    router.on_call = lose_disk
    lost.run(run)
    assert gate.is_set()
    hub.before, router.on_call = lambda *_: None, lambda _: None
    paid = router.bill()
    new = on_hub("new", budget=2)
    assert paid <= 2 - new.allowance.left() <= paid + 2 * MOST_SHARE + 0.02
    assert new.run(run).scored
    assert len(router.charges) < CALLS + 35  # the grants' commits saved the earlier calls
    assert new.spend_all() == MONTH_SPENT
    assert router.bill() <= 2
    assert not any(KEY.encode() in content for _, changes in hub.commits for content in changes.values() if content)
    assert KEY.encode() not in (new.home.path / "board.sqlite").read_bytes()


def test_a_board_that_stops_in_good_order_loses_nothing_with_its_disk(on_hub, router):
    old = on_hub("old", budget=10)
    old.spend()
    old.runs.close()
    old.storage.flush()
    assert on_hub("new", budget=10).allowance.left() == pytest.approx(10 - router.bill())


def test_no_call_is_made_until_the_hub_has_confirmed_the_grant(on_hub, router, hub):
    board = on_hub(budget=10)
    run = board.submit()
    hub.before = lambda *_: 503
    assert board.run(run).wants_calls
    assert "503" in board.allowance.problem
    hub.before, hub.after = lambda *_: None, lambda _, path: "/commit/" in path and 500
    assert board.run(run).wants_calls
    assert not router.charges
    hub.after = lambda *_: None
    assert board.run(run).scored
    assert board.allowance.problem is None
    assert board.allowance.left() == pytest.approx(10 - router.bill())


def test_no_call_is_made_while_the_commits_are_used_up(on_hub, router):
    board = on_hub()
    board.queue.update_facts(Facts(budget_full_at=time.time() + 3600))
    assert (board.spend(), router.charges) == (NO_GRANT, [])


def test_a_replaced_board_finishes_only_its_grant_and_hands_back_the_rest(on_hub, router):
    old = on_hub("old", budget=2)
    old.spend()
    new = on_hub("new", budget=2)
    faults = []
    rival = threading.Thread(target=lambda: faults.append(old.spend_all()))
    rival.start()
    assert new.spend_all() == MONTH_SPENT
    rival.join()
    assert faults == [NO_GRANT]
    assert router.bill() <= 2
    for board in (old, new):
        board.runs.close()
        board.storage.flush()
    assert (new.spending.spent, new.spending.set_aside) == (pytest.approx(router.bill()), 0)
    assert old.take_over().allowance.left() == pytest.approx(2 - router.bill())


def test_a_command_that_borrows_the_repos_gets_no_grant(on_hub, spender, router):
    on_hub("site")
    command = spender("elsewhere", dataset=REPO)
    command.storage.pull()
    with command.storage.borrow():
        command.storage.back_up(now=True)
        assert (command.spend(), router.charges) == (NO_GRANT, [])


def test_two_processes_on_one_home_folder_take_turns(spender, router):
    site, tick = spender(budget=1.5), spender(budget=1.5)
    assert site.spend() is None
    assert tick.spend() == NO_GRANT
    assert tick.allowance.left() < site.allowance.left()  # it leaves the other's grant alone
    site.allowance.settle()
    assert tick.spend() == MONTH_SPENT
    assert 1.47 < router.bill() <= 1.5


@pytest.mark.parametrize(("damaged", "is_known"), [(["state.json"], True), (["state.json", SPENDING], False)])
def test_a_repair_of_the_private_repo_frees_no_money(on_hub, spender, router, hub, damaged, is_known):
    old = on_hub("old", budget=10)
    old.spend()
    old.runs.close()
    old.storage.flush()
    hub.dataset(STATE).commit(dict.fromkeys(damaged, b"{"))
    assert [each.mend().mended for each in damage.in_backup(spender("mender", dataset=REPO).board)] == [True]
    assert on_hub("new", budget=10).allowance.left() == pytest.approx(10 - router.bill() if is_known else 0)


@pytest.mark.parametrize("salvaged", [True, False])
def test_a_folder_board_keeps_its_spending_without_its_database(spender, settings_of, router, salvaged):
    old = Spender(settings_of(budget=10))
    old.spend()
    old.runs.close()
    old.storage.flush()
    database = old.home.path / "board.sqlite"
    database.write_bytes(b"x" * 5000)
    salvage_queue(database) if salvaged else database.unlink()
    assert spender(budget=10).take_over().allowance.left() == pytest.approx(10 - router.bill())


def test_neither_a_withdrawal_nor_a_lowered_budget_frees_money(spender, router):
    board = spender(budget=2)
    submission = board.run(board.submit())
    board.queue.save(submission.after("withdrawn"))
    board.home.delete_unused_files(submission.id)
    board.runs.close()
    assert not board.home.run_folder(submission.id).run_files()
    assert board.allowance.left() == pytest.approx(2 - router.bill())
    assert (spender(budget=0.5).spend(), len(router.charges)) == (MONTH_SPENT, CALLS)


def test_a_paused_run_goes_on_next_month_and_no_retry_gets_round_the_budget(spender, router, clock):
    board = spender(budget=0.6)
    paused = board.run(board.submit(budget=1000))
    assert (paused.status, paused.fault) == ("paused", MONTH_SPENT)
    board.queue.save(paused.after("retried"))
    paused = board.run(paused.id)
    assert paused.fault == MONTH_SPENT
    board.queue.save(paused.after("retried"))
    clock.move_to(datetime(2027, 2, 1, tzinfo=UTC))
    assert board.run(paused.id).scored
    assert len(router.charges) == CALLS
    assert max(router.monthly_bills().values()) <= 0.6


def test_no_call_is_sent_just_before_a_month_ends(spender, router, clock):
    clock.move_to(datetime(2027, 1, 31, 23, 59, tzinfo=UTC))
    assert (spender().spend(), router.charges) == (NO_GRANT, [])


@pytest.mark.slow
def test_calls_in_flight_when_the_clock_jumps_count_in_the_new_month(spender, router, clock):
    router.on_call = lambda _: len(router.charges) == 20 and clock.move_to(datetime(2027, 2, 2, tzinfo=UTC))
    board = spender(budget=1)
    assert board.spend_all() == MONTH_SPENT
    assert 0.8 < router.bill(month="2027-02") <= board.spending.spent + 1e-9 <= 1


def test_the_key_and_own_texts_go_only_where_the_roster_says_now(spender, endpoint, router):
    board, other = spender(), endpoint(stated_quality)
    assert board.run(board.submit(base_url=other.url)).fault == NOT_ON_ROSTER
    board.home.roster = board.home.roster.model_copy(update={"benchmarks": ("llmbar",)})
    assert board.run(board.submit()).fault == NOT_ON_ROSTER
    assert (other.count, router.count) == (0, 0)


def test_the_roster_makes_one_run_at_a_time_and_takes_no_visitors_slot(spender, endpoint, router):
    released = threading.Event()

    async def hold(_):
        while not released.is_set():
            await asyncio.sleep(0.01)

    router.on_call, visited = hold, endpoint(stated_quality)
    board = spender(budget=10, max_runs=1, allow_hosts=[visited.host])
    first, second, visitors = board.submit(), board.submit(), board.submit(base_url=visited.url)
    board.queue.save(board.queue.get(visitors).model_copy(update={"owner": "ada"}))
    assert (board.queue.backlog().size, board.queue.backlog(visitors=True).size) == (3, 1)
    try:
        board.runs.start_due()
        wait_for(lambda: board.queue.get(visitors).scored)
        assert [board.queue.get(each).status for each in (first, second)] == ["running", "queued"]
    finally:
        released.set()


def test_a_stale_settlement_frees_nothing_of_a_grant_that_was_raised_since():
    stale = Grant(month="2027-01", dollars=1, billed={MODEL: 0.2}, settled=True)
    assert stale.merged(Grant(month="2027-01", dollars=1)).counted == 0.2
    assert stale.merged(Grant(month="2027-01", dollars=3)).counted == 3


def test_old_months_grants_are_dropped(clock):
    state = RosterState(grants={month: Grant(month=month) for month in ("2026-09", "2026-12", "2027-01")})
    assert list(RosterState().merged(state).grants) == ["2026-12", "2027-01"]


_amounts = st.sampled_from([0.0, 0.5, 2.0])
_names = st.sampled_from("ab")
_grants = st.builds(
    Grant, month=st.just("2027-01"), dollars=_amounts, billed=st.dictionaries(_names, _amounts), settled=st.booleans()
)
_records = st.builds(ModelRecord, version=st.integers(0, 1), changed=st.booleans())
_states = st.builds(RosterState, grants=st.dictionaries(_names, _grants), models=st.dictionaries(_names, _records))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(_states, _states, _states)
def test_copies_merge_alike_in_any_order_and_lose_no_spending(first, second, third):
    assert month_of(time.time()) == "2027-01"
    merged = first.merged(second).merged(third)
    assert merged == third.merged(second.merged(first)) == merged.merged(second)
    assert spending_of(merged, 100).spent >= max(spending_of(each, 100).spent for each in (first, second, third))

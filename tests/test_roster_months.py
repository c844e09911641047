"""Months in the life of a board with a roster, seen as its operator, its visitors and the router's bill see them."""

import asyncio
import json
import os
import random
import time
from datetime import UTC, datetime, timedelta
from itertools import groupby
from xml.etree import ElementTree

import pytest
import time_machine

from submissions.board import Board
from submissions.state.settings import Settings
from tests.support import clock, simulate
from tests.support.endpoint import KEY, stated_quality
from tests.support.processes import Api, Site, judgeboard, start, wait_for

BUDGET = 10
BENCHMARKS = ("small", "large")
CALLS = 12 * 8 + 10 * 16
SERVE, TICK = ("serve", "--port", 0), ("tick",)
FEED = "/v1/news.atom"
ATOM = "{http://www.w3.org/2005/Atom}"


def priced(dollars):
    """The price at which a model that does not reason at length costs about so much on both benchmarks."""
    return 10 * dollars, 40 * dollars


def date(month, day, hour=9):
    return datetime(2027, month, day, hour, tzinfo=UTC)


class World:
    """A router, the Hub and a clock. A board is named by its home folder, and `home` is the present one."""

    def __init__(self, folder, router, hub, time_now, cleanup):
        self.folder, self.router, self.hub, self.clock, self._cleanup = folder, router, hub, time_now, cleanup
        self.home, self.printed = folder / "first", []

    def add(self, name, dollars, **fields):
        return self.router.add(name, price=priced(dollars), **{"reasoning": 50, "skill": 0.6} | fields)

    def run(self, *arguments, **settings):
        done = judgeboard(*arguments, JUDGEBOARD_HOME=self.home, **settings)
        self.printed.append(done.stdout + done.stderr)
        return done.stdout

    def tick_until(self, until):
        """Tomorrow, and then every few days, as cron would."""
        step = timedelta(days=1)
        while self.clock.now.date() < until.date():
            self.clock.move_to(min(until, (self.clock.now + step).replace(hour=9, minute=0)))
            step = timedelta(days=5)
            self.run("tick")
            self.check_bill()

    def serve(self, **settings):
        self._cleanup.callback((site := Site(self.home, **settings)).kill)
        return site

    def start(self, *arguments, home=None):
        log = self.folder / f"{time.monotonic_ns()}.log"
        self._cleanup.callback((process := start(*arguments, log=log, JUDGEBOARD_HOME=home or self.home)).kill)
        return process

    def lose_disk(self, new_home):
        """The old folder stays where no board looks, to be searched for the key."""
        self.home.rename(self.home.with_suffix(".lost"))
        self.home = self.folder / new_home

    def look(self):
        """The routes of a board that only reads."""
        api = Api.of(Board(Settings(home=self.home)))
        api.board.load()
        return api

    def plan(self):
        calls = self.router.count
        plan = json.loads(self.run("roster", "--json"))
        assert self.router.count == calls, "printing the plan makes no call"
        return plan | {"models": {step["model"]: step for step in plan["models"]}}

    def ranked(self):
        judges = self.look().http.get("/v1/overall.json", params={"benchmarks": ",".join(BENCHMARKS)}).json()["judges"]
        return sorted(judge["name"] for judge in judges if judge["by_board"] and judge["rank"])

    def calls(self, model):
        return len(self.router.paid_calls(model))

    def print_history(self):
        """For whoever reads a failure."""
        for (day, model), charges in groupby(self.router.charges, lambda each: (each.day, each.model)):
            dollars = [each.dollars for each in charges]
            print(f"{day} {model}: {len(dollars)} calls, ${sum(dollars):.2f}")
        print(self.clock.now, self.run("roster"), *(log.read_text() for log in self.folder.glob("*.log")), sep="\n")

    def check_bill(self):
        assert max(self.router.monthly_bills().values(), default=0) <= BUDGET, self.router.monthly_bills()

    def check_key_is_nowhere(self):
        on_hub = [content for _, changes in self.hub.commits for content in changes.values() if content]
        stored = [file.read_bytes() for file in self.folder.rglob("*") if file.is_file()]
        assert on_hub
        assert not [content for content in (*on_hub, *stored, *map(str.encode, self.printed)) if b"planted" in content]


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return simulate.small_benchmark(tmp_path_factory.mktemp("benchmarks") / "large", instructions=10, systems=16)


@pytest.fixture
def world(tmp_path, router, hub, small, large, cleanup, monkeypatch, only_named_benchmarks):
    (tmp_path / "roster.yaml").write_text(
        f"base_url: {router.url}\n"
        "api_key_env: ROUTER_KEY\n"
        'models: ["acme/*"]\n'
        'exclude: ["*-audio*"]\n'
        f"benchmarks: [{', '.join(BENCHMARKS)}]\n"
        f"monthly_budget: {BUDGET}\n"
    )
    settings = {
        "JUDGEBOARD_ROSTER": tmp_path / "roster.yaml",
        "JUDGEBOARD_DATASET": "team/board",
        "JUDGEBOARD_BENCHMARKS": f"{small.folder},{large.folder}",
        "JUDGEBOARD_MAX_RUNS": 1,
        "ROUTER_KEY": KEY,
        clock.VARIABLE: tmp_path / "clock",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))
    traveller = cleanup.enter_context(time_machine.travel(date(1, 4)))
    yield (world := World(tmp_path, router, hub, clock.Clock(tmp_path / "clock", traveller), cleanup))
    world.print_history()


def row_of(api, model, benchmark="large"):
    (row,) = [row for row in api.rows(benchmark) if row["name"] == model]
    return api.http.get(f"/v1/judges/{row['id']}").json() | row


def recommended(api):
    return api.http.get("/v1/leaderboard/large.json").json()["recommended"]


def healthy(site):
    return wait_for(lambda: (health := site.http.get("/healthz").json())["status"] == "ok" and health["last_pass"])


@pytest.mark.heavy
@pytest.mark.parametrize("style", ["openrouter", pytest.param("huggingface", marks=pytest.mark.slow)])
def test_three_months(world, router, endpoint, style):
    router.style, router.states_cost = style, style == "openrouter"
    # From the oldest to the newest.
    world.add("acme/old", 1)
    creeper = world.add("acme/creeper", 1.5)
    drifter = world.add("acme/drifter", 1.5)
    world.add("acme/steady", 1.5)
    world.add("acme/star", 1, skill=1)
    luxury = world.add("acme/luxury", 30)
    world.add("acme/thinker", 2, reasoning=900)
    world.add("acme/rambler", 1, says=f"You sent {KEY}, and I would rather not judge.")
    never_paid = ("acme/embedder", "acme/unpriced", "acme/voice-audio", "other/model")
    world.add("acme/embedder", 1, chats=False)
    world.add("acme/unpriced", 1, lists_price=False)
    world.add("acme/voice-audio", 1)
    world.add("other/model", 1)

    forecast = world.plan()["models"]["acme/steady"]["forecast"]

    # January. The first pass is killed in the middle of a run, and keeps its disk.
    router.on_call = lambda _: world.calls("acme/drifter") >= 100 and ticking.kill()
    ticking = world.start("tick")
    assert ticking.wait(90) == -9
    assert forecast == pytest.approx(router.bill("acme/steady"), rel=0.1)
    assert list(dict.fromkeys(each.model for each in router.charges)) == [
        f"acme/{name}" for name in ("rambler", "thinker", "star", "steady", "drifter")
    ], "the newest comes first"

    # A site goes on. After its trial one model starts to reason, and a visitor comes in the middle of its slow run.
    async def creep(seen):
        if world.calls("acme/creeper") >= 30:
            creeper.reasoning = 350
            if not visitor_is_served:
                await asyncio.sleep(1)
            elif world.calls("acme/creeper") >= 130:
                site.process.kill()

    own_server, visitor_is_served, router.on_call = endpoint(stated_quality), False, creep
    world.clock.move_to(date(1, 5))
    site = world.serve(JUDGEBOARD_ALLOW_HOSTS=own_server.host)
    wait_for(lambda: world.calls("acme/creeper") >= 30)
    site.wait(site.submit_endpoint(own_server, "visitor", benchmarks=["small"]))
    assert world.calls("acme/creeper") < 130, "the visitor did not wait for the roster's run"
    assert all("Authorization" not in seen.headers for seen in own_server.calls)
    assert world.calls("acme/drifter") <= CALLS + 32, "a kill costs only the calls in flight"
    visitor_is_served = True
    assert site.process.wait(90) == -9

    # That kill has cost the disk. Paying for the lost calls again would take January past its budget.
    world.lose_disk("second")
    router.on_call = lambda _: None
    world.clock.move_to(date(1, 6))
    healthy(site := world.serve())
    assert site.stop() in (0, -15)
    world.tick_until(date(1, 20))
    plan = world.plan()
    assert router.bill(month="2027-01") <= plan["spent"] + plan["set_aside"] + 1e-9
    assert {name for name, step in plan["models"].items() if step["step"] == "skip" and step["reason"]} == {
        f"acme/{name}" for name in ("luxury", "thinker", "rambler", "embedder", "unpriced")
    }
    api = world.look()
    assert recommended(api) == row_of(api, "acme/star")["id"]
    before = row_of(api, "acme/drifter")

    drifter.skill = 0.1
    world.tick_until(date(1, 31))
    assert router.bill(month="2027-01") > 0.8 * BUDGET
    assert "acme/creeper" not in world.ranked(), "the budget has stopped its run"

    # February. The paused model has become dearer, and three more appear.
    creeper.price = priced(2)
    world.tick_until(date(2, 2))
    assert "acme/creeper" in world.ranked()
    creeper.price = priced(0.3)
    world.add("acme/steady-latest", 1.5, served="acme/steady")
    world.add("acme/default", 1.5, served="acme/steady")  # only its replies give it away
    flaky = world.add("acme/flaky", 0.5, status=404)
    world.tick_until(date(2, 20))
    flaky.status = None
    world.tick_until(date(2, 28))

    # March. One model becomes affordable, the router is down for a day, and the best model retires.
    luxury.price = priced(1)
    world.tick_until(date(3, 9))
    router.outage = 503
    world.tick_until(date(3, 10))
    health = world.look().http.get("/healthz").json()
    assert health["status"] == "degraded"
    assert "roster" in " ".join(health["problems"])
    router.outage = None
    router.retire("acme/star")
    world.tick_until(date(3, 28))

    assert list(router.monthly_bills()) == ["2027-01", "2027-02", "2027-03"]
    affordable = ("creeper", "drifter", "flaky", "luxury", "old", "star", "steady")
    assert world.ranked() == [f"acme/{name}" for name in affordable]
    assert not [name for name in (*never_paid, "acme/steady-latest") if world.calls(name)]
    assert world.calls("acme/default") <= 10, "an alias costs a trial at most"
    for failure in ("acme/rambler", "acme/thinker"):
        assert 1 <= len({each.day for each in router.paid_calls(failure)}) <= 3
    assert CALLS + 50 < world.calls("acme/steady") <= CALLS + 2 * 110, "it was rechecked, and not measured again"

    api = world.look()
    assert api.http.get("/healthz").json()["status"] == "ok"
    after = row_of(api, "acme/drifter")
    metric = api.http.get("/v1/leaderboard/large.json").json()["metric"]
    assert (after["id"], len(after["history"])) == (before["id"], 1)
    assert after["history"][0]["figures"][metric] == before["tau"][metric.removeprefix("tau.")]
    assert after["tau"] != before["tau"]
    assert not row_of(api, "acme/steady")["history"]
    retired = {row["name"]: row["retired"] for row in api.rows("large") if row["retired"]}
    assert retired == {"acme/star": "2027-03-11"}
    assert recommended(api) not in (None, row_of(api, "acme/star")["id"])
    assert "visitor" in api.names()

    feed = api.http.get(FEED).text
    titles = [entry.findtext(f"{ATOM}title") for entry in ElementTree.fromstring(feed).iter(f"{ATOM}entry")]
    assert all(any(f"acme/{name}" in title for title in titles) for name in affordable)
    assert any(title.startswith("Retired: acme/star") for title in titles)
    assert any(title.startswith("Measured again: acme/drifter") for title in titles)
    world.printed += [feed, api.http.get("/v1/submissions").text]
    world.check_bill()
    world.check_key_is_nowhere()


class Mishaps:
    """Kills one of the boards at a random paid call, or just before or after a random commit, and fails the Hub."""

    def __init__(self, world, chance):
        self.world, self.chance, self.boards = world, chance, []  # each process, with its home folder
        self.kills = self.homes = 0
        self.commands = chance.choice([[TICK], [SERVE, TICK], [SERVE, SERVE, SERVE, TICK]])
        world.router.on_call = self._on_call
        world.hub.before = world.hub.after = self._on_request

    @property
    def alive(self):
        return [(process, home) for process, home in self.boards if process.poll() is None]

    def play_month(self):
        """Until most of its budget is billed and no more calls come. So a slow machine only takes longer."""
        router, month, idle = self.world.router, f"{self.world.clock.now:%Y-%m}", 0
        while idle < (15 if router.bill(month=month) > 0.6 * BUDGET else 75):
            if len(self.alive) < 2 and self.chance.random() < 0.5:
                self.start_board()
            elif self.chance.random() < 0.03:
                self.end()
            calls = len(router.charges)
            time.sleep(0.4)
            idle = idle + 1 if len(router.charges) == calls else 0
            self.world.clock.shift(self.chance.choice([5, 60, 1000]))
            self.world.check_bill()

    def start_board(self):
        """A site or a `tick`, on a home folder that has been used or on a new one."""
        home = self.chance.choice([*dict.fromkeys(home for _, home in self.boards[-3:]), None])
        if home is None:
            self.homes += 1
            home = self.world.folder / f"home-{self.homes}"
        self.boards.append((self.world.start(*self.chance.choice(self.commands), home=home), home))

    def end(self):
        for process, _ in self.alive:
            self.chance.choice([process.kill, process.terminate])()
            process.wait(60)

    async def _on_call(self, seen):
        model = self.world.router.models[seen.body["model"]]
        if self.chance.random() < 0.004:
            model.reasoning = self.chance.choice([50, 200, 500])
        self._kill(0.008)
        await asyncio.sleep(self.chance.uniform(0, 0.1))

    def _on_request(self, method, path):
        if "/commit/" in path:
            self._kill(0.04)
            return 500 if self.chance.random() < 0.03 else None
        return None

    def _kill(self, probability):
        if self.chance.random() < probability and self.boards:
            self.kills += 1
            self.chance.choice(self.boards[-2:])[0].kill()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(*map(int, os.environ.get("SEEDS", "0:3").split(":"))))
def test_two_boards_on_one_repo_with_random_kills(world, router, hub, monkeypatch, seed):
    chance = random.Random(seed)
    router.style, router.states_cost = chance.choice([("openrouter", True), ("huggingface", False)])
    names = [f"acme/model-{letter}" for letter in "abcdefg"]
    for name in names:
        world.add(name, chance.uniform(2, 5))
    monkeypatch.setenv("JUDGEBOARD_INTERVAL", str(chance.choice([1, 30])))  # how soon a replaced board notices
    mishaps = Mishaps(world, chance)

    for month in (1, 2):
        world.clock.move_to(date(month, chance.randint(5, 20)))
        mishaps.play_month()
        mishaps.end()
        router.models[chance.choice(names)].price = priced(chance.uniform(2, 8))
    print(
        f"{mishaps.kills} kills, {len(mishaps.boards)} processes of {mishaps.commands}, bills {router.monthly_bills()}"
    )
    world.check_bill()
    assert mishaps.kills
    assert max(router.monthly_bills().values()) > BUDGET / 2

    # Whatever state that has left, a board on a new disk finishes the work.
    router.on_call, hub.before, hub.after = lambda _: None, lambda *_: None, lambda *_: None
    for model in router.models.values():
        model.price, model.reasoning = priced(0.5), 50
    world.home = world.folder / "last"
    world.clock.move_to(date(3, 1))
    healthy(site := world.serve())
    site.stop()
    world.tick_until(date(3, 10))
    assert world.ranked() == names
    assert sorted(row["name"] for row in world.look().rows("large") if row["by_board"]) == names
    world.check_key_is_nowhere()
    assert not [log.name for log in world.folder.glob("*.log") if "Traceback" in log.read_text()]

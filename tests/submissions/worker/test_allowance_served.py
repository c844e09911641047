"""The roster's spending through the restarts of a real site."""

import asyncio

import pytest

from submissions.hub.backup import State
from submissions.state.roster import spending_of
from tests.submissions.helpers import REPO, STATE
from tests.support.endpoint import KEY
from tests.support.processes import judgeboard_process, wait_for


@pytest.mark.slow
@pytest.mark.usefixtures("only_named_benchmarks")
def test_a_restart_on_a_new_disk_forfeits_nothing_and_pays_for_no_call_twice(
    open_site, hub, router, seed_files, small, tmp_path
):
    def saved():
        return spending_of(State.read(hub.dataset(STATE).files["state.json"]).roster, 10)

    hub.add(REPO, seed_files)
    router.add("acme/one", price=(1, 20), reasoning=400)
    router.on_call = lambda _: asyncio.sleep(1)
    roster = tmp_path / "roster.yaml"
    roster.write_text(f"base_url: {router.url}\napi_key_env: ROUTER_KEY\nmonthly_budget: 10\nbenchmarks: [small]\n")
    settings = {"JUDGEBOARD_DATASET": REPO, "JUDGEBOARD_ROSTER": roster, "ROUTER_KEY": KEY}

    first = open_site("first", **settings)
    wait_for(lambda: len(router.charges) > 20)
    first.stop()
    assert len(router.charges) < 96
    assert (saved().spent, saved().set_aside) == (pytest.approx(router.bill()), 0)

    paid, second = len(router.charges), open_site("second", **settings)
    wait_for(lambda: len(router.charges) > paid)
    for home in ("second", "elsewhere"):
        judgeboard_process("tick", "--benchmark", small.folder, JUDGEBOARD_HOME=tmp_path / home, **settings)
    wait_for(lambda: "acme/one" in second.names())
    second.stop()
    assert len(router.charges) == 96
    assert (saved().spent, saved().set_aside) == (pytest.approx(router.bill()), 0)
    assert KEY not in first.log + second.log

"""A board of 1,000 simulated judges, and the bare pages that it is measured against."""

import socket
import subprocess
import sys

from submissions.board import Board
from submissions.state.settings import Settings
from submissions.worker.measuring import measured
from tests.support import simulate
from tests.support.processes import wait_for

JUDGES = 1000
WAYS = ("numeric", "likert", "token_probs", "reward")


def fill(home, arena):
    """Measures 40 judges, and lists each 25 times under other names."""
    (board := Board(Settings(home=home))).tick()
    judges = [
        simulate.on_its_scale(simulate.judge(arena, seed, quirk=0.3 + seed / 60, realization=WAYS[seed % 4]))
        for seed in range(40)
    ]
    originals, entries, files = [measured(arena, scores, "imported") for scores in judges], [], {}
    packed = [arena.files.pack([scores]) for scores in judges]
    for number in range(JUDGES):
        entry = originals[number % 40]
        judge = entry.judge.model_copy(update={"name": f"model-{number // 4:03}", "size": float(1 + number % 90)})
        entries.append(entry.model_copy(update={"id": f"judge-{number}", "judge": judge, "submission": "bench"}))
        files[entries[-1].scores_path] = packed[number % 40]
    base = board.dataset.snapshot
    board.dataset.publish(base, {arena.name: [*base.leaderboards[arena.name].entries, *entries]}, files, "")


def start_bare(stack, kind, folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    stack.callback(subprocess.Popen([sys.executable, "-m", "bench.bare", kind, folder, str(port)]).kill)

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_for(listening)
    return f"http://127.0.0.1:{port}"

"""What one more judge uploads to a board of 1,000 distinct ones, and how many requests restore that board."""

import os
import tempfile
from pathlib import Path

import numpy as np

from tests.support.hub import WRITER, Hub

HUB = Hub()  # the Hub's client reads its address as it loads
os.environ |= {"HF_ENDPOINT": HUB.url, "HF_TOKEN": WRITER, "HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}

from bench.board import JUDGES, WAYS  # noqa: E402
from submissions.board import Board  # noqa: E402
from submissions.dataset.packs import LIGHT_BYTES, Pack, to_merge  # noqa: E402
from submissions.state.queue import Facts  # noqa: E402
from submissions.state.settings import Settings  # noqa: E402
from submissions.worker.measuring import measured  # noqa: E402
from tests.support import growth, simulate  # noqa: E402
from tests.support.processes import Api  # noqa: E402

BATCH, ADDITIONS = 40, 20


def judge(arena, seed):
    facts = {"realization": WAYS[seed % 4], "size": 1 + seed % 90}
    return simulate.on_its_scale(simulate.judge(arena, seed, quirk=0.3 + seed % 40 / 60, **facts))


def megabytes_of_a_pass(board):
    board.home.queue.update_facts(Facts(budget_full_at=0))  # a real board would wait for its commits
    before = HUB.received
    board.tick()
    return (HUB.received - before) / 1e6


def merges(row_bytes):
    """The size of the pack that each publication writes, when judges come one at a time."""
    packs = []
    for number in range(JUDGES):
        merged = to_merge(packs, row_bytes)
        size = row_bytes + sum(pack.size for pack in merged)
        packs = [*(pack for pack in packs if pack not in merged), Pack(str(number), size, frozenset())]
        yield size / 1e6, len(packs)


def main(folder):
    arena = simulate.arena_hard()
    api = Api.of(board := Board(Settings(home=folder / "home", dataset="team/board")))
    board.tick()
    submissions = []
    for start in range(0, JUDGES, BATCH):
        judges = [judge(arena, seed) for seed in range(start, start + BATCH)]
        entries = [measured(arena, scores, "uploaded") for scores in judges]
        files = [arena.files.pack([scores], entry.id) for scores, entry in zip(judges, entries, strict=True)]
        submissions += zip(growth.publish_batch(board, entries, files), entries, strict=True)
    megabytes_of_a_pass(board)
    packs = board.dataset.snapshot.stored[arena.name].packs
    print(f"packs: {[f'{pack.size / 1e6:.1f} MB' for pack in packs]}")

    HUB.requests.clear()
    restored = Api.of(Board(Settings(home=folder / "restored", dataset="team/board")))
    restored.board.load()
    ranged = sum(row["rank_range"] is not None for row in restored.rows(arena.name))
    print(f"restored: {ranged:,} rank ranges in {len(HUB.requests)} requests", flush=True)

    costs = []
    for seed in range(JUDGES, JUDGES + ADDITIONS):
        file = simulate.score_file(folder / "next.csv", arena, judge(arena, seed))
        receipt = api.submit(file, f"arrival-{seed}", benchmark=arena.name)
        costs.append(megabytes_of_a_pass(board))
        assert api.status(receipt)["status"] == "published"
    print(f"adding a judge: median {np.median(costs):.2f} MB, most {max(costs):.2f} MB; each {np.round(costs, 2)}")

    oldest, entry = submissions[0]
    for title, withdrawn in (("newest", receipt), ("oldest", {"id": oldest.id, "token": entry.id})):
        api.act(withdrawn, "withdraw").raise_for_status()
        print(f"withdrawing the {title}: {megabytes_of_a_pass(board):.2f} MB")

    sizes, counts = np.array(list(merges(sum(pack.size for pack in packs) // JUDGES))).T
    print(
        f"computed for {JUDGES:,} publications of one judge: packs of {sizes.sum():.0f} MB in all, "
        f"{(sizes > LIGHT_BYTES / 1e6).sum()} over {LIGHT_BYTES / 1e6} MB, "
        f"the largest {sizes.max():.1f} MB; at most {counts.max():.0f} at a time"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))

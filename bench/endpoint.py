"""The call rate of `judgeboard run` against a loopback endpoint that takes 500 ms, as a share of the ideal."""

import asyncio
import tempfile
import time
from pathlib import Path

import pandas as pd

from bench.memory import MemoryWatch
from evaluator import create_benchmark
from tests.support.endpoint import Endpoint
from tests.support.processes import start

LATENCY = 0.5
SYSTEMS = 60


def benchmark(folder):
    """Arena-Hard's size, with texts of about its length."""
    rows = [
        (f"q{item}", f"s{system}", "Question. " * 40, f"{item} {system} " + "word " * 450)
        for item in range(500)
        for system in range(SYSTEMS)
    ]
    gold = pd.DataFrame({"system": [f"s{system}" for system in range(SYSTEMS)], "rank": range(SYSTEMS)})
    create_benchmark(
        folder, gold, responses=pd.DataFrame(rows, columns=["instruction_id", "system", "instruction", "response"])
    )
    return folder


def measure(folder, concurrency, instructions):
    arrivals = []

    async def reply(_):
        arrivals.append(time.monotonic())
        await asyncio.sleep(LATENCY)
        return f"Score: {len(arrivals) % 101}"

    server = Endpoint(reply, keep=False)
    run = start(
        *("run", "--base-url", server.url, "--model", "m", "--realization", "numeric", "--benchmark", folder),
        *("--out", folder.parent / f"{concurrency}.csv", "--concurrency", concurrency, "--instructions", instructions),
    )
    memory = MemoryWatch(run.pid)
    assert run.wait(600) == 0
    assert len(arrivals) == instructions * SYSTEMS
    server.close()
    rate, ideal = len(arrivals) / (arrivals[-1] + LATENCY - arrivals[0]), concurrency / LATENCY
    print(
        f"{concurrency} at once, {len(arrivals):,} calls, trial included: {rate:.0f} a second, "
        f"{rate / ideal:.1%} of the ideal"
    )
    print(f"  memory by fifths of the run: {memory.by_fifths(arrivals[0], arrivals[-1])}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        texts = benchmark(Path(scratch, "texts"))
        measure(texts, 64, 150)
        measure(texts, 256, 500)

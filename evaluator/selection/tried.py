"""Counts the judges that have been tried on a benchmark's held-out labels.

Each is a line of its id and the hashes of a few held-out texts, in the benchmark's folder and in the home folder. The
second copy keeps the count where the first is read-only, or is created again with more rows.
"""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from evaluator.benchmarks.benchmark import Benchmark

TRIED_FILE = "held_out_judges.txt"
SAMPLE = 20


def count_tried(benchmark: Benchmark, judges: Collection[str], texts: Collection[str]) -> tuple[int, bool]:
    """Adds these judges. Returns the count, and whether the benchmark's folder keeps it."""
    own, home = benchmark.folder / TRIED_FILE, benchmark.settings.home / TRIED_FILE
    known = {path: _read(path, set(texts)) for path in (own, home)}
    tried = set(judges).union(*known.values())
    sample = " ".join(sorted(texts)[:SAMPLE])
    kept = []
    for path in (home,) if benchmark.builtin else (own, home):
        with suppress(OSError):
            if lines := "".join(f"{judge} {sample}\n" for judge in sorted(tried - known[path])):
                path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
                with path.open("a", encoding="utf-8") as file:
                    file.write(lines)
            kept.append(path)
    return len(tried), own in kept


def _read(path: Path, texts: set[str]) -> set[str]:
    if not os.access(path, os.R_OK):
        return set()
    lines = map(str.split, path.read_text(encoding="utf-8", errors="replace").splitlines())
    return {words[0] for words in lines if texts.intersection(words[1:])}

"""Which labels are held out when a judge is chosen. A hash decides, so that added rows move no earlier one."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from evaluator.core.names import fold

HELD_OUT_SHARE = 0.4
SPLIT_FILE = "split.parquet"


def is_held_out(key: str) -> bool:
    """`key` is a group's id, or that of an instruction without one."""
    return int.from_bytes(hashlib.sha256(fold(key).encode()).digest()[:8]) < HELD_OUT_SHARE * 2**64


def write_split(folder: Path, groups: Mapping[str, str]) -> None:
    """Keeps the part of each item that has a named group, since the folder does not keep the names."""
    if groups:
        parts = {"item": list(map(fold, groups)), "held_out": list(map(is_held_out, groups.values()))}
        pd.DataFrame(parts).to_parquet(folder / SPLIT_FILE, index=False)


def read_split(folder: Path) -> dict[str, bool]:
    """By folded id."""
    if not (folder / SPLIT_FILE).exists():
        return {}
    parts = pd.read_parquet(folder / SPLIT_FILE)
    return dict(zip(parts["item"], parts["held_out"], strict=True))

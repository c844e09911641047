"""The score file that a run writes. Its run file remembers it, so the two can move to another machine together."""

import io
import itertools
import json
import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from evaluator.core.errors import InputError
from evaluator.core.files import write_durably
from evaluator.core.names import fold
from evaluator.core.options import option
from evaluator.core.outputs import Output, digest
from evaluator.core.provenance import RUN_HEADERS
from evaluator.judges.running.run_file import RunFile

OUT = option("out")
WRITTEN = "score files"  # a fact: for each digest, whether that file was a preview
COLUMNS = {
    *("instruction_id", "system", "score", "unscored", "reason", "instruction", "response", "context", "reference"),
    *("group", "criterion", "judge", "realization", "judge_prompt", "judge_record", "judge_usage"),
    *("pair_id", "order", "decision", "score_a", "score_b"),
}


@dataclass(frozen=True)
class ScoreOutput(Output):
    kind: str = "score file"
    preview: int | None = None  # how many items a preview has
    on_copy: Callable[[Path], None] = lambda _: None  # told where an earlier score file is kept
    cure = f"Move or rename it and repeat the command, which reuses any saved replies, or choose another {OUT}."

    @property
    def run_file(self) -> Path:
        return self.path.with_name(f"{self.path.name}.run.sqlite")

    def check(self, replacement: bytes | None = None) -> None:
        super().check(replacement)
        if self.preview and (found := self.existing()) and found != replacement:
            table = self._table(found)
            judged = table[table["response"] != ""] if "response" in table else table
            if self._written().get(digest(found)) is False or judged.iloc[:, 0].nunique() > self.preview:
                raise InputError(
                    f"{self.path} holds a fuller run, which this preview would overwrite. "
                    f"Leave {option('instructions')} out, or choose another {OUT}."
                )

    def write(self, content: bytes, *, replaceable: bool = True) -> None:
        self.check(content)
        # Without a digest, a row that the new file lacks could be someone's edit.
        if (found := self.existing()) and not self._written() and not self._scored(found) <= self._scored(content):
            self.keep_copy()
        super().write(content, replaceable=replaceable)

    def keep_copy(self) -> None:
        found = self.existing()
        names = (self.path.with_stem(f"{self.path.stem}.earlier-{number}") for number in itertools.count(1))
        copy = next(name for name in names if not name.exists() or name.read_bytes() == found)
        write_durably(copy, found, self.path.stat().st_mode & 0o777)
        self.on_copy(copy)

    def is_ours(self, content: bytes) -> bool:
        if written := self._written():
            return digest(content) in written
        return self.run_file.exists() and self._agrees_with_replies(content)

    def remember(self, content: bytes) -> None:
        with closing(RunFile(self.run_file)) as store, store.transaction():
            written = store.fact(WRITTEN, {})
            if not written and (found := self.existing()):  # it passed the check, and stays if the write fails
                written[digest(found)] = True
            store.record(WRITTEN, written | {digest(content): self.preview is not None})

    def _written(self) -> dict[str, bool]:
        if not self.run_file.exists():
            return {}
        with closing(RunFile(self.run_file)) as store:
            return dict(store.fact(WRITTEN, {}))

    def _agrees_with_replies(self, content: bytes) -> bool:
        """Earlier releases stored no digest. Their file has only our columns, and the scores that the run holds."""
        try:
            table = self._table(content)
            if not {"judge", "realization"} <= set(table) <= COLUMNS:
                return False
            if not {"instruction_id", "system", "score"} <= set(table) or (table["realization"] == "anchor").any():
                return True  # its scores are not single replies
            scored = table[table["score"] != ""]
            rows = list(zip(scored["instruction_id"], scored["system"], map(float, scored["score"]), strict=True))
        except (ValueError, TypeError, OSError):
            return False
        stored: dict[tuple[str, str], list[float]] = defaultdict(list)
        with closing(RunFile(self.run_file)) as store:
            for (item, slot), (value, _) in store.answers().items():
                # A table of responses adds a hash of the texts to the system's name.
                for system in (slot, slot.rpartition("#")[0]):
                    stored[fold(item), fold(system)].append(math.nan if value is None else value)
        return all(
            any(math.isclose(score, value, rel_tol=1e-6) for value in stored[fold(item), fold(system)])
            for item, system, score in rows
        )

    def _scored(self, content: bytes) -> set[tuple[str, ...]]:
        table = self._table(content).drop(columns=[*RUN_HEADERS, "judge_usage"], errors="ignore")
        rows = table[table["score"] != ""] if "score" in table else table
        return {tuple(map(fold, row)) for row in rows.to_numpy().tolist()}

    def _table(self, content: bytes) -> pd.DataFrame:
        """Every cell as text."""
        suffix = self.path.suffix.lower()
        if suffix == ".parquet":
            table = pd.read_parquet(io.BytesIO(content))
        elif suffix in (".json", ".jsonl"):
            table = pd.DataFrame(json.loads(content) if suffix == ".json" else map(json.loads, content.splitlines()))
        else:
            delimiter = "\t" if suffix == ".tsv" else ","
            table = pd.read_csv(io.BytesIO(content), sep=delimiter, dtype=str, keep_default_na=False)
        return table.astype(object).where(table.notna(), "").astype(str)

"""The run file: every reply, stored in SQLite as it arrives, so that no call is paid for twice."""

import base64
import io
import json
import sqlite3
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from evaluator.benchmarks.benchmark import Answers, Call
from evaluator.core.database import Database, is_intact
from evaluator.core.errors import InputError
from evaluator.core.provenance import distinct_models
from evaluator.core.scores import NO_REPLY, NO_VERDICT, Cause, Usage
from evaluator.judges.config import Endpoint
from evaluator.judges.prices import Rates
from evaluator.judges.replies import verdicts
from evaluator.judges.replies.reply import Reply
from evaluator.judges.running import ledger
from evaluator.judges.running.ledger import EARLIER, EXACT, Entry

FORMAT = 3
_TABLES = f"""
    CREATE TABLE IF NOT EXISTS cells (
        item TEXT, slot TEXT, value REAL, cause INTEGER NOT NULL, prompt_tokens INTEGER, completion_tokens INTEGER,
        seconds REAL, cut INTEGER, raw TEXT, PRIMARY KEY (item, slot));
    CREATE TABLE IF NOT EXISTS batch_results (digest TEXT PRIMARY KEY);
    {ledger.TABLE}
"""
CELL_COLUMNS = ("item", "slot", "value", "cause", "prompt_tokens", "completion_tokens", "seconds", "cut", "raw")
Cell = tuple[str, str]
T = TypeVar("T")
COLUMNS = CELL_COLUMNS[:-1]
LEDGER = "ledger"
SERVED = "served"  # a fact: the models that the replies named
FINGERPRINTS = "fingerprints"  # a fact: the first few that the replies gave
MAX_FINGERPRINTS = 10
JUDGED_ON = "judged_on"  # a fact: the days on which replies were stored


class OtherRunError(InputError):
    """A run file holds scores from other settings."""

    changed: Sequence[str] = ()


class RunContents(NamedTuple):
    """A run file's contents, for merging into another. The facts are JSON, and each cell has `CELL_COLUMNS`."""

    facts: dict[str, str]
    cells: Sequence[Sequence[Any]]
    entries: Sequence[ledger.Entry]


class RunFile(Database):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.added: set[Cell] = set()  # since it was opened
        try:
            self._prepare(_TABLES, FORMAT, str(path))
            # WAL is safe with one writer, who holds the run's lock. A rollback journal would sync at every call.
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"The run file {path} cannot be opened ({error}). Check its folder, or move it away."
            ) from None
        self.ledger = ledger.Ledger(self._db)

    @cached_property
    def _db(self) -> sqlite3.Connection:
        # A run's event loop may be in a second thread, while the thread that opened the file waits for it.
        return sqlite3.connect(self.path, isolation_level=None, timeout=30, check_same_thread=False)

    def close(self) -> None:
        self._db.close()

    @classmethod
    @contextmanager
    def exclusive(cls, path: Path) -> Iterator["RunFile"]:
        try:
            with FileLock(path.with_name(f".{path.name}.lock"), timeout=0):
                if not path.exists():
                    path.touch()  # SQLite would never let the group write, whatever the umask
                with closing(cls(path)) as store:
                    store.ledger.count_abandoned()  # by a process that was killed
                    yield store
        except Timeout:
            raise InputError(f"Another run is using {path}. Wait for it, or write somewhere else.") from None

    def begin(self, identity: dict[str, Any]) -> None:
        """Records the run's identity, and refuses a file that belongs to another run."""
        earlier = self.fact("identity") or identity
        if changed := [name for name in identity | earlier if earlier.get(name) != identity.get(name)]:
            if self.any_scored():
                error = OtherRunError(
                    f"{self.path.name} holds a run with another {' and '.join(changed)}. "
                    "Repeat those settings to resume it, or write somewhere else."
                )
                error.changed = changed
                raise error
            self.ask_again(self.answers())
        self.record("identity", identity)

    def reread(
        self, read: Callable[[str], verdicts.Reading], on_change: Callable[[int], None] = lambda _: None
    ) -> None:
        """Parses stored replies again after a parser change. `on_change` is first told how many scores will change."""
        if self.fact("reader") == verdicts.VERSION:
            return
        query = "SELECT rowid, raw, value FROM cells WHERE raw NOT NULL AND cause IN (?, ?, ?)"
        with self.transaction():
            rows = self._db.execute(query, (Cause.SCORED, *NO_VERDICT)).fetchall()
            readings = [(*read(raw), row) for row, raw, _ in rows]
            if changed := sum(new != old for (new, _, _), (_, _, old) in zip(readings, rows, strict=True)):
                on_change(changed)
            self._db.executemany("UPDATE cells SET value = ?, cause = ? WHERE rowid = ?", readings)
            self.record("reader", verdicts.VERSION)

    def ask_again(self, cells: Iterable[Cell]) -> None:
        """Removes these replies, so that the run asks for them again. What they cost stays in the ledger."""
        with self.transaction():
            self._db.executemany("DELETE FROM cells WHERE item = ? AND slot = ?", cells)

    def ask_all_again(self, *, refusal: str) -> None:
        """For a changed judge. Raises `refusal` if that would lose a score."""
        if self.any_scored():
            raise InputError(refusal)
        self.ask_again(self.answers())

    def ask_failed_again(self, token_limit: int) -> None:
        """Asks again for the calls that gave no reply, and might with this limit or with a repaired server."""
        raised = token_limit > self.fact("token_limit", token_limit)
        rows = self._db.execute("SELECT item, slot, cause, completion_tokens FROM cells WHERE cause != 0").fetchall()
        curable = {
            (item, slot)
            for item, slot, cause, written in rows
            # A reply that used the whole limit would do so again.
            if cause in NO_REPLY and (cause != Cause.RAN_OUT_OF_TOKENS or raised or written < 0.9 * token_limit)
        }
        with self.transaction():
            self.ask_again(curable)
            self.mark_failed(curable)
            self.record("token_limit", token_limit)

    def unscore(self, cells: Iterable[Cell], cause: Cause) -> None:
        self._db.executemany(f"UPDATE cells SET value = NULL, cause = {cause:d} WHERE item = ? AND slot = ?", cells)

    def prompt_counts(self) -> dict[Cell, tuple[int, bool]]:
        """The tokens of each prompt that was taken as whole, and whether they were fewer than its words."""
        query = "SELECT item, slot, prompt_tokens, cut FROM cells WHERE prompt_tokens > 0 AND cause != ?"
        rows = self._db.execute(query, (Cause.PROMPT_TOO_LONG,))
        return {(item, slot): (tokens, bool(cut)) for item, slot, tokens, cut in rows}

    def cells(self, *causes: Cause) -> list[Cell]:
        return [cell for cell, (_, cause) in self.answers().items() if cause in causes]

    def pending(self, calls: Iterable[Call]) -> list[Call]:
        answered = self.answers()
        return [call for call in calls if call.cell not in answered]

    def failed_before(self) -> set[Cell]:
        return {(item, slot) for item, slot in self.fact("failed", [])}

    def mark_failed(self, cells: set[Cell]) -> None:
        self.record("failed", sorted(self.failed_before() | cells))

    def is_new_result(self, digest: str) -> bool:
        """True the first time that a batch result is offered."""
        return self._db.execute("INSERT OR IGNORE INTO batch_results VALUES (?)", (digest,)).rowcount == 1

    def add(self, call: Call, reply: Reply) -> None:
        """Stores a reply. Its charge goes into the ledger separately, as those of failed calls do."""
        cell = (reply.value, reply.cause, reply.prompt_tokens, reply.completion_tokens, reply.seconds, reply.cut)
        self._db.execute(
            "REPLACE INTO cells VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", (call.item, call.slot, *cell, reply.raw)
        )
        if not self.added:
            self.record(JUDGED_ON, sorted({*self.fact(JUDGED_ON, []), date.today().isoformat()}))
        self.added.add(call.cell)
        if reply.fingerprint and reply.fingerprint not in (known := self.fact(FINGERPRINTS, [])):
            self.record(FINGERPRINTS, [*known, reply.fingerprint][:MAX_FINGERPRINTS])

    def __len__(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM cells").fetchone()[0])

    def any_scored(self) -> bool:
        return self._db.execute("SELECT 1 FROM cells WHERE cause = 0 LIMIT 1").fetchone() is not None

    def answers(self) -> Answers:
        rows = self._db.execute("SELECT item, slot, value, cause FROM cells")
        return {(item, slot): (value, Cause(cause)) for item, slot, value, cause in rows}

    def raw(self, item: str, slot: str) -> str:
        row = self._db.execute("SELECT raw FROM cells WHERE item = ? AND slot = ?", (item, slot)).fetchone()
        return (row and row[0]) or ""

    def causes(self) -> Counter[Cause]:
        rows = self._db.execute("SELECT cause, count(*) FROM cells GROUP BY cause")
        return Counter({Cause(cause): count for cause, count in rows})

    def usage(self) -> Usage:
        """Every paid call, also those that were asked again."""
        latency, cut = self._db.execute("SELECT avg(nullif(seconds, 0)), total(cut) FROM cells").fetchone()
        return self.ledger.usage().model_copy(update={"latency": latency, "cut_prompts": int(cut)})

    def sharing(self, used: Iterable[Cell]) -> float:
        """The tokens of these replies, counted at each use, over their tokens counted once."""
        uses = Counter(used)
        rows = self._db.execute("SELECT item, slot, prompt_tokens + completion_tokens FROM cells").fetchall()
        once = sum(tokens or 0 for item, slot, tokens in rows if (item, slot) in uses)
        return sum((tokens or 0) * uses[item, slot] for item, slot, tokens in rows) / once if once else 1.0

    def contents(self) -> RunContents:
        facts = dict(self._db.execute("SELECT name, value FROM facts").fetchall())
        cells = self._db.execute("SELECT * FROM cells ORDER BY item, slot").fetchall()
        return RunContents(facts, cells, self.ledger.entries())

    def merge(self, other: RunContents) -> None:
        """Adds another copy of this run. An existing cell is replaced only if it has no score and the copy has one."""
        with self.transaction():
            self.ledger.merge(other.entries)
            if self.fact("identity") not in (None, json.loads(other.facts.get("identity", "null"))):
                return
            self._db.executemany("INSERT OR IGNORE INTO facts VALUES (?, ?)", other.facts.items())
            if served := json.loads(other.facts.get(SERVED, "[]")):
                self.record(SERVED, distinct_models([*self.fact(SERVED), *served]))
            scored = [cell[:2] for cell in other.cells if cell[3] == Cause.SCORED]
            self._db.executemany("DELETE FROM cells WHERE item = ? AND slot = ? AND cause != 0", scored)
            self._db.executemany("INSERT OR IGNORE INTO cells VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", other.cells)


def is_damaged(run_file: Path) -> bool:
    try:
        return run_file.exists() and not is_intact(run_file)
    except sqlite3.DatabaseError:  # locked or out of reach, which is another fault
        return False


def usage_of(run_file: Path, prices: Endpoint | None = None) -> Usage:
    """A run file's usage. `prices` apply to the calls that were stored without prices."""
    fallback = (prices.input_price, prices.output_price) if prices else ()
    return _read(run_file, lambda store: store.ledger.usage(*fallback), Usage())


def given_prices_in(run_file: Path, model: str, url: str) -> Rates:
    """The prices that the user gave, if the run is of this model at the URL with this hash."""

    def read(store: RunFile) -> Rates:
        is_same = store.fact("identity", {}).get("model") == model and url in store.fact("urls", ())
        return store.ledger.given_prices if is_same else Rates()

    return _read(run_file, read, Rates())


def causes_in(run_file: Path) -> Counter[Cause]:
    return _read(run_file, RunFile.causes, Counter())


def reusable_calls(run_file: Path) -> int:
    return sum(count for cause, count in causes_in(run_file).items() if cause not in NO_REPLY)


def _read(run_file: Path, read: Callable[[RunFile], T], nothing: T) -> T:
    """A damaged file counts as empty, so that its submission can still be shown and managed."""
    if not run_file.exists():
        return nothing
    try:
        with closing(RunFile(run_file)) as store:
            return read(store)
    except (InputError, sqlite3.DatabaseError):
        if not is_damaged(run_file):
            raise
        return nothing


def write_checkpoint(store: RunFile) -> bytes:
    facts, cells, entries = store.contents()
    table = pa.table({name: [cell[at] for cell in cells] for at, name in enumerate(COLUMNS)})
    ledger = base64.b64encode(zlib.compress(json.dumps(entries).encode())).decode()
    out = io.BytesIO()
    pq.write_table(table.replace_schema_metadata(facts | {LEDGER: ledger}), out, compression="zstd")
    return out.getvalue()


def read_checkpoint(checkpoint: bytes) -> RunContents:
    table = pq.read_table(io.BytesIO(checkpoint))
    facts = {name.decode(): value.decode() for name, value in (table.schema.metadata or {}).items()}
    cells = [(*cell, None) for cell in zip(*(table[name].to_pylist() for name in COLUMNS), strict=True)]
    if ledger := facts.pop(LEDGER, None):
        return RunContents(facts, cells, json.loads(zlib.decompress(base64.b64decode(ledger))))
    return RunContents(facts, cells, _earlier_entries(table.to_pylist(), facts))


def _earlier_entries(cells: list[dict[str, Any]], facts: dict[str, str]) -> list[Entry]:
    """The ledger of a checkpoint from before format 3."""
    calls, prompt_tokens, completion_tokens = json.loads(facts.get("discarded", "[0, 0, 0]"))
    calls += sum(bool(cell["prompt_tokens"]) or cell["cause"] == Cause.SCORED for cell in cells)
    prompt_tokens += sum(cell["prompt_tokens"] or 0 for cell in cells)
    completion_tokens += sum(cell["completion_tokens"] or 0 for cell in cells)
    return [(EARLIER, calls, prompt_tokens, completion_tokens, None, None, EXACT)] if calls else []

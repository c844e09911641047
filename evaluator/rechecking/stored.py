"""A recheck of the runs that are stored beside score files. It reads copies, since opening a run may change it."""

import sqlite3
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from evaluator.benchmarks.texts import short_hash
from evaluator.core.errors import InputError
from evaluator.core.options import option
from evaluator.core.scores import Cause
from evaluator.judges.config import JudgeConfig
from evaluator.judges.progress import Watcher
from evaluator.judges.running.run import TEMPLATE_CHECKED, ModelRun, open_run
from evaluator.judges.running.run_file import FINGERPRINTS, SERVED, OtherRunError, causes_in
from evaluator.rechecking.cases import Source
from evaluator.rechecking.recheck import Earlier, Recheck, recheck, sent_limit

CARRIED_OVER = ("identity", "sent", "knows_fields", TEMPLATE_CHECKED, "prices")


def recheck_stored(
    sources: Mapping[Path, Source], config: JudgeConfig, watcher: Watcher, *, key: str, any_url: bool
) -> Recheck:
    """`sources` holds what was judged, by its run file."""
    with TemporaryDirectory() as name:
        folder, earlier, missing = Path(name), [], []
        for run_file, source in sources.items():
            if not _copy_if_scored(run_file, copy := folder / run_file.name):
                missing.append(run_file)
                continue
            try:
                with open_run(source, config, copy) as run:
                    earlier.append(_earlier(run, source, any_url=any_url))
                    as_sent = run.config
            except OtherRunError as error:
                raise _differs(copy, " and ".join(error.changed)) from None
        if not earlier:
            raise InputError(
                f"There is no earlier run to recheck: {missing[0]} is missing or holds no score. "
                f"Give the {option('out')} of that run, or first run without {option('recheck')}."
            )
        for run_file in missing:
            watcher.on_note(f"{run_file} is missing or holds no score, so its benchmark is left out.")
        return recheck(as_sent, earlier, folder, replace(watcher, on_trial=lambda _: None), key=key)


def _copy_if_scored(run_file: Path, copy: Path) -> bool:
    if not run_file.is_file():
        return False
    try:
        with closing(sqlite3.connect(run_file)) as original, closing(sqlite3.connect(copy)) as target:
            original.backup(target)
    except sqlite3.DatabaseError as error:
        raise InputError(f"The run file {run_file} cannot be read ({error}). Restore it, or run anew.") from None
    return causes_in(copy)[Cause.SCORED] > 0


def _earlier(run: ModelRun, source: Source, *, any_url: bool) -> Earlier:
    store, scores = run.store, run.scores()
    if run.token_limit not in (store.fact("token_limit", run.token_limit), sent_limit(scores)):
        raise _differs(store.path, option("max_tokens"))
    urls = store.fact("urls")
    if urls and short_hash((run.config.base_url or "").encode()) not in urls and not any_url:
        raise _differs(store.path, "base URL", f" To compare the two servers, add {option('keep_calls')}.")
    facts = {name: value for name in CARRIED_OVER if (value := store.fact(name)) is not None}
    return Earlier(source, scores, store.fact(SERVED, ()), store.fact(FINGERPRINTS, ()), facts)


def _differs(run_file: Path, setting: str, cure: str = "") -> InputError:
    return InputError(f"{run_file.name} holds a run with another {setting}. A recheck needs that run's settings.{cure}")

"""What `run --recheck` prints. It exits with 1 only for a changed judge, and with 2 when it cannot tell."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer

from evaluator.core.errors import InputError
from evaluator.core.files import is_disk_full
from evaluator.core.names import counted
from evaluator.judges.failures import RunStoppedError
from evaluator.judges.progress import Watcher, usage_in_words
from evaluator.rechecking.recheck import Recheck
from leaderboard.cli.terminal import print_table, watching

FEW_CASES = 50


@contextmanager
def rechecking() -> Iterator[Watcher]:
    try:
        with watching() as watcher:
            yield watcher
    except Exception as error:
        if isinstance(error, RunStoppedError) or is_disk_full(error):
            raise InputError(
                "The recheck did not finish, so the judge may or may not have changed.", str(error)
            ) from None
        raise


def print_recheck(found: Recheck, *, as_json: bool) -> None:
    if as_json:
        print(found.model_dump_json(indent=2))
    else:
        print("The judge has changed." if found.changed else "No change was found.", *found.reasons, "", sep="\n")
        _print_evidence(found)
    if found.changed:
        raise typer.Exit(1)


def _print_evidence(found: Recheck) -> None:
    tests = (
        (found.score_name.capitalize(), found.score, ".4g"),
        ("Correlation with people", found.agreement, ".2f"),
        ("Without a verdict", found.unscored, ".0f"),
    )
    rows = [
        [name, f"{test.before:{form}}", f"{test.after:{form}}", f"{test.p:.2g}"] for name, test, form in tests if test
    ]
    for name, named in (("Model", found.models), ("Fingerprint", found.fingerprints)):
        if named.before or named.after:
            rows.append([name, *(", ".join(names) or "unknown" for names in (named.before, named.after)), ""])
    print_table([f"On {counted(found.cases, 'case')}", "Earlier", "Now", "p"], rows)
    print(f"\n{found.same} got the same answer as before. This took {usage_in_words(found.usage)}.")
    if found.changed:
        print(
            "The stored scores are as they were. Do not compare them with new ones: run again with another --out, "
            "and check the judge against people's labels again. Or ask for the earlier model by its dated name."
        )
        return
    if found.fingerprints.before and set(found.fingerprints.after) - set(found.fingerprints.before):
        print("A new fingerprint proves nothing alone, since it also changes with a server's software.")
    if found.cases < FEW_CASES:
        print("With so few cases, only a large change can show.")

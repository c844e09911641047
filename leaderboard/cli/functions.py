"""What `run` does with --function."""

import os
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stdout
from pathlib import Path

from evaluator.benchmarks.track import Track
from evaluator.core.names import counted
from evaluator.core.scores import Cause, Scores
from evaluator.judges.function import FunctionConfig, FunctionJudge, require_a_score
from evaluator.judges.function_file import FunctionFile
from evaluator.judges.workload import Workload, workload_of
from leaderboard.cli.terminal import warn
from leaderboard.cli.watched_runs import resumable

STDOUT, STDERR = 1, 2


def run_function(
    source: Track | Workload, file: FunctionFile, config: FunctionConfig, run_file: Path, *, trial_only: bool
) -> Scores:
    run_file = run_file.absolute()  # the function's code may change the working folder
    with chdir(Path.cwd()), _printing_to_stderr():
        judge = FunctionJudge(file.load(), config, on_fault=warn)
        with resumable() as watcher:
            scores = file.run(judge, workload_of(source), run_file, watcher, trial_only=trial_only)
    if trial_only:
        return scores
    require_a_score(scores)
    if failed := int((scores.causes == Cause.CALL_FAILED).sum()):
        warn(f"Errors left {counted(failed, 'response')} unscored. Repeat the command to ask for those again.")
    return scores


@contextmanager
def _printing_to_stderr() -> Iterator[None]:
    """Keeps the results clear of what the function, its C libraries and its child processes print."""
    stdout = os.dup(STDOUT)
    os.dup2(STDERR, STDOUT)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(stdout, STDOUT)
        os.close(stdout)

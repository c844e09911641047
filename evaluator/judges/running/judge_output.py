"""The judge file that a run writes beside its scores."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from evaluator.core.errors import InputError
from evaluator.core.outputs import Output, check_path
from evaluator.core.tables import TABLE_FORMATS
from evaluator.judges.judge_file import SUFFIXES, JudgeFile
from evaluator.judges.running.run_file import RunFile
from evaluator.judges.running.score_output import ScoreOutput

WHOLE_NAME = "judge file has the whole name"  # a fact: as in scores.jsonl.judge.yaml


def write_judge_file(
    judge: JudgeFile, scores: Path, store: RunFile, inputs: Sequence[Path], say: Callable[[str], None]
) -> Path | None:
    """Where the judge is. A file that the user changed or gave stays as it is, which does not fail a paid run."""
    path = _path_beside(scores, store)
    try:
        check_path(path, SUFFIXES, inputs)
        Output(path, "judge file").write(judge.to_yaml().encode())
    except InputError:
        with suppress(InputError):
            if JudgeFile.load(path) == judge:
                return path
        say(
            f"Left {path} as it is, since it is yours, although it does not say exactly what this run sent. "
            "For a file that does, rename it and repeat the command, which reuses the replies."
        )
        return None
    return path


def _path_beside(scores: Path, store: RunFile) -> Path:
    """scores.judge.yaml, unless the run of another scores.* has it."""
    usual = scores.with_suffix(".judge.yaml")
    if store.fact(WHOLE_NAME) is None:
        namesakes = (scores.with_suffix(suffix) for suffix in TABLE_FORMATS if suffix != scores.suffix.lower())
        store.record(WHOLE_NAME, usual.exists() and any(ScoreOutput(each).run_file.exists() for each in namesakes))
    return scores.with_name(f"{scores.name}.judge.yaml") if store.fact(WHOLE_NAME) else usual

"""Gives scores the judge file that came with them, unless it contradicts what their run recorded."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import ValidationError

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.core.errors import InputError
from evaluator.core.names import fold, quoted
from evaluator.core.provenance import TOKEN_LIMITS, Provenance, is_same_model
from evaluator.core.realizations import REALIZATIONS
from evaluator.core.scores import Judge, Scores
from evaluator.inputs.files import ScoreFile
from evaluator.judges.judge_file import SENT, JudgeFile
from evaluator.reading.scores.provenance import read_provenance
from evaluator.reading.scores.rows import ReadOptions

NOT_AS_RECORDED = "Ignored the prompt and settings in the file, which are not as a run writes them."
_UNKNOWN: dict[str, Any] = {"template": None, "sections": None, "criterion": None, "reward_server": None, "sent": {}}


def with_judge_files(
    benchmark: Benchmark, judges: Sequence[Scores], files: Sequence[ScoreFile], options: ReadOptions, notes: list[str]
) -> list[Scores]:
    """A judge file is no part of the scores, so one that cannot be used gives only a note."""
    judges = list(map(_checked, judges))
    for name, path in dict(file.judge_file for file in files if file.judge_file).items():
        try:
            file = JudgeFile.load(path, name="it")
            at = _position(judges, file)
            judges[at] = _attached(judges[at], file, _record(files, name), benchmark, options)
        except InputError as error:
            if (note := f"Left out {quoted(name)}: {error.problems[0].removeprefix('it: ')}") not in notes:
                notes.append(note)
    # Without a prompt to go with it, a model that its submitter renamed stays unnamed.
    return [each if JudgeFile.of(each.judge, None) else each.described(asked_model=None) for each in judges]


def _checked(scores: Scores) -> Scores:
    """A score file can state anything, so it is held to the rules of a judge file."""
    judge = scores.judge
    stated = {name: value for name in _UNKNOWN if (value := getattr(judge, name))}
    if not stated:
        return scores
    sent = {name: value for name, value in stated.pop("sent", {}).items() if name in SENT}
    try:
        file = JudgeFile.model_validate({"model": "any", "realization": judge.realization, **stated, **sent})
    except ValidationError:
        return scores.described(**_UNKNOWN, prompt=None, notes=(*judge.notes, NOT_AS_RECORDED))
    return scores.described(sent=file.model_dump(include=set(sent)))


def _record(files: Sequence[ScoreFile], judge_file: str) -> Provenance | None:
    """What a run recorded in the score files that a judge file is for."""
    own = (file for file in files if file.judge_file and file.judge_file[0] == judge_file)
    return next((record for file in own for record in read_provenance(file.start)[1] if record), None)


def _position(judges: Sequence[Scores], file: JudgeFile) -> int:
    if len(judges) == 1:
        return 0
    named = [
        at
        for at, judge in enumerate(each.judge for each in judges)
        if fold(judge.model or "") == fold(file.model) and judge.realization in (None, file.realization)
    ]
    if len(named) != 1:
        raise InputError(f"the scores are of {len(judges)} judges, and its model does not name just one of them.")
    return named[0]


def _attached(
    scores: Scores, file: JudgeFile, record: Provenance | None, benchmark: Benchmark, options: ReadOptions
) -> Scores:
    judge, stated, scale = scores.judge, file.judge(benchmark.fields), REALIZATIONS[file.realization]
    is_off_scale = np.any((scores.values < scale.low) | (scores.values > scale.high))
    if judge.realization not in (None, file.realization) or is_off_scale:
        raise InputError(f"it is a {file.realization} judge, and these are not its scores.")
    if file.template is None and file.realization != "reward":
        raise InputError("it has no template. Write the prompt into it.")
    facts = stated.model_dump(include={*_UNKNOWN, "asked_model", "prompt", "realization"})
    if not (record or judge.prompt):
        name = judge.name if options.name or judge.model else file.model
        return scores.described(**facts, model=judge.model or file.model, name=name)
    if record and "{criterion}" in (file.template or ""):
        judge = judge.model_copy(update={"criterion": record.criterion})
    if differing := _difference(judge, stated):
        raise InputError(f"its {differing} is not the one that the scores were made with.")
    return scores.described(**{name: getattr(judge, name) or value for name, value in facts.items()})


def _difference(recorded: Judge, stated: Judge) -> str | None:
    if recorded.prompt != stated.prompt:
        return "prompt"
    if not is_same_model(recorded.asked_model or recorded.model or "", stated.model or ""):
        return "model"
    if recorded.criterion and stated.criterion and recorded.criterion != stated.criterion:
        return "criterion"
    settings = sorted({*recorded.sent, *stated.sent} - TOKEN_LIMITS) if recorded.sent and stated.sent else ()
    return next((name.replace("_", " ") for name in settings if recorded.sent.get(name) != stated.sent.get(name)), None)

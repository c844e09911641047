"""Queues the board's own runs. They have no token and no stored key, and count against no cap or quota."""

import hashlib
import itertools
from collections.abc import Sequence

from evaluator.core.names import MAX_NAME_LENGTH
from evaluator.core.scores import Judge
from evaluator.judges.config import JudgeConfig
from submissions.intake import access
from submissions.intake.access import Actor
from submissions.intake.prepare import names_to_reserve, next_revision, run_url
from submissions.state.errors import RefusalError
from submissions.state.home import Home
from submissions.state.submission import BOARD, NEXT, Details, Part, Submission

AS_BOARD = Actor(user=BOARD, on_command_line=True)


def submission_id(model: str) -> str:
    """The same on every board and after any loss, so that no model is submitted twice."""
    return hashlib.sha256(f"{BOARD}\0{model}".encode()).hexdigest()[:12]


def free_name(home: Home, config: JudgeConfig, earlier: Submission | None, benchmarks: Sequence[str]) -> str:
    """The name that it has, or else the model's id, or else one that no visitor has taken on these benchmarks."""
    marks = itertools.chain(["", " (board)"], (f" (board {number})" for number in itertools.count(2)))
    names = (config.model[: MAX_NAME_LENGTH - len(mark)] + mark for mark in marks)

    def is_free(name: str) -> bool:
        try:
            access.check_names_free(home, _draft(config, Details(name=name), benchmarks))
        except RefusalError:
            return False
        return True

    return next(filter(is_free, itertools.chain([earlier.details.name] if earlier else [], names)))


def fresh_run(earlier: Submission | None, config: JudgeConfig, name: str, benchmarks: Sequence[str]) -> Submission:
    """A run that reuses none of the calls of `earlier`, and replaces all its rows at once."""
    details = earlier.details.model_copy(update={"name": name}) if earlier else Details(name=name)
    draft = _draft(config, details, benchmarks)
    return _revised(earlier, draft.model_copy(update={"measurement": earlier.revision + 1 if earlier else 0}))


def continued_run(home: Home, earlier: Submission, config: JudgeConfig, benchmarks: Sequence[str]) -> Submission:
    """The run with its calls and its finished parts, and with calls to make on these benchmarks and no others."""
    to_run = {part.benchmark: part for part in _draft(config, earlier.details, benchmarks).parts}
    parts = []
    for part in earlier.parts:
        if part.benchmark in to_run:
            again = to_run.pop(part.benchmark)
            parts.append(part if part.stage == "unscored" else again)
        elif part.has_scores and part.benchmark in home.benchmarks:
            parts.append(part.at("scored") if part.stage == "failed" else part)
    changes = {
        "parts": (*parts, *to_run.values()),
        "endpoint": config,
        "run_url": run_url(earlier, config, keep_calls=True),
    }
    draft = earlier.model_copy(update=changes)
    if all(part.revision != NEXT for part in draft.parts) and earlier.status != "published":
        return draft.after("retried", reason=None)
    return _revised(earlier, draft.model_copy(update={"reason": None, "fault": None}))


def enqueue(home: Home, earlier: Submission | None, submission: Submission) -> bool:
    """False if someone has changed the submission since `earlier` was read."""
    with home.queue.transaction():
        current = home.queue.get(submission.id)
        if (current and current.version) != (earlier and earlier.version):
            return False
        access.check_names_free(home, submission)
        home.queue.save(submission, requested=True)
        home.queue.set_local(submission.id, attempts=0, not_before=0, progress=None, trial=None)
    return True


def _draft(config: JudgeConfig, details: Details, benchmarks: Sequence[str]) -> Submission:
    judge = Judge(name=details.name, realization=config.realization)
    parts = tuple(Part(benchmark=name, claims=names_to_reserve(name, [judge])) for name in benchmarks)
    return Submission(
        id=submission_id(config.model), origin="run", owner=BOARD, parts=parts, details=details, endpoint=config
    )


def _revised(earlier: Submission | None, draft: Submission) -> Submission:
    """Without the earlier tally, by which nothing would be left to pay for."""
    return next_revision(earlier, draft).model_copy(update={"tally": None})

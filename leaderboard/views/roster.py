"""The roster on the Queue tab: what is coming, and for operators what is spent and skipped."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from evaluator.benchmarks.groups import SUITE
from evaluator.core.names import counted
from submissions.worker.roster.plan import TO_DO, Action, SkipCause, Step
from submissions.worker.roster.view import RosterView

ACTIONS: dict[Action, str] = {
    "running": "Measuring",
    "resume": "Finish its run",
    "recheck": "Check for a change",
    "measure_again": "Measure again",
    "measure": "Measure",
    "add": "Add benchmarks",
}
# Those that cost money or need a decision come first.
SKIPS: dict[SkipCause, str] = {
    "failed": "Failed",
    "by an operator": "Stopped by an operator",
    "too dear": "Too dear",
    "no price": "No known price",
    "unsuitable": "Unsuitable",
    "alias": "Another name of a model",
}


def day_of(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).date().isoformat()


@dataclass(frozen=True)
class RosterPage:
    view: RosterView
    title_of: Callable[[str], str]
    for_operator: bool

    @property
    def _steps(self) -> tuple[Step, ...]:
        return self.view.plan.steps if self.view.plan else ()

    @cached_property
    def coming(self) -> list[Step]:
        return [step for step in self._steps if step.action in ("running", *TO_DO, "wait")]

    @cached_property
    def counts(self) -> Counter[Action]:
        return Counter(step.action for step in self._steps)

    @property
    def skips(self) -> dict[str, list[Step]]:
        """By the title of their cause."""
        by_cause = {title: [step for step in self._steps if step.cause == cause] for cause, title in SKIPS.items()}
        return {title: steps for title, steps in by_cause.items() if steps}

    @property
    def bills(self) -> list[tuple[str, float]]:
        """This month's, the dearest model first."""
        return sorted(self.view.spending.by_model.items(), key=lambda bill: -bill[1])

    def what(self, step: Step) -> str:
        return ACTIONS[step.waiting_to or step.action]

    def where(self, step: Step) -> str:
        if set(step.benchmarks) == set(SUITE):
            return "The suite"
        if len(step.benchmarks) > 2:
            return counted(len(step.benchmarks), "benchmark")
        return ", ".join(map(self.title_of, step.benchmarks))

    def when(self, step: Step) -> str:
        if step.action == "running":
            return "Now"
        if step.action == "wait":
            return f"{day_of(step.due)} or later" if step.due else "Later"
        return "Next" if step is self.coming[0] else "This month"

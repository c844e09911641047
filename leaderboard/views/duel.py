"""Two judges head to head. The menus and the verdict both come from here, so they cannot differ."""

from dataclasses import dataclass

from evaluator.analysis.comparisons import head_to_head
from evaluator.core.comparisons import Difference, Split
from leaderboard.views.choosing import measured, menu, why_unusable
from leaderboard.views.page import Page
from submissions.dataset.entries import Entry


@dataclass(frozen=True)
class Outcome:
    first: Entry
    second: Entry
    lead: Difference | None
    split: Split
    split_metric: str  # the chosen one, unless the results keep too little for it


class Duel:
    """A side that the address leaves open goes to the best judge that is not on the other."""

    def __init__(self, page: Page) -> None:
        self.page, self.judges = page, measured(page)
        view = page.view
        self.first = view.first or self._best_besides(view.second)
        self.second = view.second or self._best_besides(self.first)
        named = filter(None, dict.fromkeys((view.first, view.second)))
        self.problems = [problem for judge_id in named if (problem := why_unusable(page, judge_id))]
        if not self.problems and self.first and self.first == self.second:
            self.problems.append("Both menus name the same judge.")

    def _best_besides(self, other: str) -> str:
        return next((entry.id for entry in self.judges if entry.id != other), "")

    def menu(self, chosen: str) -> list[tuple[str, str]]:
        return menu(self.judges, chosen)

    def outcome(self) -> Outcome | None:
        first, second = self.page.find(self.first), self.page.find(self.second)
        if self.problems or first is None or second is None:
            return None
        analyst, metric = self.page.track.analyst, self.page.metric
        return Outcome(
            first,
            second,
            lead=head_to_head(first, second, metric),
            split=analyst.disagreements(first, second, metric),
            split_metric=analyst.nearest_metric([first, second], metric),
        )

"""One benchmark's recommended judge in plain words, for its own page, the overview and Overall."""

from datetime import date, timedelta
from functools import cached_property

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.core.names import counted
from evaluator.ranking.figures import AUC, PAIR_ACCURACY, SPEARMAN
from leaderboard.views.columns import number
from leaderboard.views.index import index_of
from leaderboard.views.layouts import question_of
from leaderboard.views.metrics import METRICS
from submissions.dataset.entries import Entry
from submissions.dataset.layout import Leaderboard

YEAR = timedelta(days=365)
IN_PLAIN_WORDS = {
    PAIR_ACCURACY: "it picks the response that people preferred {} of the time",
    "accuracy": "it picks the better of two responses {} of the time",
    SPEARMAN: "its scores follow people's with a correlation of {} out of 1",
    AUC: "it tells what people passed from what they failed with an AUC of {} out of 1",
}
TAU_IN_PLAIN_WORDS = "its order of the systems matches people's with a score of {} out of 1"


class Advice:
    """With `since`, only the models released in that year or later compete."""

    def __init__(self, benchmark: Benchmark, leaderboard: Leaderboard, since: int = 0) -> None:
        self.benchmark, self.since, self.question = benchmark, since, question_of(benchmark)
        self.index, self._metric = index_of(benchmark, leaderboard), benchmark.metrics[0]
        # The ranked rows, best first, and then the paper's.
        self.entries = [
            entry
            for entry in leaderboard.entries
            if (entry.reason is None or entry.reported)
            and entry.value(self._metric) is not None
            and (not since or (entry.year or 0) >= since)
        ]
        self.ranked = [entry for entry in self.entries if not entry.reported]
        self._available = [entry for entry in self.ranked if not entry.retired]
        self._found = self.index.recommend_among(self.ranked) if since else self.index.recommendation
        self.judge = self._found.judge if self._found else None

    @property
    def reason(self) -> str:
        """One sentence on why this judge and how sure that is, or on why there is none."""
        if (found := self._found) is None:
            return self._why_none()
        metric, ranking = found.floor.metric, self.index.ranking(found.floor.metric)
        value, floor = (number(each, METRICS[metric].form) for each in (found.judge.value(metric), found.floor.value))
        why = (
            f"{IN_PLAIN_WORDS.get(metric, TAU_IN_PLAIN_WORDS).format(value)}, against {floor} for {ranking.floor_rival}"
        )
        if not found.clears_floor:
            why = f"it orders whole systems clearly better than {self._floor_rival}, and {why}, which is no clear lead"
        elif not self.since and found.judge.standing(self._metric).rank != self._best_available_rank:
            leader = "the best available judge" if self.retired_leader else "the leader"
            why = f"it is not clearly behind {leader} at ordering whole systems, and {why.removeprefix('it ')}"
        return f"{why[0].upper()}{why[1:]}; {self._certainty(len(found.close))}."

    @property
    def retired_leader(self) -> Entry | None:
        """The judge that ranks first, if all that do are retired."""
        leaders = [entry for entry in self.ranked if entry.standing(self._metric).rank == 1]
        return leaders[0] if leaders and all(entry.retired for entry in leaders) else None

    @property
    def headline(self) -> str:
        """The figure that chose the judge, as in "83% agreement"."""
        if (found := self._found) is None:
            return ""
        value, is_share = found.judge.value(found.floor.metric), METRICS[found.floor.metric].form.endswith("%")
        if is_share:
            return f"{number(value, '.0%')} agreement"
        return f"{number(value, '.2f')} {'AUC' if found.floor.metric == AUC else 'correlation'}"

    @property
    def _best_available_rank(self) -> int | None:
        return self._available[0].standing(self._metric).rank

    @property
    def _floor_rival(self) -> str:
        return self.index.ranking(self._metric).floor_rival

    @property
    def _period(self) -> str:
        return f" of {self.since} or later" if self.since else ""

    def _certainty(self, close: int) -> str:
        judge = "judge" if len(self._available) == len(self.ranked) else "available judge"
        if not (others := len(self._available) - 1):
            return f"no other {judge}{self._period} is ranked here"
        rest = f"the other {judge if others == 1 else counted(others, judge)}{self._period}"
        if not close:
            return f"it is clearly ahead of {rest}"
        return f"{rest if close == others else f'{close:,} of {rest}'} may be as good"

    def _why_none(self) -> str:
        if self._available:
            leader, ranking = self._available[0], self.index.ranking(self._metric)
            if ranking.beats_floor(leader) or ranking.beats_floor_by_pairs(leader):
                return f"The best judge on single answers is not clearly better than {self._floor_rival}."
            value, floor = (
                number(each, METRICS[self._metric].form) for each in (leader.value(self._metric), ranking.floor.value)
            )
            name = leader.judge.display_name
            leads = "leads the available judges" if self.retired_leader else "leads"
            return f"{name} {leads} with {value}, which is not clearly above the {floor} of {self._floor_rival}."
        if self.ranked:
            return "Every judge that is ranked here is retired."
        if self.entries:
            return "So far there are only a paper's own figures, which were not measured here."
        return f"No judge{self._period} is ranked here yet."

    @property
    def better_outside(self) -> Entry | None:
        """The benchmark's own recommendation, if the filter by year hides it and it is clearly better."""
        whole = self.index.recommendation
        if self.judge is None or whole is None or self.judge.id in (each.id for each in (whole.judge, *whole.close)):
            return None
        return whole.judge

    @property
    def cheapest(self) -> Entry | None:
        return self._found.cheapest(self.index.cost) if self._found else None

    @property
    def best_open(self) -> Entry | None:
        return self._found.best_open if self._found else None

    @cached_property
    def age_note(self) -> str | None:
        return age_note([entry for entry in self.entries if not entry.retired], date.today())

    @property
    def command(self) -> str | None:
        """Measures another model. None where there are no texts to judge."""
        if not self.benchmark.has_texts:
            return None
        name, realization = self.benchmark.name, self.benchmark.realizations[0]
        judge = f"--base-url URL --model MODEL --realization {realization}"
        return f"judgeboard run --benchmark {name} {judge} --out {name}.csv"


def age_note(entries: list[Entry], today: date) -> str | None:
    """A submitted model has no known year, so it counts as current for a year after it was sent."""
    year_ago = today - YEAR
    if any(
        entry.date and not entry.year and entry.date >= year_ago.isoformat() for entry in entries if entry.submission
    ):
        return None
    newest = max((entry.year for entry in entries if entry.year), default=None)
    # Only the year of a release is known, so its age is counted from the middle of that year.
    if newest is None or date(newest, 7, 1) >= year_ago:
        return None
    subject = "The newest judge here" if all(entry.year for entry in entries) else "The newest judge of known age"
    return f"{subject} is from {newest}{', over a year ago' if newest < year_ago.year else ''}."

"""What `select` found, in words and tables. The terminal and the report both show these."""

import shlex
from dataclasses import dataclass

from evaluator.core.names import counted
from evaluator.core.realizations import REALIZATIONS
from evaluator.core.results import Estimate, Result, format_estimate
from evaluator.core.scores import Judge
from evaluator.judges.progress import dollars
from evaluator.ranking.figures import FALSE_FAIL, FALSE_PASS
from evaluator.selection.choice import chance
from evaluator.selection.result import MISTAKES_FILE, REPORT_FILE, Candidate, Selection
from leaderboard.plots.board import against_cost
from leaderboard.plots.style import Figure
from leaderboard.views.metrics import METRICS, Metric, metric_in_words

OUR_PROMPT = "Our prompt"
MANY_TRIED = 10


@dataclass(frozen=True)
class SelectionView:
    selection: Selection

    @property
    def metric(self) -> Metric:
        return METRICS[self.selection.metric]

    def figure(self, figure: Estimate | None) -> str:
        return format_estimate(figure, self.metric.form, missing="")

    @property
    def headline(self) -> str:
        found = self.selection
        return (
            f"The winner is {found.winner}. On {found.labels['held_out']:,} held-out labels, "
            f"its {metric_in_words(found.metric)} is {self.figure(found.held_out)}."
        )

    @property
    def verdict(self) -> str:
        found, form = self.selection, self.metric.form
        bar = f"{found.bar:{form}}, where moderate agreement begins"
        if found.verdict == "good":
            return f"It is good enough to try: that whole interval is above {bar}."
        is_guessing = (found.held_out.low or 0) <= chance(found.metric)
        guessing = " It is not clearly better than chance." if is_guessing else ""
        if found.verdict == "not_good_enough":
            return f"No candidate is good enough: even the best stays under {bar}.{guessing}"
        return f"The labels are too few to tell whether the winner reaches {bar}.{guessing}"

    @property
    def error_rates(self) -> list[str]:
        measured = self.selection.measured
        if (counts := measured.counts) is None:
            return []
        passes, fails = (format_estimate(measured.figures[rate], ".0%") for rate in (FALSE_PASS, FALSE_FAIL))
        return [
            f"It passed {counts.false_passes:,} of the {counts.false_passes + counts.true_fails:,} that people failed: "
            f"{passes}. It failed {counts.false_fails:,} of the {counts.false_fails + counts.true_passes:,} that they "
            f"passed: {fails}."
        ]

    @property
    def findings(self) -> list[str]:
        return list(filter(None, (self._unscored, self._lead, self.cheapest, self._people, self._tried)))

    @property
    def _lead(self) -> str | None:
        others = [each for each in self.selection.candidates[1:] if each.figure]
        if close := sum(not each.clearly_behind for each in others):
            return f"The choosing part cannot tell it from {counted(close, 'other candidate')}."
        return "It is clearly ahead of every other candidate." if others else None

    @property
    def cheapest(self) -> str | None:
        found = self.selection
        scored = [each for each in found.candidates if each.figure]
        if len(scored) < 2:
            return None
        if (cheapest := next((each for each in scored if each.name == found.cheapest), None)) is None:
            return "Prices are unknown, so no candidate is named the cheapest."
        among = "Of those with a known price, the" if any(each.cost_per_thousand is None for each in scored) else "The"
        cost = f"{self.cost(cheapest)} for 1,000 responses"
        if cheapest.name == found.winner:
            return f"{among} cheapest that is not clearly worse is the winner itself, at {cost}."
        held_out = f", with {self.figure(cheapest.held_out)} on the held-out labels" if cheapest.held_out else ""
        return f"{among} cheapest that is not clearly worse is {cheapest.name}, at {cost}{held_out}."

    @property
    def _unscored(self) -> str | None:
        found = self.selection
        missing = round((1 - (found.measured.coverage or 0)) * found.labels["held_out"])
        return f"It left {missing:,} of the held-out labels unscored, and that counts as wrong." if missing else None

    @property
    def _people(self) -> str:
        if (alpha := self.selection.rater_agreement) is None:
            return "People's agreement with each other is unknown: that needs two raters on some responses."
        return f"People agree with each other at a Krippendorff's alpha of {alpha:.2f}, where 0 is chance."

    @property
    def _tried(self) -> str:
        tried = self.selection.judges_tried
        judges = f"{counted(tried, 'judge')} {'has' if tried == 1 else 'have'}"
        worn = " With so many, the best of their figures flatters: add new labels." if tried >= MANY_TRIED else ""
        return f"{judges} been tried on the held-out labels so far.{worn}"

    @property
    def files(self) -> str:
        found = self.selection
        mistakes = f"{found.out / MISTAKES_FILE} ({counted(found.mistakes, 'mistake')} on the choosing part)"
        spent = "" if found.usage.cost is None else f" The folder has spent {dollars(found.usage.cost)}."
        calls = f"Made {counted(found.new_calls, 'new call')}.{spent}"
        return f"{calls} Wrote {found.judge_file}, {mistakes} and {found.out / REPORT_FILE}."

    @property
    def next_step(self) -> str:
        found = self.selection
        if found.verdict == "good":
            return f"Next: {self.command}"
        again = "repeat this command. Only new calls are paid for."
        if found.verdict == "too_few_labels":
            return f"Next: label more rows, create the benchmark again, and {again}"
        return f"Next: read {found.out / MISTAKES_FILE}, add a better prompt or a stronger model, and {again}"

    @property
    def command(self) -> str:
        judge = shlex.quote(str(self.selection.judge_file))
        compares = REALIZATIONS[self.selection.measured.judge.realization or ""].compares
        texts = "--benchmark DIR" if compares else "--responses FILE"
        return f"judgeboard run --judge {judge} --base-url URL {texts} --out scores.csv"

    @staticmethod
    def cost(candidate: Candidate) -> str:
        return "" if candidate.cost_per_thousand is None else dollars(candidate.cost_per_thousand)

    def remark(self, candidate: Candidate) -> str:
        found = self.selection
        remarks = {
            "winner": candidate.name == found.winner,
            "cheapest": candidate.name == found.cheapest and len(found.candidates) > 1,
            "clearly behind": candidate.clearly_behind,
            f"{candidate.unscored:,} unscored": candidate.unscored,
            "failed": candidate.error,
        }
        return ", ".join(remark for remark, holds in remarks.items() if holds)

    def table(self) -> tuple[list[str], list[list[str]]]:
        found = self.selection
        headings = ["Candidate", f"{self.metric.name} on {found.labels['choosing']:,} labels to choose by"]
        rows = [[each.name, self.figure(each.figure), self.cost(each), self.remark(each)] for each in found.candidates]
        if any(cost for _, _, cost, _ in rows):
            return [*headings, "Cost per 1,000", ""], rows
        return [*headings, ""], [[name, figure, remark] for name, figure, _, remark in rows]

    def grid(self) -> tuple[list[str], dict[str, list[Candidate]]]:
        """The templates, and each model's candidate for each of them. The best comes first in both."""
        candidates = self.selection.candidates
        templates = list(dict.fromkeys(each.template for each in candidates))
        cells = {(each.model, each.template): each for each in candidates}
        rows = {each.model: [cells[each.model, template] for template in templates] for each in candidates}
        return [template or OUR_PROMPT for template in templates], rows

    def cost_plot(self) -> Figure | None:
        found = self.selection
        results = [
            Result(judge=Judge(name=each.name), figures={found.metric: each.figure}) for each in found.candidates
        ]
        costs = [each.cost_per_thousand for each in found.candidates]
        return against_cost(results, costs, found.metric, self.metric.name, self.metric.form)

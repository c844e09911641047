"""One judge's page: what to know about it first, its plots under the chosen metric, and its model's other rows."""

from dataclasses import dataclass

from evaluator.analysis.leaders import rivals
from evaluator.core.names import counted
from evaluator.core.results import count_models
from leaderboard.plots.judge import categories
from leaderboard.views.citation import row_bibtex
from leaderboard.views.columns import interval, number
from leaderboard.views.index import floor_in_words
from leaderboard.views.metrics import METRICS, metric_in_words
from leaderboard.views.page import Page
from submissions.dataset.entries import Entry


@dataclass(frozen=True)
class OtherRow:
    entry: Entry
    link: str
    figure: str


class JudgePage:
    def __init__(self, page: Page, entry: Entry) -> None:
        self.page, self.entry = page, entry
        self.found = page.benchmark.diagnostics(entry, page.metric)
        self.order_metric = page.benchmark.nearest_metric([entry], page.metric)
        self.plots = page.layout.judge_plots(entry, self.found, page.metric)

    def summary(self) -> list[str]:
        sentences = (self._figure(), self._place(), self._floor(), self._gap(), self._categories(), *self._habits())
        return [sentence for sentence in sentences if sentence]

    def bibtex(self, site: str) -> str | None:
        """None for a row without a figure of the board's own."""
        if self.entry.reported or self.entry.value(self.page.metric) is None:
            return None
        return row_bibtex(self.entry, self.page.benchmark, self._figure(), site)

    def _figure(self) -> str:
        name, form = metric_in_words(self.page.metric), self.page.figure.form
        figure = self.entry.figures.get(self.page.metric)
        if figure is None:
            return f"The paper gives no {name} for it." if self.entry.reported else f"Its {name} is undefined."
        if self.entry.reported:
            return f"The paper reports its {name} as {number(figure.value, form)}."
        bounds = interval(figure, form)
        return f"Its {name} is {number(figure.value, form)}{f' (95% interval {bounds})' if bounds else ''}."

    def _place(self) -> str | None:
        metric = self.page.metric
        rank = self.entry.standing(metric).rank
        if rank is None:
            return None
        ranked = [entry for entry in self.page.leaderboard.entries if entry.standing(metric).rank]
        if len(ranked) == 1:
            return "It is the only ranked judge here."
        place = f"It ranks {rank} of {len(ranked)}"
        other = "other judge"
        if (models := count_models(ranked)) < len(ranked):
            other = "other row"
            place += f" rows ({counted(models, 'model')})"
        if rank == 1:
            return f"{place}{self._lead([entry for entry in ranked if entry.id != self.entry.id], other)}."
        leader, *tied = (entry for entry in ranked if entry.standing(metric).rank == 1)
        found = rivals([leader, *tied], [self.entry], metric, len(ranked))
        relation = "clearly behind" if found.beaten else "and the data cannot tell it from" if found.peers else "behind"
        if tied and found.beaten:
            leader = next(each for each in (leader, *tied) if rivals([each], [self.entry], metric, len(ranked)).beaten)
        title = f"one of the {len(tied) + 1} leaders" if tied else "the leader"
        return f"{place}, {relation} {title}, {leader.display_label}."

    def _lead(self, others: list[Entry], noun: str) -> str:
        """How far its first place is shown, as the end of a sentence."""
        found = rivals([self.entry], others, self.page.metric, len(others) + 1)
        if len(found.untested) == len(others):
            return ", on too little data to say how sure that is"
        untested = f"; its lead over {counted(len(found.untested), noun)} cannot be tested" if found.untested else ""
        if found.peers:
            return f", but is not shown to beat {counted(len(found.peers), noun)}{untested}"
        return f", clearly ahead of {counted(len(found.beaten), noun) if untested else 'every other judge'}{untested}"

    def _floor(self) -> str | None:
        ranking = self.page.table.ranking
        if self.entry.reported or self.entry.id not in ranking.clearances:  # a paper's figure comes from another gold
            return None
        return floor_in_words(ranking, [self.entry], self.page.figure.form)

    def _gap(self) -> str | None:
        calls = self.found.close_calls
        if calls is None or calls.trusted_gap is None or self.order_metric != self.page.metric:
            return None
        if not calls.trusted_gap:
            return "It orders two systems rightly at least 95% of the time, however close they are."
        gap = f"{calls.trusted_gap:.3g} {calls.unit}"
        return f"From a gap of {gap}, it orders two systems rightly at least 95% of the time."

    def _categories(self) -> str | None:
        values = {name: figure.value for name, figure in categories(self.entry, self.page.metric).items()}
        if len(set(values.values())) < 2:
            return None
        best, worst = (extreme(values, key=values.__getitem__) for extreme in (max, min))
        return f"It scores highest on {best} ({values[best]:.1%}) and lowest on {worst} ({values[worst]:.1%})."

    def _habits(self) -> list[str]:
        habits, style, bias = [], self.found.style, self.found.bias
        if flips := self.entry.value("flip_rate"):
            habits.append(f"Its verdict changes on {flips:.1%} of the pairs when the two responses swap places.")
        if style and style.found and self.entry.origin != "baseline":
            habits.append(f"Length and Markdown go with {style.own_share:.0%} of the variation in a system's scores.")
        if bias and bias.self_bias and bias.self_bias.found and "bias" not in self.entry.hidden:
            habits.append(f"It favours its own model, {self.found.systems[bias.self_bias.system]}.")
        return habits

    def other_rows(self) -> dict[str, list[OtherRow]]:
        """By the title of their benchmark. Rows are joined by model id alone, as in the overview."""
        catalog, model = self.page.catalog, self.entry.judge.model_id
        rows = {
            benchmark.manifest.title: [
                self._other_row(entry, name, benchmark.metrics[0])
                for entry in catalog.leaderboard(name).entries
                if entry.id != self.entry.id and entry.judge.model_id == model
            ]
            for name, benchmark in catalog.benchmarks.items()
        }
        return {title: found for title, found in rows.items() if found}

    def _other_row(self, entry: Entry, benchmark: str, default_metric: str) -> OtherRow:
        if benchmark == self.page.benchmark.name:
            link, metric = self.page.judge_link(entry.id), self.page.metric
        else:
            link, metric = f"?benchmark={benchmark}&judge={entry.id}", default_metric
        value = number(entry.value(metric), METRICS[metric].form)
        return OtherRow(entry, link, f"{metric_in_words(metric)} {value}" if value else "")

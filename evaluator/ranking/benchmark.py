"""The ranking kind of benchmark: a judge scores the responses of systems."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeGuard

import numpy as np
import pandas as pd

from evaluator.analysis.comparisons import across_models
from evaluator.benchmarks.benchmark import Answers, Benchmark, Call, Said
from evaluator.benchmarks.source import ResponseSource
from evaluator.benchmarks.texts import KNOWN_FIELDS, rated_for, short_hash
from evaluator.core.comparisons import (
    Comparisons,
    JudgeLikeness,
    NoPanelSearch,
    Panel,
    PanelSearch,
    Split,
)
from evaluator.core.diagnostics import Diagnostics
from evaluator.core.errors import InputError
from evaluator.core.names import quoted
from evaluator.core.options import option
from evaluator.core.realizations import SINGLE_RESPONSE
from evaluator.core.results import Result
from evaluator.core.scores import Judge, Reasons, Scores
from evaluator.core.slices import Slice, Values
from evaluator.ranking import agreement, comparisons, diagnostics, few_systems, panel_search
from evaluator.ranking.asking import ANCHOR_ORDERS, MAX_LOST_SHARE, RANKING_REALIZATIONS, TEMPLATE_FIELDS, TextGrid
from evaluator.ranking.baselines import baselines
from evaluator.ranking.data import RankingData
from evaluator.ranking.figures import REVERSED, TAU_METRICS, looks_reversed
from evaluator.ranking.measure import Fit, excess_blanks, measure, why_partial
from evaluator.ranking.score_files import RankingFormat, unrankable
from evaluator.ranking.slices import measure_slices
from evaluator.stats import kendall
from evaluator.stats.agreement import spearman
from evaluator.stats.arrays import Bools, Floats
from evaluator.stats.resampling import SEED


class RankingBenchmark(RankingData):
    """Tau ranks the judges, unless there are few systems and people rated single responses: see `metrics`."""

    max_lost_share = MAX_LOST_SHARE
    dropped_columns = (
        "It keeps the columns of a table with a row for each response, but none that is blank, holds lists, "
        "differs between the rows of one response, is named like a label, or holds or repeats people's labels."
    )

    @cached_property
    def files(self) -> RankingFormat:
        return RankingFormat(self)

    # Asking a judge

    @property
    def realizations(self) -> tuple[str, ...]:
        return RANKING_REALIZATIONS if len(self.gold.systems) > 1 else SINGLE_RESPONSE

    @property
    def item_count(self) -> int:
        return len(self.items)

    @property
    def _text_grid(self) -> TextGrid:
        manifest = self.manifest
        return TextGrid(self.stored_ids, self.gold.systems, manifest.criterion, manifest.anchor)

    @property
    def fields(self) -> tuple[str, ...]:
        source = self.source
        return source.fields if isinstance(source, ResponseSource) else self.manifest.fields or ()

    def calls(self, realization: str, items: Sequence[str], shown: Sequence[str] = ()) -> Iterator[Call]:
        if realization == "anchor" and not self.manifest.anchor:
            raise InputError(f"{self.title} has no anchor system. Create it again with {option('anchor')}.")
        texts = self.texts().with_fields(shown)
        if (apart := self._template_fields(shown)) is not None:
            texts = replace(
                texts,
                fields=texts.fields
                | {name: dict(zip(apart.index, apart[name], strict=True)) for name in apart.columns},
            )
        stored = dict(zip(self.items, self.stored_ids, strict=True))
        return self._text_grid.calls(texts, realization, [stored[item] for item in items])

    def cell_count(self, realization: str) -> int:
        answered = self.answered
        if realization != "anchor":
            return int(answered.sum())
        with_anchor = answered[answered[:, self.systems.find(self.manifest.anchor or "")]]
        return len(ANCHOR_ORDERS) * int(with_anchor.sum() - len(with_anchor))

    def texts_id(self, realization: str, shown: Sequence[str] = ()) -> str:
        # Not the digest: a new gold must not throw away paid calls.
        manifest = self.manifest
        texts = manifest.upstream or short_hash((self.folder / "texts.parquet").read_bytes())
        texts += rated_for(manifest.criterion, realization)
        if (apart := self._template_fields(shown)) is not None:
            texts += f" with {short_hash(json.dumps(apart.to_numpy().tolist()).encode())}"
        return f"{texts} against {manifest.anchor}" if realization == "anchor" else texts

    def assemble(self, judge: Judge, answers: Answers) -> Scores:
        return self._text_grid.assemble(judge, answers)

    def reasons(self, realization: str, said: Said) -> Reasons:
        return self._text_grid.reasons(realization, said)

    def _template_fields(self, shown: Sequence[str]) -> pd.DataFrame | None:
        """Those that are shown, by instruction and system."""
        in_folder = self.manifest.fields or ()
        if not (names := [name for name in shown if name in in_folder and name not in KNOWN_FIELDS]):
            return None
        path, cell = self.folder / TEMPLATE_FIELDS, ["instruction_id", "system"]
        try:
            return pd.read_parquet(path, columns=[*cell, *names]).set_index(cell)
        except (OSError, ValueError):
            raise InputError(f"{path} is missing or damaged. Restore it, or create the benchmark again.") from None

    # Measuring a judge

    @cached_property
    def reference_lines(self) -> dict[str, float]:
        if not self.ranks_systems:
            return {}
        gold, lines = self.gold, {}
        if self.features is not None:
            fit = Fit(self, self.baselines()[0])
            lines["floor"] = kendall.tau(fit.strengths, fit.gold)
        if not np.isnan(gold.low + gold.high).any():
            lines["ceiling"] = kendall.tau_ceiling(gold.ratings, gold.low, gold.high, SEED)
        return {name: value for name, value in lines.items() if not np.isnan(value)}

    def measure(self, scores: Scores, *, diagnose: bool = True, imported: bool = False) -> Result:
        if not self.ranks_systems:
            return few_systems.measure(self, scores, diagnose=diagnose)
        if problem := unrankable(scores, self):
            raise InputError(problem)
        fit = Fit(self, scores)
        return measure(fit, self.signature(scores.judge), diagnostics.diagnose(fit) if diagnose else Diagnostics())

    def why_partial(self, scores: Scores) -> str | None:
        return why_partial(self, scores)

    def warn_if_reversed(self, scores: Scores) -> str | None:
        if not self.ranks_systems:
            return few_systems.warn_if_reversed(self, scores)
        fit = Fit(self, scores)
        return REVERSED if looks_reversed(kendall.tau(fit.strengths, fit.gold), len(fit.gold)) else None

    def baselines(self) -> list[Scores]:
        return baselines(self)

    def judgments(self, scores: Scores) -> Floats:
        return scores.values

    def copy_correlation(self, first: Scores, second: Scores) -> float:
        return spearman(first.values, second.values)

    # Breaking a judge's figures down

    @property
    def columns(self) -> tuple[str, ...]:
        return ("system", *self.fields)

    def column(self, name: str) -> Values:
        if name == "system":
            return np.tile(np.array(self.gold.systems, object), (self.shape[0], 1))
        apart = self._template_fields([name])
        values = self.texts().fields[name] if apart is None else apart[name].to_dict()
        return np.array(
            [[values.get((item, each), "") for each in self.gold.systems] for item in self.stored_ids], object
        )

    def labelled(self) -> Bools:
        return ~np.isnan(self._labels_to_split) & self.answered

    def measure_slices(self, scores: Scores, parts: Sequence[Bools]) -> tuple[list[Slice], list[str]]:
        return measure_slices(self, scores, self._labels_to_split, parts)

    @property
    def _labels_to_split(self) -> Floats:
        if self.human_scores is None:
            raise InputError(f"{self.title} has no labels of single responses, so its figures cannot be broken down.")
        return self.human_scores

    # Comparing judges

    def compare(self, results: Sequence[Result]) -> Comparisons:
        if not self.ranks_systems:
            return Comparisons(models=across_models(results, self.metrics[:1]))
        return Comparisons(
            models=across_models(results, TAU_METRICS if self.metrics[0] in TAU_METRICS else self.metrics[:1]),
            judges=comparisons.between_judges(self.gold, results, TAU_METRICS[0]),
            panel=panel_search.search(self, results, TAU_METRICS[0]),
        )

    def nearest_metric(self, results: Sequence[Result], metric: str) -> str:
        if not self.ranks_systems:
            return metric if metric in self.metrics else self.metrics[0]
        return comparisons.nearest_tau(results, metric)

    def disagreements(self, first: Result, second: Result, metric: str = "") -> Split:
        if not self.ranks_systems:
            return Split()  # a result keeps no verdicts on single responses
        return comparisons.disagreements(self.gold, first, second, self.nearest_metric([first, second], metric))

    def diagnostics(self, result: Result, metric: str) -> Diagnostics:
        if not self.ranks_systems:
            return result.diagnostics
        return comparisons.diagnostics_under(self.gold, result, self.nearest_metric([result], metric))

    # Only with three systems or more: see `is_system_ranking`

    @property
    def upgrade_note(self) -> str | None:
        """What a folder from an earlier release lacks, and how to get it."""
        return agreement.upgrade_note(self.manifest)

    def gold_table(self) -> pd.DataFrame:
        """Each system's human value."""
        gold = self.gold
        return pd.DataFrame({"system": gold.systems, "score": kendall.with_exact_ties(gold.ratings)})

    def system_table(self, result: Result) -> pd.DataFrame | None:
        """A judge's score for each system under each aggregation, if it was measured on this benchmark."""
        if not result.system_scores or result.signature != self.signature(result.judge):
            return None
        scores = {name: np.array(values, float) for name, values in result.system_scores.items()}
        table = pd.DataFrame({"system": self.gold.systems, **scores})
        return table.dropna(subset="mean", ignore_index=True)

    def check_own_system(self, name: str) -> None:
        """Refuses a system that the benchmark does not have."""
        systems = self.systems
        if systems.find_loosely(name) < 0:
            raise InputError(
                f"{self.title} has no system {quoted(name)}. The nearest is {quoted(systems.nearest(name))}."
            )

    def excess_blanks(self, scores: Scores) -> str | None:
        """Describes the blanks, if there are enough of them to have bought a rank."""
        return excess_blanks(self, scores)

    def likeness(self, results: Sequence[Result], metric: str) -> JudgeLikeness | None:
        """How similar the leading judges are in their rankings and their errors."""
        return comparisons.between_judges(self.gold, results, comparisons.nearest_tau(results, metric))

    @property
    def why_no_panels(self) -> str | None:
        return panel_search.declined(self)

    def best_panel(self, results: Sequence[Result], metric: str = "") -> PanelSearch | NoPanelSearch:
        """The search for the best combination of judges."""
        return panel_search.search(self, results, comparisons.nearest_tau(results, metric))

    def combine(self, members: Sequence[Scores], metric: str = "") -> Panel:
        """One combination of judges, measured."""
        return panel_search.combine(self, members, metric if metric in TAU_METRICS else TAU_METRICS[0])


def is_system_ranking(benchmark: Benchmark | None) -> TypeGuard[RankingBenchmark]:
    return isinstance(benchmark, RankingBenchmark) and benchmark.ranks_systems


def for_panels(benchmark: Benchmark) -> RankingBenchmark:
    if not is_system_ranking(benchmark):
        raise InputError("Panels combine rankings of systems. Choose a system-ranking benchmark.")
    return benchmark

"""The first screen: from a visitor's task or search to the recommended judges. It ranks nothing itself."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from evaluator.benchmarks.groups import by_language, by_task
from evaluator.core.errors import InputError
from evaluator.core.names import fold, quoted
from leaderboard.views.index import search_words
from leaderboard.views.news import Item, news_of
from leaderboard.views.page import Catalog
from leaderboard.views.recommendation import Advice
from leaderboard.views.table import year_menu
from leaderboard.views.view import View
from submissions.dataset.entries import Entry

MAX_MODELS = 30
MAX_UNGROUPED = 3  # so few benchmarks need no choice of task


class TaskWords(NamedTuple):
    question: str = ""
    synonyms: str = ""  # other words that a search may use


TASK_WORDS = {
    "Agents": TaskWords("Did the agent solve its task?", "agentic tools trajectory trajectories browsing"),
    "RAG and faithfulness": TaskWords(
        "Is a passage relevant, and a text true to its source?",
        "retrieval augmented generation relevance grounded groundedness grounding hallucination factuality",
    ),
    "Documents": TaskWords("Was a document extracted correctly?", "pdf ocr parsing parser extraction"),
    "Code": TaskWords("Does a comment describe its code?", "coding programming software"),
    "Chat": TaskWords("Which assistant's reply is better?", "chatbot conversation dialogue helpfulness"),
    "Summaries": TaskWords("How good is a summary?", "summarisation summarization summarise summarize"),
    "Translation": TaskWords("How good is a translation?", "mt translate multilingual"),
    "Question answering": TaskWords("Is the answer right?", "qa correctness math"),
    "Stories": TaskWords("How good is a story?", "creative writing fiction"),
}
# What is left of "I need a judge for RAG" without these is the search.
FILLER = frozenset(
    """a an and best do eval evaluate evaluating evaluation for good how i in is judge judges judging llm llms me model
    models my need of on or our should that the to use want what which with""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Task:
    title: str
    advice: list[Advice]  # one for each benchmark, the newest recommended model first

    @property
    def words(self) -> TaskWords:
        return TASK_WORDS.get(self.title, TaskWords())

    @property
    def picks(self) -> list[Advice]:
        """The first recommendation of each model."""
        by_model: dict[str, Advice] = {}
        for each in self.advice:
            if each.judge:
                by_model.setdefault(each.judge.judge.model_id, each)
        return list(by_model.values())

    @property
    def shared_by_a_judge(self) -> list[str]:
        """The benchmarks that rank judges, if there are several and some judge is on them all."""
        judges = {
            each.benchmark.name: {(entry.judge.model_id, entry.judge.realization) for entry in each.ranked}
            for each in self.advice
            if each.ranked
        }
        return list(judges) if len(judges) > 1 and set.intersection(*judges.values()) else []


@dataclass
class ModelRow:
    """One model's best row on each benchmark."""

    first: Entry
    nearest_top: int  # its best position on any benchmark, which only decides whether a full list has room for it
    cells: dict[str, Entry] = field(default_factory=dict)


class Overview:
    def __init__(self, catalog: Catalog, view: View) -> None:
        self._catalog, self.benchmarks, self.view = catalog, catalog.benchmarks, view
        self.advice = {
            name: Advice(benchmark, catalog.leaderboard(name), view.year) for name, benchmark in self.benchmarks.items()
        }
        self.tasks = [
            Task(title, sorted((self.advice[benchmark.name] for benchmark in group), key=_newest_first))
            for title, group in by_task(self.benchmarks.values()).items()
        ]
        self.task = next((task for task in self.tasks if fold(task.title) == fold(view.task)), None)
        if view.task and not self.task:
            titles = ", ".join(task.title for task in self.tasks)
            raise InputError(f"There is no task {quoted(view.task)}. This board has {titles}.")
        self.languages = list(by_language(self.benchmarks.values()))
        self.year_menu = year_menu({year for each in self.advice.values() for year in each.index.years}, view.year)
        self.words = [word for word in search_words(view.q) if word not in FILLER]
        if self.words:  # a search covers every task
            self.task = None

    def link(self, **changes: object) -> str:
        return self.view.query(only=["view", "year"], **changes)

    @property
    def ranked(self) -> list[Entry]:
        return [entry for each in self.advice.values() for entry in each.ranked]

    @property
    def news(self) -> list[Item]:
        return news_of(self._catalog)

    @cached_property
    def cards(self) -> list[Advice] | None:
        """The benchmarks to show in full, or None while the visitor has yet to choose a task."""
        if self.words:
            return self._found()
        if self.task:
            return self.task.advice
        if len(self.tasks) == 1 or len(self.advice) <= MAX_UNGROUPED:
            return sorted(self.advice.values(), key=_newest_first)
        return None

    def _found(self) -> list[Advice]:
        """The benchmarks that match the most words. A word matches the start of another, so RAG is not in "average"."""
        matches = {}
        for name, advice in self.advice.items():
            manifest = advice.benchmark.manifest
            texts = [name, manifest.title, manifest.task or "", manifest.language or "", advice.question]
            texts += [f"{task.title} {task.words.synonyms}" for task in self.tasks if advice in task.advice]
            text = " ".join(texts)
            known = {*search_words(text), *re.findall(r"\w+", fold(text))}
            matches[advice] = sum(any(each.startswith(_stem(word)) for each in known) for word in self.words)
        most = max(matches.values(), default=0)
        return sorted((advice for advice, count in matches.items() if count == most > 0), key=_newest_first)

    @cached_property
    def models(self) -> list[ModelRow]:
        rows: dict[str, ModelRow] = {}
        for name, advice in self.advice.items():
            found = {row.entry.id for row in advice.index.rows if all(word in row.text for word in self.words)}
            for position, entry in enumerate(advice.entries):
                if entry.id in found:
                    row = rows.setdefault(entry.judge.model_id, ModelRow(entry, position))
                    row.nearest_top = min(row.nearest_top, position)
                    row.cells.setdefault(name, entry)
        return list(rows.values())

    @cached_property
    def listed_models(self) -> list[ModelRow]:
        """Newest first, which says nothing of merit: the models have different benchmarks."""
        kept = sorted(self.models, key=lambda row: (row.nearest_top, -len(row.cells)))[:MAX_MODELS]
        return sorted(kept, key=lambda row: (-(row.first.year or 0), fold(row.first.judge.model_id)))


def _newest_first(advice: Advice) -> tuple[bool, int, bool]:
    """Within a year, a judge that had rivals comes before one that had none."""
    return advice.judge is None, -(advice.judge.year or 0) if advice.judge else 0, len(advice.ranked) < 2


def _stem(word: str) -> str:
    return word.removesuffix("s") if len(word) > 3 else word

"""A row of the board: a result, and where it came from."""

import hashlib
import math
from typing import Any

from pydantic import Field, SkipValidation

from evaluator.benchmarks.reported import ModelFacts, linked_model_id, paper_models, size_in_name
from evaluator.core.names import bare_model, fold, model_id, slug
from evaluator.core.realizations import authors_label, plain_name
from evaluator.core.results import EarlierResult, Estimate, Group, Result
from evaluator.core.scores import Judge
from evaluator.rows import Origin
from submissions.state.submission import BOARD

# An imported judge takes the id of its reported twin, so that links to it keep working.
_NAMESPACES = {"reported": "paper", "imported": "paper", "baseline": "baseline"}
SAME_FIGURE = 1e-6  # another machine may round the same result differently


def entry_id(judge: Judge, benchmark: str, origin: Origin) -> str:
    if _NAMESPACES.get(origin) == "paper":  # its id is older than its label
        judge = judge.model_copy(update={"realization": plain_name(judge.realization)})
    identity = "\0".join((benchmark, _NAMESPACES.get(origin, "submitted"), fold(judge.name), judge.realization or ""))
    return f"{slug(judge.label)[:48].strip('-') or 'judge'}-{hashlib.sha256(identity.encode()).hexdigest()[:10]}"


def scores_path(benchmark: str, entry_id: str) -> str:
    return f"scores/{benchmark}/{entry_id}.parquet"


class Entry(Result, frozen=True):
    benchmark: str
    origin: Origin
    submission: str | None = None
    revision: int = 0
    submitter: str | None = None
    date: str | None = None
    link: str | None = None
    licence: str | None = None
    note: str | None = None
    former_ids: tuple[str, ...] = ()  # from before a rename, so that links and badges keep working
    history: tuple[EarlierResult, ...] = ()  # newest first
    since: str | None = None  # the day from which it has had its figures, if that is not `date`
    added: str | None = None  # when a submitted row first came on the board, as an ISO time; earlier releases kept none
    retired: str | None = None  # the day on which the roster's server stopped listing its model
    listed_year: int | None = None  # that of its model's release, by the roster's server
    example: bool = False
    shipped: bool = False  # it came with the package, and its scores come with a download
    stale_score_file: bool = False  # that file has an earlier label, until it is written again
    sketch: SkipValidation[Any] = Field(default=None, exclude=True, repr=False)

    @classmethod
    def of(cls, result: Result, benchmark: str, origin: Origin, **facts: Any) -> "Entry":
        identity = {"id": entry_id(result.judge, benchmark, origin), "benchmark": benchmark, "origin": origin}
        return cls(**{**dict(result), **identity, **facts}).with_known_facts().with_authors_label()

    @property
    def is_from_paper(self) -> bool:
        return _NAMESPACES.get(self.origin) == "paper"

    @property
    def by_board(self) -> bool:
        """Whether the board measured it of its own accord, from its roster."""
        return self.submitter == BOARD

    @property
    def hub_user(self) -> str | None:
        return None if self.by_board else self.submitter

    @property
    def display_label(self) -> str:
        return f"{self.judge.display_label}, retired" if self.retired else self.judge.display_label

    def with_authors_label(self) -> "Entry":
        """The same object, unless it is a paper's row that has the name of one of our prompts."""
        label = authors_label(self.judge.realization)
        if not self.is_from_paper or label == self.judge.realization:
            return self
        judge = self.judge.model_copy(update={"realization": label})
        return self.model_copy(update={"judge": judge, "stale_score_file": self.scores_path is not None})

    def with_known_facts(self) -> "Entry":
        """Fills in what nobody declared. Stored rows pass through here too, so earlier boards need no migration."""
        judge, known = self.judge, self._model_facts
        size = judge.size or known.size or size_in_name(judge.name) or size_in_name(judge.model or "")
        if size == judge.size and known == ModelFacts():
            return self
        open_weights = known.open_weights if judge.open_weights is None else judge.open_weights
        facts = {"size": size, "open_weights": open_weights, "written_name": known.name, "same_as": known.same_as}
        return self.model_copy(
            update={
                "judge": judge.model_copy(update=facts),
                "licence": self.licence or known.licence,
                "link": self.link or known.link,
            }
        )

    def replacing(self, published: "Entry", today: str) -> "Entry":
        """This row with the history of the one whose place it takes, and that one's figures if they differ."""
        history, since = published.history, published.figures_date
        if published._has_other_figures(self):
            since = today
            if figures := published._shown_figures:
                earlier = EarlierResult(
                    date=published.figures_date,
                    replaced=today,
                    figures=figures,
                    ranked=published.reason is None,
                    signature=published.signature,
                )
                history = (earlier, *history)
        since = None if since == self.date else since
        return self.model_copy(update={"history": history, "since": since, "added": published.added})

    def _has_other_figures(self, later: "Entry") -> bool:
        """A later method may add a figure, which changes nothing that anyone could have cited."""
        if not (shown := self._shown_figures):
            return bool(later._shown_figures)
        return not all(_is_same(figure, later.figures.get(path)) for path, figure in shown.items())

    @property
    def _shown_figures(self) -> dict[str, Estimate]:
        return {path: figure for path, figure in self.figures.items() if figure and path not in self.hidden}

    @property
    def figures_date(self) -> str | None:
        """Unlike `date`, it stays when the details are edited, and moves when a new method changes a figure."""
        return self.since or self.date

    @property
    def _model_facts(self) -> ModelFacts:
        """A submitted row has only its link to a known model, since a submitter may give any name to any model."""
        name = self.judge.model or self.judge.name
        linked = linked_model_id(name) if "/" in name else None
        facts = paper_models().get(bare_model(name)) if self.is_from_paper else None
        facts = facts or ModelFacts()
        return facts._replace(same_as=facts.same_as or linked) if linked and linked != model_id(name) else facts

    @property
    def year(self) -> int | None:
        """When its model was first released."""
        return self.listed_year or self._model_facts.year

    @property
    def group(self) -> Group:
        return Group.BASELINE if self.origin == "baseline" else super().group

    @property
    def scores_path(self) -> str | None:
        return None if self.reported or self.shipped else scores_path(self.benchmark, self.id)

    @property
    def provenance(self) -> dict[str, Any]:
        """What stays the same when the scores are measured again."""
        return self.model_dump(include=set(Entry.model_fields) - set(Result.model_fields))


def _is_same(earlier: Estimate, later: Estimate | None) -> bool:
    if later is None:
        return False
    numbers = zip(earlier.model_dump().values(), later.model_dump().values(), strict=True)
    return all(
        was == now if was is None or now is None else math.isclose(was, now, rel_tol=SAME_FIGURE, abs_tol=SAME_FIGURE)
        for was, now in numbers
    )

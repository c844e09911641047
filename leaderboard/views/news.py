"""What is new on the board, for the overview and the Atom feed. It is worked out from the published rows alone."""

import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.groups import SUITE
from evaluator.core.names import counted, listed, xml_safe
from leaderboard.views.page import Catalog
from leaderboard.views.view import View
from submissions.dataset.entries import Entry
from submissions.dataset.layout import Leaderboard
from submissions.dataset.overall import JudgeKey, judge_id, judge_key

Kind = Literal["new", "again", "retired"]
HEADINGS: dict[Kind, str] = {"new": "New", "again": "Measured again", "retired": "Retired"}
ATOM, FEED_PATH = "application/atom+xml", "v1/news.atom"
FEED_ENTRIES = 100
MIDNIGHT = "T00:00:00+00:00"
NEVER = f"1970-01-01{MIDNIGHT}"


@dataclass(frozen=True)
class Item:
    """One event, of one judge on any number of benchmarks, or of one file that held several judges."""

    kind: Kind
    id: str
    published: str  # an ISO time, in UTC
    updated: str  # a new judge's item grows with each benchmark
    rows: tuple[Entry, ...]
    titles: dict[str, str]  # of their benchmarks, by name

    @property
    def heading(self) -> str:
        return HEADINGS[self.kind]

    @property
    def day(self) -> str:
        return self.published[:10]

    @property
    def _judges(self) -> list[str]:
        return list(dict.fromkeys(row.judge.display_label for row in self.rows))

    @property
    def subject(self) -> str:
        return listed(self._judges, len(self._judges), most=2)

    @property
    def _has_suite(self) -> bool:
        return self.titles.keys() >= set(SUITE)

    @property
    def link(self) -> str:
        first = self.rows[0]
        if len(self._judges) > 1:
            return View(benchmark=first.benchmark).query()
        if len(self.titles) == 1:
            return View(benchmark=first.benchmark, judge=first.id).query()
        names = () if self._has_suite else tuple(self.titles)
        return View(view="overall", benchmarks=names, judge=judge_id(judge_key(first))).query()

    @property
    def summary(self) -> str:
        if self.kind == "retired":
            return "The board's provider no longer lists it. It keeps its ranks, and is not recommended."
        where = listed(self.titles.values(), len(self.titles), most=3)
        if self._has_suite:
            more = len(self.titles) - len(SUITE)
            where = f"the whole suite and {counted(more, 'other benchmark')}" if more else "the whole suite"
        if any(row.origin == "uploaded" for row in self.rows):
            source = "The scores are self-reported."
        else:
            source = "The board ran it from its roster." if self.rows[0].by_board else "It was run here."
        if self.kind == "again":
            return f"New figures on {where}. The earlier ones stay in each row's history. {source}"
        return f"Ranked on {where}. {source}"


def news_of(catalog: Catalog) -> list[Item]:
    """Newest first."""
    return _news(tuple((benchmark, catalog.leaderboard(name)) for name, benchmark in catalog.benchmarks.items()))


@lru_cache(maxsize=1)
def _news(leaderboards: tuple[tuple[Benchmark, Leaderboard], ...]) -> list[Item]:
    titles = {benchmark.name: benchmark.title for benchmark, _ in leaderboards}
    rows = [
        row
        for _, leaderboard in leaderboards
        for row in leaderboard.entries
        if row.origin in ("run", "uploaded") and row.reason is None and row.date
    ]
    items = [item for group in _by_judge(rows) for item in _items(group, titles)]
    return sorted(items, key=lambda item: (item.published, list(HEADINGS).index(item.kind), item.id), reverse=True)


def _by_judge(rows: Sequence[Entry]) -> list[list[Entry]]:
    """Rows are joined as on Overall, except that a file of several judges stays together."""
    by_submission: dict[str | None, list[Entry]] = defaultdict(list)
    for row in rows:
        by_submission[row.submission].append(row)
    groups: dict[JudgeKey | str | None, list[Entry]] = defaultdict(list)
    for submission, own in by_submission.items():
        keys = set(map(judge_key, own))
        groups[keys.pop() if len(keys) == 1 else submission] += own
    return list(groups.values())


def _items(rows: list[Entry], titles: dict[str, str]) -> Iterator[Item]:
    # Ids come from the first submission, since a rename changes those of its rows.
    first, submission = min((_first_ranked(row), row.submission or "") for row in rows)

    def item(kind: Kind, own: list[Entry], day: str = "") -> Item:
        published = max(first, day + MIDNIGHT) if day else first
        updated = published if day else max(map(_first_ranked, own))
        item_id = uuid.uuid5(uuid.NAMESPACE_URL, f"judgeboard:{submission}/{kind}/{day}").urn
        where = {row.benchmark: titles[row.benchmark] for row in own}
        return Item(kind, item_id, published, updated, tuple(own), where)

    yield item("new", rows)
    events: dict[tuple[Kind, str], list[Entry]] = defaultdict(list)
    for row in rows:
        for day in _days_measured_again(row):
            events["again", day].append(row)
        if row.retired:
            events["retired", row.retired].append(row)
    for (kind, day), own in events.items():
        yield item(kind, own, day)


class _Version(NamedTuple):
    since: str
    ranked: bool
    method: str  # the benchmark's content and the method, without the prompt


def _versions(row: Entry) -> list[_Version]:
    """The figures that a ranked row has had, oldest first."""
    found = [(each.date, each.ranked, each.signature) for each in reversed(row.history)]
    found.append((row.figures_date, True, row.signature))
    return [
        _Version(day or row.date or "", ranked, (signature or "").partition("|prompt:")[0])
        for day, ranked, signature in found
    ]


def _first_ranked(row: Entry) -> str:
    """A preview is no news, and so its full run is a new judge."""

    day = next(version.since for version in _versions(row) if version.ranked) + MIDNIGHT
    return max(day, row.added or day)


def _days_measured_again(row: Entry) -> set[str]:
    """A new method or gold changes every row at once, which is no news of any judge."""
    ranked = [version for version in _versions(row) if version.ranked]
    return {later.since for earlier, later in pairwise(ranked) if earlier.method == later.method}


def atom_feed(items: Sequence[Item], site: str) -> str:
    items = items[:FEED_ENTRIES]
    feed = Element("feed", {"xmlns": "http://www.w3.org/2005/Atom", "xml:lang": "en"})
    updated = max((item.updated for item in items), default=NEVER)
    _add_texts(feed, id=f"{site}/{FEED_PATH}", title="What is new on Judgeboard", updated=updated)
    _add_texts(SubElement(feed, "author"), name="Judgeboard")
    SubElement(feed, "link", rel="self", type=ATOM, href=f"{site}/{FEED_PATH}")
    SubElement(feed, "link", rel="alternate", type="text/html", href=f"{site}/?view=overview")
    for item in items:
        entry = SubElement(feed, "entry")
        _add_texts(entry, id=item.id, title=f"{item.heading}: {item.subject}", summary=item.summary)
        _add_texts(entry, published=item.published, updated=item.updated)
        SubElement(entry, "link", rel="alternate", type="text/html", href=f"{site}/{item.link}")
        SubElement(entry, "category", term=item.kind, label=item.heading)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + xml_safe(tostring(feed, encoding="unicode"))


def _add_texts(parent: Element, **texts: str) -> None:
    for tag, text in texts.items():
        SubElement(parent, tag).text = text

"""What every proposed submission has, and the checks of an endpoint. Nothing is stored here."""

import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.core.errors import InputError
from evaluator.core.names import bare_model, counted, fold, model_id, quoted
from evaluator.core.options import option
from evaluator.core.scores import Judge
from evaluator.judges.clients.addresses import AddressGuard
from evaluator.judges.config import JudgeConfig, check_key
from evaluator.judges.progress import dollars
from evaluator.judges.running.run import check_may_send, check_runnable
from evaluator.judges.running.run_file import reusable_calls
from submissions.dataset.entries import entry_id
from submissions.intake import access
from submissions.intake.access import Actor
from submissions.intake.details import check_own_system
from submissions.intake.uploads import PackedScores
from submissions.state.errors import RefusalError
from submissions.state.home import Home
from submissions.state.submission import BOARD, DetailChanges, Details, Part, ReservedName, Submission, UsedUrl
from submissions.state.transitions import next_status

MAX_CONCURRENT_CALLS = 64
RECENT_REVISIONS = 4
MODEL_FACTS = {"link": "link", "size": "size", "open_weights": "weights", "licence": "licence"}


@dataclass(frozen=True)
class Proposal:
    """A checked submission that is not stored yet. `uploads` holds its scores by benchmark, if it has any."""

    draft: Submission
    replaces: str | None
    uploads: Mapping[str, PackedScores] = field(default_factory=dict)
    key: str = field(default="", repr=False)
    notes: tuple[str, ...] = ()
    builds_on: int | None = None  # the `requested` version of the submission from which it keeps parts

    def as_submission(self, home: Home, actor: Actor) -> Submission:
        """What would be stored now. Raises whatever would refuse it."""
        access.check_may_submit(home, actor)
        earlier = find_earlier(home, actor, self.replaces)
        if earlier and self.builds_on not in (None, earlier.requested):
            raise RefusalError(409, "The submission changed just now. Look at it again, and send this again.")
        submission = next_revision(earlier, self.draft.model_copy(update={"owner": actor.user}))
        access.check_names_free(home, submission)
        return submission


def propose_endpoint(
    home: Home,
    actor: Actor,
    benchmarks: Sequence[str],
    config: JudgeConfig,
    key: str,
    changes: DetailChanges,
    *,
    replaces: str | None = None,
    keep_calls: bool = True,
) -> Proposal:
    """With `keep_calls`, the same model at a new URL keeps the calls that the replaced run paid for."""
    access.check_may_submit(home, actor)
    earlier = find_earlier(home, actor, replaces)
    details = changes.applied_to(earlier.details if earlier else None)
    details, model_notes = for_new_model(earlier, config, details)
    key = check_key(key)
    chosen = _check_endpoint(home, benchmarks or (earlier.benchmarks if earlier else ()), config)
    check_own_system(chosen, details)
    judge = Judge(name=details.name, realization=config.realization)
    draft = Submission(
        id=earlier.id if earlier else secrets.token_hex(6),
        origin="run",
        parts=tuple(Part(benchmark=each.name, claims=names_to_reserve(each.name, [judge])) for each in chosen),
        details=details,
        endpoint=config,
        needs_key=bool(key),
        run_url=run_url(earlier, config, keep_calls=keep_calls),
    )
    kept = _finished_parts(home, earlier, draft) if earlier else []
    draft = draft.with_parts(kept)
    revised = next_revision(earlier, draft)
    check_budget(home, revised)
    notes = (
        *model_notes,
        *reuse_notes(home, earlier, revised),
        *removal_notes(home, earlier, {benchmark.name: [judge] for benchmark in chosen}),
        *leaving_notes(home, earlier, draft),
    )
    return Proposal(draft, replaces, key=key, notes=notes, builds_on=earlier.requested if earlier and kept else None)


def _finished_parts(home: Home, earlier: Submission, draft: Submission) -> list[Part]:
    """The parts that the new settings would only score in the same way. A request with nothing else scores them all."""
    if earlier.details != draft.details:
        return []
    unanswered = home.run_folder(earlier.id).with_calls_to_repeat(earlier)
    kept = [
        part
        for part in earlier.parts_at("scored", "held", "published")
        if part.settings == draft.settings_digest and part.benchmark in set(draft.benchmarks) - unanswered
    ]
    return kept if len(kept) < len(draft.parts) else []


def names_to_reserve(benchmark: str, judges: Sequence[Judge]) -> tuple[ReservedName, ...]:
    return tuple(ReservedName(benchmark, fold(judge.name), judge.realization or "") for judge in judges)


def next_revision(earlier: Submission | None, submission: Submission) -> Submission:
    """The submission as it comes in now, as the next revision of `earlier` if there is one."""
    if earlier is None:
        return submission.numbered(1).model_copy(update={"accepted": (time.time(),)})
    kept = ("id", "token_hash", "version", "request", "earlier_requests")
    of_its_rows = ("withdrawn_revision", "dropped", "published", "published_claims", "retired", "listed_year")
    of_its_calls = ("tally", "spent_on_deleted", "deletions", "asked_again")
    changes = {name: getattr(earlier, name) for name in (*kept, *of_its_rows, *of_its_calls)}
    if earlier.origin == "imported" or earlier.status == "withdrawn":
        changes |= {"published": None, "earlier_revisions": ()}
    elif earlier.status == "published":
        changes |= {"published": earlier.as_revision(), "earlier_revisions": ()}
    else:
        changes["earlier_revisions"] = (*earlier.earlier_revisions, earlier.as_revision())[-RECENT_REVISIONS:]
    changes["used_urls"] = used_urls(earlier)
    changes["status"] = next_status(earlier.status, "replaced")
    changes["accepted"] = (*earlier.accepted, time.time())
    return submission.numbered(earlier.revision + 1).model_copy(update=changes)


def find_earlier(home: Home, actor: Actor, replaces: str | None) -> Submission | None:
    if not replaces:
        return None
    earlier = access.find_owned(home, actor, replaces)
    if earlier.owner == BOARD:
        raise RefusalError(409, "The board's own submissions follow its roster. Change the roster instead.")
    access.check_may_replace(actor, earlier)
    return earlier


def _check_endpoint(home: Home, names: Sequence[str], config: JudgeConfig) -> list[Benchmark]:
    """Refuses an endpoint that the board cannot or may not call, and returns its benchmarks."""
    if config.base_url is None:
        raise InputError(
            "Give the endpoint's base URL. A reward model without a server runs only through `judgeboard run`."
        )
    if config.concurrency > MAX_CONCURRENT_CALLS:
        raise InputError(
            f"The board makes at most {MAX_CONCURRENT_CALLS} calls at once. Lower {option('concurrency')}."
        )
    benchmarks = [home.benchmark(name) for name in dict.fromkeys(names or [""])]
    for benchmark in benchmarks:
        check_runnable(benchmark, config)
    guard = AddressGuard(home.settings.allow_hosts)
    guard.addresses(config.base_url)
    for benchmark in benchmarks:
        check_may_send(benchmark, config, guard)
    return benchmarks


def removal_notes(home: Home, earlier: Submission | None, judges: Mapping[str, Sequence[Judge]]) -> list[str]:
    """Names the rows that stay away since the operator removed them. Refuses a replacement that has no other."""
    removed = home.queue.removals_from(earlier.id) if earlier else {}
    rows = [(name, judge) for name in judges for judge in judges[name]]
    notes = [
        f"The operator removed {quoted(judge.label)} from {home.title_of(name)}, so it will not be published."
        for name, judge in rows
        if entry_id(judge, name, "uploaded") in removed
    ]
    if len(notes) == len(rows):
        raise RefusalError(409, *notes, "That leaves no row to publish. Send the scores of another judge.")
    return notes


def leaving_notes(home: Home, earlier: Submission | None, draft: Submission) -> list[str]:
    """Names the benchmarks that a replacement leaves without a row."""
    left = {claim.benchmark for claim in earlier.published_claims} - set(draft.benchmarks) if earlier else set()
    titles = sorted(map(home.title_of, left))
    return [f"The earlier version's rows on {title} leave the board once this is published." for title in titles]


def used_urls(earlier: Submission | None) -> tuple[UsedUrl, ...]:
    """Every model and URL that the submission has called, the latest last."""
    if earlier is None or earlier.endpoint is None:
        return earlier.used_urls if earlier else ()
    model, base_url = earlier.endpoint.model, earlier.endpoint.base_url
    others = [used for used in earlier.used_urls if (used.model, used.base_url) != (model, base_url)]
    return (*others, UsedUrl(model, base_url, earlier.run_url or base_url))


def run_url(earlier: Submission | None, config: JudgeConfig, *, keep_calls: bool) -> str | None:
    """The URL under which this model's paid calls are stored. With `keep_calls`, those at another URL count too."""
    same_model = [used for used in used_urls(earlier) if used.model == config.model]
    usable = [used for used in same_model if used.base_url == config.base_url] or (same_model if keep_calls else [])
    return usable[-1].run_url if usable else None


def for_new_model(earlier: Submission | None, config: JudgeConfig, details: Details) -> tuple[Details, list[str]]:
    """The details, without a name, id or own system that still stands for the earlier model, and notes on that."""
    if earlier is None or earlier.endpoint is None or model_id(earlier.endpoint.model) == model_id(config.model):
        return details, []
    old, new = earlier.endpoint.model, config.model
    kept = {name for name, value in details if value is not None and value == getattr(earlier.details, name)}
    changes: dict[str, str | None] = dict.fromkeys(kept & {"model_id", "own_system"})
    notes = [f"It now calls {quoted(new)}, in place of {quoted(old)}."]
    if "name" in kept and _mentions(details.name, old) and not _mentions(details.name, new, better_than=old):
        changes["name"] = new
        notes.append(f"Its name changes from {quoted(details.name)} to {quoted(new)}.")
    elif "name" in kept:
        notes.append(f"It keeps the name {quoted(details.name)}. Check that this name fits the new model.")
    if kept & {"model_id", "own_system"}:
        notes.append("Its model id and own system were the earlier model's, so they are cleared.")
    if facts := [words for name, words in MODEL_FACTS.items() if name in kept]:
        notes.append(f"Check the details that it keeps from the earlier model: {', '.join(facts)}.")
    return details.model_copy(update=changes), notes


def _mentions(name: str, model: str, better_than: str = "") -> bool:
    """One id may be part of the other, as gpt-4o is of gpt-4o-mini. Then the longer one is meant."""
    if better_than and bare_model(model) in bare_model(better_than):
        return False
    return f"-{bare_model(model)}-" in f"-{bare_model(name)}-"


def reuse_notes(home: Home, earlier: Submission | None, draft: Submission) -> list[str]:
    before = set(earlier.runs.values()) if earlier else set()
    kept = sum(reusable_calls(home.run_file(stem)) for stem in draft.runs.values())
    left = sum(reusable_calls(home.run_file(stem)) for stem in before - set(draft.runs.values()))
    notes = []
    if kept:
        notes.append(f"It reuses {counted(kept, 'call')} already paid for.")
    if left:
        notes.append(f"It cannot reuse {counted(left, 'paid call')}, made with other settings or benchmarks.")
    return notes


def check_budget(home: Home, submission: Submission, *, ask_again: bool = False) -> None:
    """Refuses a budget at which the run would pause again before its first call."""
    if submission.endpoint is None or not (submission.endpoint.budget or submission.endpoint.token_budget):
        return
    tally = home.tally(submission, ask_again=ask_again)
    if tally.done >= tally.total:
        return
    if (limit := submission.endpoint.budget) and (cost := tally.spent.cost or 0) >= limit:
        raise InputError(
            f"A budget of {dollars(limit)} is already spent: the run has cost {dollars(cost)}. "
            f"To finish, it needs a budget of about {dollars(tally.dollars_needed or cost)}."
        )
    if (budget := submission.endpoint.token_budget) and tally.spent.tokens >= budget:
        raise InputError(
            f"A token budget of {budget:,} is already spent: the run has used {tally.spent.tokens:,}. "
            f"To finish, it needs a budget of about {tally.budget_needed:,}, or none."
        )

"""Checks a submission at once, stores it, and only then gives a receipt."""

import dataclasses
import hashlib
import secrets
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from evaluator.benchmarks.score_files import read_scores
from evaluator.benchmarks.track import Track
from evaluator.core.errors import InputError
from evaluator.core.files import write_durably
from evaluator.core.names import fold
from evaluator.core.scores import Judge, Scores
from evaluator.core.settings import MEGABYTE
from evaluator.judges.addresses import AddressGuard
from evaluator.judges.config import JudgeConfig, check_key
from evaluator.judges.run import check_runnable
from evaluator.reading.judges import ReadOptions
from submissions.intake import access
from submissions.intake.access import Actor
from submissions.state.errors import RefusalError
from submissions.state.home import Home
from submissions.state.submission import Claim, Details, Submission, hash_token
from submissions.state.transitions import next_status

MAX_CONCURRENT_CALLS = 64
_READERS = threading.BoundedSemaphore(2)  # bounds the memory that uploads take together


@dataclass(frozen=True)
class Receipt:
    """The submitter's proof that a submission is stored."""

    id: str
    token: str | None = field(repr=False)  # None when a signed-in owner replaced a submission without it
    reached_hub: bool | None
    notes: tuple[str, ...] = ()


def check_file(home: Home, benchmark: str | None, file: Path, details: Details, options: ReadOptions) -> list[Scores]:
    """Reads an upload's judges, or refuses it. Nothing is stored."""
    if file.stat().st_size > home.settings.max_upload_mb * MEGABYTE:
        raise RefusalError(413, *home.settings.over_limit("max_upload_mb", "The file").problems)
    track = home.track(benchmark)
    with _READERS:
        judges = read_scores(track, [file], dataclasses.replace(options, name=details.name))
    one_model = len({scores.judge.name for scores in judges}) == 1
    if one_model and details.own_system and track.systems:
        track.systems.check_own_system(details.own_system)
    return [describe(scores, details) for scores in judges] if one_model else judges


def describe(scores: Scores, details: Details) -> Scores:
    """The scores, with what the submitter says about their judge."""
    facts = details.model_dump(include={"name", "own_system", "size", "open_weights"})
    return scores.described(**facts, model=details.model_id or scores.judge.model)


def accept_file(
    home: Home,
    actor: Actor,
    benchmark: str | None,
    file: Path,
    details: Details,
    options: ReadOptions,
    *,
    replaces: str | None = None,
) -> Receipt:
    access.check_may_submit(home, actor)
    if replaces:
        benchmark = benchmark or access.find_owned(home, actor, replaces).benchmarks[0]
    track = home.track(benchmark)
    judges = check_file(home, benchmark, file, details, options)
    draft = Submission(id="", origin="uploaded", benchmarks=(track.name,), details=details, scored=True)
    packed = track.files.pack(judges)
    receipt = _accept(home, actor, draft, [scores.judge for scores in judges], replaces, packed=packed)
    unranked = (f"{scores.judge.label}: {why}" for scores in judges if (why := track.measurer.why_partial(scores)))
    notes = dict.fromkeys(note for scores in judges for note in scores.judge.notes)
    return dataclasses.replace(receipt, notes=(*unranked, *notes))


def check_endpoint(home: Home, benchmarks: Sequence[str], config: JudgeConfig) -> list[Track]:
    """Refuses an endpoint that the board cannot or may not call, and returns the benchmarks to run it on."""
    if config.base_url is None:
        raise InputError(
            "Give the endpoint's base URL. A reward model without a server runs only through `judgeboard run`."
        )
    if config.concurrency > MAX_CONCURRENT_CALLS:
        raise InputError(f"The board makes at most {MAX_CONCURRENT_CALLS} calls at once. Lower the concurrency.")
    tracks = [home.track(name) for name in dict.fromkeys(benchmarks or [""])]
    for track in tracks:
        check_runnable(track, config)
    AddressGuard(home.settings.allow_hosts).addresses(config.base_url)
    return tracks


def accept_endpoint(
    home: Home,
    actor: Actor,
    benchmarks: Sequence[str],
    config: JudgeConfig,
    key: str,
    details: Details,
    *,
    replaces: str | None = None,
) -> Receipt:
    access.check_may_submit(home, actor)
    if replaces:
        benchmarks = benchmarks or access.find_owned(home, actor, replaces).benchmarks
    key = check_key(key)
    tracks = check_endpoint(home, benchmarks, config)
    for track in tracks:
        if details.own_system and track.systems:
            track.systems.check_own_system(details.own_system)
    names = tuple(track.name for track in tracks)
    draft = Submission(id="", origin="run", benchmarks=names, details=details, endpoint=config, needs_key=bool(key))
    return _accept(home, actor, draft, [Judge(name=details.name, realization=config.realization)], replaces, key=key)


def release_id(title: str, revision: str) -> str:
    return hashlib.sha256(f"{title}@{revision}".encode()).hexdigest()[:12]


def accept_release(home: Home, submission_id: str, title: str, track: Track, judges: Sequence[Scores]) -> None:
    """The authors' released scores go through the queue like any others, but no token owns them."""
    packed = track.files.pack(judges)
    details = Details(name=title)
    with home.queue.transaction():
        earlier = home.queue.get(submission_id)
        submission = Submission(
            id=submission_id, origin="imported", benchmarks=(track.name,), details=details, scored=True
        )
        submission = _next_revision(earlier, submission)
        write_durably(home.path / submission.uploads[track.name], packed)
        home.queue.save(submission, requested=True)


def _accept(
    home: Home,
    actor: Actor,
    draft: Submission,
    judges: Sequence[Judge],
    replaces: str | None,
    *,
    packed: bytes = b"",
    key: str = "",
) -> Receipt:
    """Stores a checked submission, as a new one or as the next revision of the one that it `replaces`."""
    claims = tuple(
        Claim(name, fold(judge.name), judge.realization or "") for name in draft.benchmarks for judge in judges
    )
    token = actor.token if replaces else secrets.token_urlsafe(24).replace("-", "x")  # a leading - would read as a flag
    identity = {
        "id": secrets.token_hex(6),
        "owner": actor.user,
        "token_hash": hash_token(token or ""),
        "claims": claims,
    }
    with home.queue.transaction():
        access.check_may_submit(home, actor)
        earlier = access.find_owned(home, actor, replaces) if replaces else None
        if earlier and earlier.removed:
            raise RefusalError(403, "The operator removed this submission, so it cannot be replaced.")
        if earlier and earlier.owner and earlier.owner != actor.user:
            raise RefusalError(403, f"Sign in as {earlier.owner} to replace this submission.")
        submission = _next_revision(earlier, draft.model_copy(update=identity))
        access.check_names_free(home, submission)
        for path in submission.uploads.values():
            write_durably(home.path / path, packed)
        submission = home.queue.save(submission, requested=True)
        home.queue.set_local(submission.id, attempts=0, not_before=0, progress=None, trial=None)
        home.store_key(submission.id, key)
    home.delete_unused_files(submission.id)
    return Receipt(submission.id, token, home.reached_hub(submission))


def _next_revision(earlier: Submission | None, submission: Submission) -> Submission:
    """The submission as it comes in now, as the next revision of `earlier` if there is one."""
    if earlier is None:
        return submission.model_copy(update={"accepted": (time.time(),)})
    return submission.model_copy(
        update={
            "id": earlier.id,
            "token_hash": earlier.token_hash,
            "version": earlier.version,
            "withdrawn_revision": earlier.withdrawn_revision,
            "published_claims": earlier.published_claims,
            "status": next_status(earlier.status, "replaced"),
            "revision": earlier.revision + 1,
            "accepted": (*earlier.accepted, time.time()),
        }
    )

"""Checks a score file or a zip of several, and works out the submission that it would make. Nothing is stored here."""

import secrets
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from evaluator.core.names import counted, fold
from evaluator.core.provenance import PROMPT_IS_PUBLIC
from evaluator.core.settings import MEGABYTE
from evaluator.inputs.scores import Continued
from evaluator.reading.scores.rows import ReadOptions
from submissions.dataset.storage import Storage
from submissions.intake import access
from submissions.intake.access import Actor
from submissions.intake.details import check_own_system, file_model, for_several_judges, title_for
from submissions.intake.prepare import Proposal, find_earlier, leaving_notes, names_to_reserve, removal_notes
from submissions.intake.uploads import PackedScores, UploadReader
from submissions.intake.versions import published_version, stored_scores
from submissions.state.errors import RefusalError
from submissions.state.home import Home
from submissions.state.submission import NEXT, DetailChanges, Part, Submission


class _Kept(NamedTuple):
    """A benchmark of the earlier version, for which a replacement has no file."""

    part: Part
    scores: PackedScores
    is_current: bool  # its rows are published, and nothing is on its way to replace them


def propose_file(
    home: Home,
    storage: Storage,
    actor: Actor,
    benchmark: str | None,
    file: Path,
    changes: DetailChanges,
    options: ReadOptions,
    *,
    file_name: str = "",
    replaces: str | None = None,
    keep_direction: bool = False,
    keep_others: bool | None = None,
) -> Proposal:
    """With `keep_direction`, lower scores are better on each benchmark where they were in the replaced file.

    With `keep_others`, a replacement keeps the benchmarks that it has no file for. That is the default where the
    earlier upload had several.
    """
    access.check_may_submit(home, actor)
    earlier = find_earlier(home, actor, replaces)
    earlier_details: DetailChanges | None = earlier.details if earlier else None
    if earlier and earlier.has_several_judges:  # its name is only a title, and fits no single judge
        earlier_details = DetailChanges(**earlier.details.model_dump(exclude={"name"}))
    if keep_others is None:
        keep_others = earlier is not None and earlier.origin == "uploaded" and len(earlier.benchmarks) > 1
    if earlier and not keep_others:
        benchmark = benchmark or earlier.benchmarks[0]
    named = home.benchmark(benchmark) if benchmark else None
    if file.stat().st_size > home.settings.max_upload_mb * MEGABYTE:
        raise RefusalError(413, *home.settings.over_limit("max_upload_mb", "The file").problems)
    if named:
        named.download()
    options = replace(options, name=changes.name or (earlier_details.name if earlier_details else None))
    kept = _kept_parts(home, storage, earlier) if keep_others else {}
    reader = UploadReader(
        named,
        {name: each.folder for name, each in home.benchmarks.items()},
        next(iter(home.benchmarks.values())).settings,
        replace(options, reasons=False),
        file_name=file_name,
        earlier=Continued(_only_realization(earlier), {name: each.scores.judges[0] for name, each in kept.items()}),
        has_model_id=bool(changes.applied_to(earlier_details, default_name=options.fallback_name).model_id),
    )
    if keep_direction and earlier:
        lower = {part.benchmark for part in earlier.parts if part.lower_is_better}
        sent, archive_notes = _read_as_before(home, reader, file, lower, earlier.benchmarks)
    else:
        sent, archive_notes = home.processes.read(partial(reader.read, file))
        lower = set(sent) if options.lower_is_better else set()
    for name in sent:
        home.benchmarks[name].download()
    kept = {name: each for name, each in kept.items() if name not in sent}
    if kept and earlier and (earlier.has_several_judges or any(len(each.scores.judges) > 1 for each in kept.values())):
        raise RefusalError(409, "This submission holds several judges, so it takes no other benchmark. Submit anew.")
    first = next(iter(sent.values()))
    names = list(dict.fromkeys(judge.name for judge in first.judges))
    if several := len(names) > 1:
        titled = earlier.details if earlier and not _is_named_after_its_judges(earlier) else earlier_details
        details, detail_notes = for_several_judges(names, changes, titled)
    else:
        details, detail_notes = changes.applied_to(earlier_details, default_name=first.judges[0].model), []
    scores = {name: _renamed(each.scores, details.name) for name, each in kept.items()} | sent
    scores = {name: scores[name] for name in home.benchmarks if name in scores}
    check_own_system([home.benchmarks[name] for name in scores], details)
    model = "" if several else first.judges[0].model or ""

    def part_on(name: str) -> Part:
        claims = names_to_reserve(name, scores[name].judges)
        if name in sent:
            return Part(benchmark=name, stage="scored", claims=claims, lower_is_better=name in lower, file_model=model)
        part = kept[name].part
        if kept[name].is_current and details == earlier_details and (part.file_model or "") == model:
            return part
        return part.at("scored", revision=NEXT, claims=claims, file_model=model)

    parts = tuple(map(part_on, scores))
    draft = Submission(
        id=secrets.token_hex(6), origin="uploaded", parts=parts, details=details, names_from_file=several
    )
    notes = (
        *detail_notes,
        *archive_notes,
        *_file_notes(home, sent, is_alone=len(parts) == 1),
        *_prompt_notes(sent),
        *_benchmark_notes(home, benchmark, sent, kept),
        *removal_notes(home, earlier, {name: upload.judges for name, upload in scores.items()}),
        *leaving_notes(home, earlier, draft),
        *(_unscored_notes(home, earlier, sent, kept) if earlier and keep_others else ()),
    )
    uploads = {part.benchmark: scores[part.benchmark] for part in parts if part.has_upload}
    return Proposal(draft, replaces, uploads, notes=notes, builds_on=earlier.requested if earlier and kept else None)


def _read_as_before(
    home: Home, reader: UploadReader, file: Path, lower: set[str], earlier: tuple[str, ...]
) -> tuple[dict[str, PackedScores], list[str]]:
    """Reads lower as better on the benchmarks in `lower`. Only a reading tells which benchmarks a file is for."""

    def read(lower_is_better: bool) -> tuple[dict[str, PackedScores], list[str]]:
        directed = replace(reader, options=replace(reader.options, lower_is_better=lower_is_better))
        return home.processes.read(partial(directed.read, file))

    likely = reader.named.name in lower if reader.named else lower >= set(earlier)
    sent, notes = read(likely)
    if others := [name for name in sent if (name in lower) != likely]:
        again, _ = read(not likely)
        sent |= {name: again[name] for name in others}
    return sent, notes


def _is_named_after_its_judges(earlier: Submission) -> bool:
    names = list(dict.fromkeys(claim.name for claim in earlier.claims))
    return earlier.has_several_judges and fold(earlier.details.name) == fold(title_for(names))


def _only_realization(earlier: Submission | None) -> str | None:
    declared = {claim.realization for claim in earlier.claims} if earlier else set()
    return declared.pop() if len(declared) == 1 else None


def _kept_parts(home: Home, storage: Storage, earlier: Submission | None) -> dict[str, _Kept]:
    """The earlier version's parts. Where one was rejected or lost, the published scores take its place."""
    if earlier is None:
        raise RefusalError(422, "keep_others is for a replacement. Name your submission in replaces.")
    if earlier.endpoint:
        raise RefusalError(409, "The board ran this judge, so a file cannot join its rows. Correct its settings.")
    if not home.serves(earlier):
        raise RefusalError(409, "One of its benchmarks is no longer on this board, so its scores cannot be kept.")
    sources = [(earlier, [part for part in earlier.parts if part.has_scores])]
    if not earlier.scored and (shown := published_version(earlier, storage.dataset.snapshot.rows_of(earlier.id))):
        have = {part.benchmark for part in sources[0][1]}
        sources.append((shown, [part for part in shown.parts if part.benchmark in home.benchmarks.keys() - have]))
    kept = {}
    for version, parts in sources:
        found = stored_scores(home, storage, version, parts)
        for part in (part for part in parts if part.benchmark in found):
            name = part.benchmark
            model = file_model(part, found[name][0].judge)
            judges = [each.judge.model_copy(update={"model": model}) for each in found[name]]
            scores = PackedScores(judges, home.benchmarks[name].files.pack(found[name]), [])
            is_current = version is earlier and part.stage == "published"
            kept[name] = _Kept(part.model_copy(update={"file_model": model or ""}), scores, is_current)
    return kept


def _unscored_notes(home: Home, earlier: Submission, sent: Collection[str], kept: Collection[str]) -> list[str]:
    """Says what becomes of each rejected or lost file that this one does not replace."""
    left = [part for part in earlier.parts if not part.has_scores and part.benchmark not in sent]
    return [
        f"Its last file for {home.title_of(part.benchmark)} was {'rejected' if part.stage == 'rejected' else 'lost'}, "
        f"so {'the published scores stay' if part.benchmark in kept else 'that benchmark is left out'}."
        for part in (left if earlier.status != "withdrawn" else ())
    ]


def _renamed(upload: PackedScores, name: str) -> PackedScores:
    return upload._replace(judges=[judge.model_copy(update={"name": name}) for judge in upload.judges])


def _file_notes(home: Home, sent: Mapping[str, PackedScores], *, is_alone: bool) -> list[str]:
    return [note if is_alone else f"{home.title_of(name)}: {note}" for name in sent for note in sent[name].notes]


def _prompt_notes(sent: Mapping[str, PackedScores]) -> list[str]:
    judges = [judge for upload in sent.values() for judge in upload.judges]
    if any(judge.template or judge.criterion or judge.sent for judge in judges):
        return [PROMPT_IS_PUBLIC]
    return []


def _benchmark_notes(home: Home, named: str | None, sent: Collection[str], kept: Collection[str]) -> list[str]:
    """Says where the scores go, wherever the sender may not expect it."""
    titles, others = ", ".join(map(home.title_of, sent)), counted(len(kept), "other benchmark")
    if kept:
        return [f"It has new scores on {titles}, and keeps those on {others}."]
    if len(sent) > 1:
        return [f"It has scores on {len(sent)} benchmarks: {titles}."]
    return [] if home.benchmark(named).name in sent else [f"The file is read for {titles}, which it fits."]

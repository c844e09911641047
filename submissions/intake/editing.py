"""Changes what a submission says about its judge, and keeps its scores."""

from evaluator.core.scores import Judge, Scores
from submissions.dataset.storage import Storage, stored_upload
from submissions.intake import access
from submissions.intake.access import Actor
from submissions.intake.prepare import claims_of, next_revision
from submissions.intake.uploads import describe_all
from submissions.state.errors import RefusalError
from submissions.state.home import Home
from submissions.state.submission import DetailChanges, Details, Submission

Judges = dict[str, list[Scores]]  # by benchmark


def edit_details(home: Home, storage: Storage, actor: Actor, submission_id: str, changes: DetailChanges) -> Submission:
    """Scores that exist go through the queue again with the new details. A run under way just carries on."""
    home.check_accepting()
    earlier = access.find_owned(home, actor, submission_id)
    access.check_may_replace(actor, earlier)
    if earlier.status == "withdrawn" or not home.serves(earlier):
        raise RefusalError(409, "This submission is not on the board, so there is nothing to edit.")
    details = changes.applied_to(earlier.details)
    if details == earlier.details:
        return earlier
    judges = {
        name: describe_all(home.tracks[name], scores, details)
        for name, scores in _stored_scores(home, storage, earlier).items()
    }
    packed = {name: home.tracks[name].files.pack(scores) for name, scores in judges.items()}
    edited = _with_scores(earlier, details, judges) if judges else _without_scores(earlier, details)
    with home.storing_uploads() as store:
        if judges:
            access.check_may_submit(home, actor)
        if not home.queue.is_current(earlier):
            raise RefusalError(409, "The submission changed just now. Look at it again, and repeat the edit.")
        access.check_names_free(home, edited)
        store(edited, packed)
        edited = home.queue.save(edited, requested=True)
    home.delete_unused_files(edited.id)
    return edited


def _with_scores(earlier: Submission, details: Details, judges: Judges) -> Submission:
    claims = [claim for name, scores in judges.items() for claim in claims_of(name, [each.judge for each in scores])]
    passed_screening = earlier.released or earlier.status == "published"
    changes = {"details": details, "claims": tuple(claims), "scored": True, "released": passed_screening}
    return next_revision(earlier, earlier.model_copy(update=changes | {"reason": None, "fault": None}))


def _without_scores(earlier: Submission, details: Details) -> Submission:
    if earlier.endpoint is None:
        return earlier.model_copy(update={"details": details})
    judge = Judge(name=details.name, realization=earlier.endpoint.realization)
    claims = [claim for name in earlier.benchmarks for claim in claims_of(name, [judge])]
    return earlier.model_copy(update={"details": details, "claims": tuple(claims)})


def _stored_scores(home: Home, storage: Storage, submission: Submission) -> Judges:
    judges: Judges = {}
    if submission.status == "published":
        for entry in storage.dataset.snapshot.entries.values():
            if entry.submission == submission.id:
                judges.setdefault(entry.benchmark, []).append(storage.dataset.scores(entry))
        if set(judges) != set(submission.benchmarks):
            raise RefusalError(503, "Its published scores cannot be read just now. Try again in a few minutes.")
    for name, path in submission.uploads.items():
        packed = stored_upload(home, storage, path)
        if packed is None:
            raise RefusalError(409, "Its stored scores are gone. Replace the submission with its file.")
        judges[name] = home.tracks[name].files.unpack(packed)
    return judges

"""Merges another board's copy of the submissions into this board's queue."""

import time
from collections.abc import Sequence

from submissions.state.home import Home
from submissions.state.submission import Submission


def merge_submissions(home: Home, submissions: Sequence[Submission], run_delay: float) -> None:
    """Keeps the newer copy of each. A run that is taken over waits `run_delay` seconds, for the other board to stop."""
    queue = home.queue
    resume_at = time.time() + run_delay
    with queue.transaction():
        known = {submission.id: submission for submission in queue.newest()}
        for theirs in submissions:
            ours = known.get(theirs.id)
            if ours and _precedence(ours) >= _precedence(theirs):
                continue
            if ours and ours.version >= theirs.version:
                # Saved as a change of ours, since a version must never go back.
                queue.save(theirs.model_copy(update={"version": ours.version}))
            else:
                queue.save(theirs, derived=True)
            queue.set_local(theirs.id, not_before=resume_at if theirs.wants_calls else 0)
            if ours and ours.revision != theirs.revision:  # its key was for another endpoint
                home.store_key(theirs.id, "")
        queue.mark_synced(submissions)


def _precedence(submission: Submission) -> tuple[int, int]:
    """What a person asked for outranks what a worker did meanwhile on the other board."""
    return submission.requested, submission.version

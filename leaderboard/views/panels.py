"""The panel of judges that a visitor puts together."""

from collections.abc import Callable

from evaluator.core.comparisons import Panel
from evaluator.core.errors import DownloadError, InputError
from evaluator.core.scores import Scores
from leaderboard.views.page import Page
from submissions.dataset.entries import Entry

OwnPanel = Panel | str | None  # the panel, or why there is none


def own_panel(page: Page, scores_of: Callable[[Entry], Scores]) -> OwnPanel:
    """An outage is raised and not returned, so that the page that tells of it is never cached."""
    if page.view.view != "panel" or page.view.judge:
        return None
    members = [
        entry for member in dict.fromkeys(page.view.members) if (entry := page.find(member)) and not entry.reported
    ]
    if len(members) < 2:
        return None
    try:
        return page.track.systems_for_panels().combine([scores_of(entry) for entry in members])
    except DownloadError:
        raise
    except InputError as error:
        return str(error)

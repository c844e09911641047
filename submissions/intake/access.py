"""Who is asking, and what they may do. Every way in comes through here."""

import hmac
import threading
import time
from dataclasses import dataclass, field

from cachetools import TTLCache, cached

from evaluator.core.names import fold, quoted
from submissions.state.errors import RefusalError
from submissions.state.home import Home
from submissions.state.submission import BOARD, Submission, hash_token

DAY = 86_400
WHOAMI_SECONDS = 300  # how long a revoked token still works here
BASELINE_NAMES = ("length", "markdown use", "random")


@dataclass(frozen=True)
class Actor:
    """Whoever makes a request."""

    user: str | None = None  # a signed-in Hub user
    token: str | None = field(default=None, repr=False)  # from a receipt
    on_command_line: bool = False  # on the board's own machine, which makes them an operator

    def owns(self, submission: Submission) -> bool:
        if self.user and submission.owner and self.user.lower() == submission.owner.lower():
            return True
        if not self.token:
            return False
        return hmac.compare_digest(hash_token(self.token), submission.token_hash)


def is_operator(home: Home, actor: Actor) -> bool:
    operators = {name.lower() for name in home.settings.operators}
    return actor.on_command_line or (actor.user or "").lower() in operators


def acts_as_owner(home: Home, actor: Actor, submission: Submission) -> bool:
    """The operators act for the board."""
    return is_operator(home, actor) if submission.owner == BOARD else actor.owns(submission)


def may_see_everything(home: Home, actor: Actor, submission: Submission) -> bool:
    return actor.owns(submission) or is_operator(home, actor)


def look_up(home: Home, submission_id: str) -> Submission | None:
    storable_id = submission_id.strip().encode(errors="replace").decode()  # SQLite refuses lone surrogates
    return home.queue.get(storable_id)


def find(home: Home, submission_id: str) -> Submission:
    submission = look_up(home, submission_id)
    if submission is None:
        raise RefusalError(404, f"There is no submission {quoted(submission_id)}. Copy the id from the receipt.")
    return submission


def find_owned(home: Home, actor: Actor, submission_id: str) -> Submission:
    submission = find(home, submission_id)
    if not acts_as_owner(home, actor, submission):
        if submission.owner == BOARD:
            raise RefusalError(403, "The board submitted this itself, so only an operator may do that.")
        raise RefusalError(403, "Only its owner may do that. Give the token from its receipt.")
    return submission


def is_queue_full(home: Home) -> bool:
    """The board's own submissions take no visitor's place."""
    return home.queue.backlog(visitors=True).size >= home.settings.queue_cap


def check_may_submit(home: Home, actor: Actor) -> None:
    home.check_accepting()
    settings = home.settings
    if settings.on_space and not actor.user:
        raise RefusalError(
            401,
            "Sign in with Hugging Face to submit, with the button at the top of the page. "
            "From a program, send a Hub token as a Bearer token.",
        )
    if is_queue_full(home):
        raise RefusalError(429, f"The queue is full, at {settings.queue_cap} submissions. Try again in a while.")
    if actor.user and not is_operator(home, actor):
        today = [at for each in home.queue.owned_by(actor.user) for at in each.accepted if at > time.time() - DAY]
        if len(today) >= settings.daily_quota:
            hours = (min(today) + DAY - time.time()) / 3600
            raise RefusalError(
                429, f"Your daily quota of {settings.daily_quota} submissions is used. Try again in {hours:.1f} hours."
            )


def check_may_replace(actor: Actor, earlier: Submission) -> None:
    if earlier.removed:
        raise RefusalError(403, "The operator removed this submission, so it cannot be replaced.")
    if earlier.owner not in (None, BOARD, actor.user):
        raise RefusalError(403, f"Sign in as {earlier.owner} to replace this submission.")


def check_names_free(home: Home, submission: Submission) -> None:
    """Refuses a name that is taken in this realization, or in any realization by another signed-in owner."""
    for claim in submission.claims:
        name = submission.details.name if fold(submission.details.name) == claim.name else claim.name
        if claim.name in BASELINE_NAMES and claim not in submission.published_claims:
            raise RefusalError(409, f"{quoted(name)} is the name of a baseline. Choose another name.")
        for other in home.queue.reserving(claim.benchmark, claim.name):
            if other.id != submission.id and (other.owner != submission.owner or claim in other.reserved_names):
                raise RefusalError(
                    409,
                    f"The name {quoted(name)} is taken on {home.title_of(claim.benchmark)}, by submission {other.id}. "
                    "Choose another name or, if that one is yours, replace its scores.",
                )


def hub_user(token: str) -> str:
    """The name of the Hub user whose token this is."""
    if name := whoami(token):
        return name
    raise RefusalError(401, "The Hub does not accept that token. Make a new one in your Hub settings.")


# The Hub limits this call strictly. Its client's own cache keeps the tokens themselves, and for ever.
@cached(TTLCache(maxsize=1024, ttl=WHOAMI_SECONDS), key=hash_token, condition=threading.Condition())
def whoami(token: str) -> str | None:
    """The name of a token's user, or None if the Hub refuses it. Failures to reach the Hub are not cached."""
    from huggingface_hub import HfApi
    from huggingface_hub.errors import HfHubHTTPError

    try:
        return str(HfApi().whoami(token=token)["name"])
    except Exception as error:
        refused = isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403)
        if refused or isinstance(error, UnicodeError):
            return None
        raise RefusalError(503, "The Hub cannot confirm who you are just now. Try again in a few minutes.") from None

"""Who is asking, and what they may do. Every way in comes through here."""

import hmac
import time
from dataclasses import dataclass, field

from evaluator.core.names import fold, quoted
from submissions.state.errors import RefusalError
from submissions.state.home import Home
from submissions.state.submission import Submission, hash_token

DAY = 86_400


@dataclass(frozen=True)
class Actor:
    """`user` is a signed-in Hub user, `token` a receipt's. `at_the_machine` is true only on the command line."""

    user: str | None = None
    token: str | None = field(default=None, repr=False)
    at_the_machine: bool = False

    def owns(self, submission: Submission) -> bool:
        by_name = bool(self.user) and (self.user or "").lower() == (submission.owner or "").lower()
        return by_name or (
            bool(self.token) and hmac.compare_digest(hash_token(self.token or ""), submission.token_hash)
        )


def is_operator(home: Home, actor: Actor) -> bool:
    return actor.at_the_machine or (actor.user or "").lower() in {name.lower() for name in home.settings.operators}


def find(home: Home, submission_id: str) -> Submission:
    if (submission := home.queue.get(submission_id.strip().encode(errors="replace").decode())) is None:
        raise RefusalError(404, f"There is no submission {quoted(submission_id)}. Copy the id from the receipt.")
    return submission


def owned(home: Home, actor: Actor, submission_id: str) -> Submission:
    if not actor.owns(submission := find(home, submission_id)):
        raise RefusalError(403, "Only its owner may do that. Give the token from its receipt.")
    return submission


def check_may_submit(home: Home, actor: Actor) -> None:
    home.check_accepting()
    settings = home.settings
    if settings.on_space and not actor.user:
        raise RefusalError(
            401, "Sign in with Hugging Face to submit. From a program, send a Hub token as a Bearer token."
        )
    if home.queue.waiting()[0] >= settings.queue_cap:
        raise RefusalError(429, f"The queue is full, at {settings.queue_cap} submissions. Try again in a while.")
    if actor.user and not is_operator(home, actor):
        today = [at for each in home.queue.owned_by(actor.user) for at in each.accepted if at > time.time() - DAY]
        if len(today) >= settings.daily_quota:
            hours = (min(today) + DAY - time.time()) / 3600
            raise RefusalError(
                429, f"Your daily quota of {settings.daily_quota} submissions is used. Try again in {hours:.1f} hours."
            )


def check_names_free(home: Home, submission: Submission) -> None:
    """A name belongs to one submission, or to one signed-in owner's submissions in different realizations."""
    for claim in submission.claims:
        for other in home.queue.holding(*claim[:2]):
            same_owner = submission.owner is not None and submission.owner == other.owner
            if other.id != submission.id and (not same_owner or claim in other.held_names):
                name = submission.details.name if fold(submission.details.name) == claim[1] else claim[1]
                raise RefusalError(
                    409,
                    f"The name {quoted(name)} is taken on {claim[0]}, by submission {other.id}. "
                    "Choose another name or, if that one is yours, replace it with its token.",
                )


def hub_user(token: str) -> str:
    from huggingface_hub import HfApi
    from huggingface_hub.errors import HfHubHTTPError

    try:
        return str(HfApi().whoami(token=token)["name"])
    except Exception as error:
        if isinstance(error, UnicodeError) or (
            isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403)
        ):
            raise RefusalError(
                401, "The Hub does not accept that token. Make a new one in your Hub settings."
            ) from None
        raise RefusalError(503, "The Hub cannot confirm who you are just now. Try again in a few minutes.") from None

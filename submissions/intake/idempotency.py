"""Makes a request that is sent twice with one Idempotency-Key count once."""

import hashlib
import hmac
import json
import secrets
import time
from dataclasses import dataclass, field
from pathlib import Path

from submissions.intake.access import DAY, Actor
from submissions.state.errors import RefusalError
from submissions.state.home import Home
from submissions.state.submission import SeenRequest, Submission


@dataclass(frozen=True)
class RequestId:
    """A client's key, and a digest of what it sent. Together they give the receipt's token, so neither is stored."""

    key: str = field(repr=False)
    content: str = field(repr=False)

    @classmethod
    def of(cls, key: str | None, actor: Actor, fields: object, file: Path | None = None) -> "RequestId":
        """Without a key, the request repeats no other."""
        content = hashlib.sha256(json.dumps(fields, sort_keys=True, default=str).encode())
        if file:
            with file.open("rb") as stream:
                content.update(hashlib.file_digest(stream, "sha256").digest())
        return cls(json.dumps([actor.user, key or secrets.token_hex(16)]), content.hexdigest())

    def to_store(self) -> SeenRequest:
        return SeenRequest(key=_hash(self.key), content=_hash(self.content), salt=secrets.token_hex(16))

    def token(self, stored: SeenRequest) -> str:
        return hmac.digest(stored.salt.encode(), f"{self.key}{self.content}".encode(), "sha256").hex()[:32]

    def earlier_submission(self, home: Home) -> Submission | None:
        """What the same request made in the last day."""
        for submission in home.queue.made_by_request(_hash(self.key)):
            if submission.request and submission.accepted[-1] > time.time() - DAY:
                if submission.request.content != _hash(self.content):
                    raise RefusalError(422, "This Idempotency-Key came before with another request. Send a new key.")
                return submission
        return None


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()

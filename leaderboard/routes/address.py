"""The board's own address, for links that are used outside its pages."""

import os

from starlette.requests import Request

from submissions.state.settings import Settings


def site_url(request: Request, settings: Settings) -> str:
    """Where visitors reach the board, without a final slash. A proxy may hide that from the request."""
    if settings.public_url:
        return str(settings.public_url).rstrip("/")
    if settings.on_space and (hosts := os.environ.get("SPACE_HOST")):
        return f"https://{hosts.split(',')[0].strip()}"  # a Space with a custom domain has several
    scheme = "https" if request.headers.get("x-forwarded-proto", "").startswith("https") else request.url.scheme
    return f"{scheme}://{request.url.netloc}"

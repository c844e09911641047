"""An OpenAI-compatible server on loopback that does whatever a test's script says."""

import asyncio
import inspect
import math
import re
import threading
from typing import NamedTuple

from aiohttp import web

KEY = "sk-planted/key+0123456789"
LIKERT = ("Very Bad", "Bad", "Mediocre", "Good", "Very Good")


class Seen(NamedTuple):
    path: str
    headers: dict
    body: dict

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]

    @property
    def fenced(self):
        """The instruction and the responses, as our prompts fence them off."""
        return self.prompt.split("\n" + re.search(r"^~{8,}$", self.prompt, re.M)[0] + "\n")[1::2]


def completion(content, *, finish="stop", top=None, prompt_tokens=None):
    choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": finish}
    if top:
        alternatives = [{"token": token, "logprob": math.log(chance)} for token, chance in top.items()]
        choice["logprobs"] = {"content": [{"token": content, "logprob": 0, "top_logprobs": alternatives}]}
    return {"choices": [choice], "usage": {"prompt_tokens": prompt_tokens or 5000, "completion_tokens": 10}}


def error(status, message="no", headers=None, **fields):
    return web.json_response({"error": {"message": message, **fields}}, status=status, headers=headers)


def stated_quality(seen):
    """A numeric judge of `simulate.small_benchmark`."""
    return f"Score: {re.search(r'quality ([0-9]+)', seen.prompt)[1]}"


class Endpoint:
    """`script(seen)` gives the reply's text, a JSON body or a whole response. It may be async."""

    def __init__(self, script, *, keep=True):
        self.script, self.calls, self.count, self._keep = script, [], 0, keep
        self.listing, self.listings = None, []  # the reply to GET /models, and the requests for it
        self.in_flight = self.most_in_flight = 0
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._runner = asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        self.host = f"127.0.0.1:{self._runner.addresses[0][1]}"
        self.url = f"http://{self.host}/v1"

    def list_models(self, seen):
        return error(404) if self.listing is None else self.listing

    async def _start(self):
        app = web.Application(client_max_size=10**7)
        app.router.add_route("*", "/{path:.*}", self._handle)
        await (runner := web.AppRunner(app, access_log=None, shutdown_timeout=0.1)).setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
        return runner

    async def _handle(self, request):
        seen = Seen(request.path, dict(request.headers), await request.json() if request.can_read_body else {})
        if request.method == "GET" and request.path.endswith("/models"):
            self.listings.append(seen)
            listing = self.list_models(seen)
            return listing if isinstance(listing, web.StreamResponse) else web.json_response(listing)
        self.count += 1
        if self._keep:
            self.calls.append(seen)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            reply = self.script(seen)
            reply = await reply if inspect.isawaitable(reply) else reply
        finally:
            self.in_flight -= 1
        reply = completion(reply) if isinstance(reply, str) else reply
        return reply if isinstance(reply, web.StreamResponse) else web.json_response(reply)

    def close(self):
        async def finish():
            await self._runner.cleanup()
            for task in (left := asyncio.all_tasks() - {asyncio.current_task()}):
                task.cancel()
            await asyncio.gather(*left, return_exceptions=True)

        if self._thread.is_alive():
            asyncio.run_coroutine_threadsafe(finish(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()

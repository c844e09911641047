"""A stand-in on loopback for the gate that the Hub puts before a Space."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.hub import WRITER


class Gate:
    """Passes requests on to a board's routes. `replies` are given first, each a status, a body and headers."""

    def __init__(self, api, *, private=False):
        self.requests, self.replies = [], []
        gate = self

        class Handler(BaseHTTPRequestHandler):
            def handle_any(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                gate.requests.append(self.headers)
                if private and self.headers.get("X-HF-Authorization") != f"Bearer {WRITER}":
                    status, content, headers = 404, b"<h1>404</h1>", {}
                elif gate.replies:
                    status, content, headers = gate.replies.pop(0)
                else:
                    reply = api.http.request(self.command, self.path, headers=dict(self.headers), content=body)
                    status, content = reply.status_code, reply.content
                    headers = {name: value for name, value in reply.headers.items() if name == "retry-after"}
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_POST = handle_any

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def saw_a_hub_token(self):
        return any("hf_" in str(headers) for headers in self.requests)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

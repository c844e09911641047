"""A stand-in for the Hub on loopback: enough for the real clients, with tokens checked and faults on demand."""

import base64
import hashlib
import json
import re
import threading
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

WRITER = "hf_operator"
USERS = {WRITER: "operator", "hf_ada": "ada", "hf_ben": "ben", "hf_oauth_operator": "operator"}


@dataclass
class Repo:
    private: bool
    history: dict = field(default_factory=lambda: {uuid.uuid4().hex + "0" * 8: {".gitattributes": b""}})
    settings: dict = field(default_factory=dict)
    secrets: set = field(default_factory=set)  # the names of the settings that cannot be read
    about: dict = field(default_factory=dict)  # more of its info, such as a Space's host
    runtime: dict = field(default_factory=lambda: {"stage": "BUILDING"})

    @property
    def head(self):
        return next(reversed(self.history))

    @property
    def files(self):
        return self.history[self.head]

    def commit(self, changes):
        files = {path: content for path, content in (self.files | changes).items() if content is not None}
        self.history[uuid.uuid4().hex + "0" * 8] = files


class Hub:
    """`before(method, path)` may give a status to answer with instead; `after` one to answer with once it has acted."""

    def __init__(self):
        self.reset()
        self._lock = threading.Lock()
        hub = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def handle_any(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, reply, headers = hub._answer(
                    self.command, unquote(urlsplit(self.path).path), self.headers, body
                )
                content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
                self.send_response(status)
                for name, value in {
                    "Content-Length": len(content),
                    "Content-Type": "application/json",
                    **headers,
                }.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else content)

            do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = handle_any

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # clients are killed on purpose
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def reset(self):
        self.repos, self.requests, self.commits, self._blobs = {}, [], [], {}
        self.received = 0  # bytes, in the requests' bodies
        self.before = self.after = lambda method, path: None

    def add(self, repo_id, files, *, revision=None, private=False):
        repo = self.repos[f"datasets/{repo_id}"] = Repo(private)
        repo.history[revision or "1" * 40] = files
        return repo

    def dataset(self, repo_id):
        return self.repos[f"datasets/{repo_id}"]

    def _answer(self, method, path, headers, body):
        self.requests.append((method, path))
        self.received += len(body)
        if not (fault := self.before(method, path)):
            with self._lock:
                answer = self._route(method, path, headers, body)
            fault = self.after(method, path)
        return (fault, {"error": "injected"}, {"Retry-After": 0}) if fault else (*answer, {})[:3]

    def _route(self, method, path, headers, body):
        token = headers.get("Authorization", "").removeprefix("Bearer ")
        if path.startswith("/blobs/"):
            self._blobs[path.removeprefix("/blobs/")] = body
            return 200, {}
        if path == "/api/validate-yaml":
            return 200, {"errors": [], "warnings": []}
        if (token and token not in USERS) or (method == "POST" and token != WRITER and "paths-info" not in path):
            return 401, {"error": "Invalid credentials"}
        if path == "/api/whoami-v2":
            auth = {"accessToken": {"role": "write" if token == WRITER else "read"}}
            return (200, {"name": USERS[token], "auth": auth}) if token else (401, {})
        if path == "/api/repos/create":
            asked = json.loads(body)
            key = f"{asked['type']}s/{asked['organization']}/{asked['name']}"
            status = 409 if key in self.repos else 200
            self.repos.setdefault(key, Repo(bool(asked.get("private") or asked.get("visibility") == "private")))
            return status, {"url": f"{self.url}/{key}"}
        found = re.fullmatch(
            r"(?:/api)?/((?:datasets|spaces)/[^/]+/[^/]+?)(?:\.git)?(?:/([^/]+)(?:/([^/]+)(?:/(.*))?)?)?", path
        )
        repo = found and self.repos.get(found[1])
        if not repo or (repo.private and token != WRITER):
            return 404 if token else 401, {"error": "Repository not found"}, {"X-Error-Code": "RepoNotFound"}
        _, verb, revision, rest = found.groups()
        if verb == "auth-check":
            return 200 if token == WRITER else 403, {}
        if verb == "runtime":
            return 200, {"sha": repo.head} | repo.runtime
        if verb == "secrets" and method == "GET":
            return 200, {name: {} for name in repo.secrets}
        if verb == "secrets" and method == "DELETE":
            repo.secrets.remove(name := json.loads(body)["key"])
            del repo.settings[name]
            return 200, {}
        if method == "POST":
            return self._write(found[1], repo, verb, body)
        revision = repo.head if revision in (None, "main") else revision
        if revision not in repo.history:
            return 404, {}, {"X-Error-Code": "RevisionNotFound"}
        return self._read(found[1], repo, verb, revision, rest or "", headers)

    def _read(self, key, repo, verb, revision, rest, headers):
        files = repo.history[revision]
        if verb in (None, "revision"):
            siblings = [{"rfilename": path} for path in files]
            info = {"id": key.split("/", 1)[1], "sha": revision, "private": repo.private, "siblings": siblings}
            return 200, info | repo.about
        if verb == "variables":
            return 200, {name: {"value": value} for name, value in repo.settings.items() if name not in repo.secrets}
        if verb == "tree" and (listing := self._listing(files, f"{rest}/".lstrip("/"))):
            return 200, listing
        if verb != "resolve" or rest not in files:
            return 404, {}, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": revision}
        content = files[rest]
        about = {"ETag": f'"{hashlib.sha1(content).hexdigest()}"', "X-Repo-Commit": revision}
        if span := re.fullmatch(r"bytes=(\d+)-(\d*)", headers.get("Range", "")):
            part = content[int(span[1]) : int(span[2] or len(content)) + 1]
            return (
                206,
                part,
                about | {"Content-Range": f"bytes {span[1]}-{int(span[1]) + len(part) - 1}/{len(content)}"},
            )
        return 200, content, about

    def _listing(self, files, prefix):
        inside = {path: content for path, content in files.items() if path.startswith(prefix)}
        folders = {
            path[: slash.start()] for path in inside for slash in re.finditer("/", path) if slash.start() >= len(prefix)
        }
        return [{"type": "directory", "path": path, "oid": "0"} for path in sorted(folders)] + [
            {"type": "file", "path": path, "size": len(content), "oid": hashlib.sha1(content).hexdigest()}
            for path, content in inside.items()
        ]

    def _write(self, key, repo, verb, body):
        if verb == "preupload":
            modes = {True: "lfs", False: "regular"}
            files = json.loads(body)["files"]
            return 200, {
                "files": [
                    {
                        "path": each["path"],
                        "uploadMode": modes[each["path"].endswith(".parquet")],
                        "shouldIgnore": False,
                    }
                    for each in files
                ]
            }
        if verb == "info":
            objects = json.loads(body)["objects"]
            return 200, {
                "objects": [
                    each | {"actions": {"upload": {"href": f"{self.url}/blobs/{each['oid']}"}}} for each in objects
                ]
            }
        if verb in ("secrets", "variables"):
            repo.settings[name := json.loads(body)["key"]] = json.loads(body)["value"]
            repo.secrets |= {name} if verb == "secrets" else set()
            return 200, {}
        if verb == "paths-info":
            return 200, self._listing(repo.files, "")
        changes = {}
        if verb == "super-squash":
            repo.commit({})
            repo.history = {repo.head: repo.files}
        else:
            for line in map(json.loads, body.splitlines()):
                value = line["value"]
                if line["key"] == "header" and value.get("parentCommit", repo.head) != repo.head:
                    return 412, {"error": "A commit has happened since"}
                if line["key"] == "deletedFile" and value["path"] not in repo.files:
                    return 404, {}, {"X-Error-Code": "EntryNotFound"}
                if line["key"] != "header":
                    changes[value["path"]] = (
                        base64.b64decode(value["content"])
                        if line["key"] == "file"
                        else self._blobs.get(value.get("oid"))
                    )
            repo.commit(changes)
        self.commits.append((key, changes))
        return 200, {"commitOid": repo.head, "commitUrl": f"{self.url}/{key}/commit/{repo.head}"}

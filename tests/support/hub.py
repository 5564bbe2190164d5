"""As much of the Hugging Face hub as its client needs, on loopback."""

import hashlib
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

COMMIT = "c0ffee" * 6 + "0123"


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos = {}
        self.gated = set()
        self.forbidden = set()
        self.claimed_sizes = {}
        self.requests = []

    def publish(self, repo, folder):
        self.repos[repo] = {path.name: path.read_bytes() for path in folder.iterdir()}

    @property
    def downloads(self):
        fetched = (path for method, path in self.requests if method == "GET")
        return [path.split("/", 5)[5] for path in fetched if "/resolve/" in path]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        self.server.requests.append((self.command, path))
        owner, name, *rest = path.removeprefix("/api/models").lstrip("/").split("/", 4) + [""] * 2
        repo = f"{owner}/{name}"
        files = self.server.repos.get(repo)
        if repo in self.server.forbidden:
            self._reply(403)
        elif files is None:
            self._reply(404, error="RepoNotFound")
        elif rest[0] != "resolve":
            sizes = {file: len(data) for file, data in files.items()} | self.server.claimed_sizes
            siblings = [{"rfilename": file, "size": sizes[file]} for file in files]
            self._reply(200, json.dumps({"id": repo, "sha": COMMIT, "siblings": siblings}).encode())
        elif repo in self.server.gated:
            self._reply(401, error="GatedRepo")
        elif rest[2] in files:
            self._reply(200, files[rest[2]])
        else:
            self._reply(404, error="EntryNotFound")

    def do_HEAD(self):
        self.do_GET()

    def _reply(self, status, body=b"", error=None):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", COMMIT)
        if error:
            self.send_header("X-Error-Code", error)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass

"""A small hub on loopback, with the status codes and error headers of the real one."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
from huggingface_hub import constants

from tests.inference.artifacts.models import model_files

COMMIT = "c0ffee" + "0" * 34
ROUTE = re.compile(r"(?:/api/models)?/([^/]+/[^/]+)/(?:revision|resolve)/([^/]+)(?:/(.+))?")


class Hub(ThreadingHTTPServer):
    """Holds owner/model, and the open repos in `others`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files = model_files()
        self.others = {}
        self.gate_token = None
        self.status = None
        self.cut_after = None
        self.garbles = self.ignores_range = False
        self.authorizations, self.downloads = [], []


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        repo, revision, name = ROUTE.fullmatch(unquote(urlsplit(self.path).path)).groups()
        hub.authorizations.append(self.headers["Authorization"])
        files = hub.others.get(repo, hub.files)
        gate_token = None if repo in hub.others else hub.gate_token
        if hub.status:
            self.reply(hub.status)
        elif repo not in ("owner/model", *hub.others):
            self.reply(401, {"X-Error-Message": "Invalid username or password."})
        elif revision not in ("main", COMMIT):
            self.reply(404, {"X-Error-Code": "RevisionNotFound"})
        elif name is None:
            siblings = [{"rfilename": name} for name in files]
            self.reply(
                200, {}, json.dumps({"id": repo, "sha": COMMIT, "siblings": siblings}).encode()
            )
        elif gate_token and self.headers["Authorization"] != f"Bearer {gate_token}":
            self.reply(401, {"X-Error-Code": "GatedRepo"})
        else:
            self.send_file(name, files[name])

    def do_HEAD(self):
        self.do_GET()

    def send_file(self, name, content):
        hub = self.server
        headers = {"ETag": f'"{hashlib.sha256(content).hexdigest()}"', "X-Repo-Commit": COMMIT}
        if self.command == "HEAD" or hub.ignores_range:
            return self.reply(200, headers, content)
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        hub.downloads.append((name, first, last + 1))
        body = content[first : last + 1]
        return self.reply(206, headers, body[::-1] if hub.garbles else body)

    def reply(self, status, headers=(), body=b""):
        self.send_response(status)
        for name, value in {**dict(headers), "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: self.server.cut_after])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with Hub() as server:
        url = f"http://127.0.0.1:{server.server_port}"
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub-cache"))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()

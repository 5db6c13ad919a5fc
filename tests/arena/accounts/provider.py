"""A small OpenID Connect provider on loopback, which signs everyone in as one person."""

import base64
import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

CLIENT_ID, CLIENT_SECRET = "arena", "client-secret"
PERSON = {"sub": "1234", "preferred_username": "wren", "email": "wren@example.org"}


class Provider(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.key = rsa.generate_private_key(65537, 2048)
        self.audience = CLIENT_ID
        self.challenge = None
        self.is_broken = False
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, address = self.server.url, urlsplit(self.path)
        if self.server.is_broken:
            self.answer({}, 503)
        elif address.path == "/authorize":
            query = dict(parse_qsl(address.query))
            self.server.challenge = query["code_challenge"]
            back = urlencode({"code": "one-time", "state": query["state"]})
            self.answer({}, 302, Location=f"{query['redirect_uri']}?{back}")
        elif address.path == "/userinfo":
            self.answer(PERSON)
        else:
            routes = {"authorization": "authorize", "token": "token", "userinfo": "userinfo"}
            endpoints = {f"{name}_endpoint": f"{url}/{path}" for name, path in routes.items()}
            self.answer({"issuer": url, "jwks_uri": f"{url}/keys", **endpoints})

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        digest = hashlib.sha256(form["code_verifier"].encode()).digest()
        proof = base64.urlsafe_b64encode(digest).decode().rstrip("=")
        if (proof, form["client_secret"]) != (self.server.challenge, CLIENT_SECRET):
            self.answer({"error": "invalid_grant"}, 400)
            return
        now = int(time.time())
        claims = {"iss": self.server.url, "aud": self.server.audience, "iat": now, "exp": now + 600}
        id_token = jwt.encode(PERSON | claims, self.server.key, "RS256")
        self.answer({"access_token": "access", "token_type": "Bearer", "id_token": id_token})

    def answer(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass

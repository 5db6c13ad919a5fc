"""Stands in for an engine: `toy_server.py BEHAVIOUR PORT`. It answers with its environment."""

import json
import os
import signal
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

SLEEP = [sys.executable, "-S", "-c", "import time; time.sleep(600)"]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(dict(os.environ)).encode())


if __name__ == "__main__":
    behaviour, port = sys.argv[1], int(sys.argv[2])
    if behaviour == "fails":
        sys.exit("Loading\nThe file /srv/arena/models/abc/model.safetensors is unreadable.")
    if behaviour == "loads-for-ever":
        time.sleep(600)
    if behaviour == "chatty":
        print("chatter\n" * 1_000_000, flush=True)
    if behaviour == "stubborn":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        subprocess.Popen(SLEEP, start_new_session=True)
    subprocess.Popen(SLEEP, env={})
    HTTPServer(("127.0.0.1", port), Handler).serve_forever()

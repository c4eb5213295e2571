"""`fixir serve` over a real loopback socket."""

import json
import signal
import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

from fixir.tools.library.documents import serialise


class Server:
    def __init__(self, workspace, port):
        self.workspace, self.port = workspace, port

    def ask(self, method, path, body=None, **headers):
        """Return the reply, with its `body` read. A dict is sent as JSON, an iterator in chunks."""
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            body = serialise(body) if isinstance(body, dict) else body
            connection.request(method, path, body, headers)
            reply = connection.getresponse()
            reply.body = reply.read()
        return reply

    def get(self, path):
        reply = self.ask("GET", path)
        assert reply.status == 200, reply.body
        return json.loads(reply.body)

    def post(self, graph, path="/api/graphs"):
        reply = self.ask("POST", path, graph)
        assert reply.status == 201, reply.body
        return json.loads(reply.body)["id"]

    def said(self, *request):
        reply = self.ask(*request)
        return reply.status, json.loads(reply.body)

    def refusal(self, *request, **headers):
        """Return the status and the first code of a request that must change no file."""
        before = self.files()
        reply = self.ask(*request, **headers)
        assert self.files() == before
        return reply.status, json.loads(reply.body)["diagnostics"][0]["code"]

    def files(self):
        paths = self.workspace.parent.rglob("*")
        return {path: path.lstat().st_mtime_ns for path in paths if not path.is_dir()}


@contextmanager
def serving(workspace, *options):
    command = [sys.executable, "-m", "fixir", "serve", workspace, "--port", "0", *options]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            address = urlsplit(process.stdout.readline().strip())
            assert address.hostname == "127.0.0.1"
            yield Server(workspace, address.port)
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.communicate(timeout=60)[1]
        finally:
            process.kill()

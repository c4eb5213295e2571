"""A Chat Completions endpoint on 127.0.0.1, which answers from a script."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def says(text=None, calls=(), finish=None):
    """Return a reply. `calls` are pairs of a tool's name and its arguments."""
    tools = [
        {"index": i, "id": f"c{i}", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for i, (name, arguments) in enumerate(calls)
    ]
    message = {"role": "assistant", "content": text} | ({"tool_calls": tools} if tools else {})
    return {"message": message, "finish_reason": finish or ("tool_calls" if tools else "stop")}


class _Handler(BaseHTTPRequestHandler):
    """A reply is what `says` gives, a status with a message, `"slow"` or `"broken"`."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        server = self.server
        server.requests.append(body)
        server.keys.append(self.headers["authorization"])
        reply = server.script.pop(0) if len(server.script) > 1 else server.script[0]
        reply = reply(body) if callable(reply) else reply
        usage = {"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9}
        if reply == "slow":
            server.over.wait(30)
        elif reply == "broken":
            self._events([{"choices": [{"delta": {"content": "Hal"}}]}])
        elif isinstance(reply, tuple):
            self._send(reply[0], json.dumps({"error": {"message": reply[1]}}))
        elif body.get("stream"):
            text, tools = reply["message"]["content"] or "", reply["message"].get("tool_calls")
            deltas = [{"content": text[at : at + 4]} for at in range(0, len(text), 4)]
            last = {"delta": {"tool_calls": tools}, "finish_reason": reply["finish_reason"]}
            chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
            self._events([*chunks, {"choices": [last], "usage": usage}])
        else:
            choices = [reply] * body.get("n", 1)
            self._send(
                200, json.dumps({"model": body["model"], "choices": choices, "usage": usage})
            )

    def _events(self, chunks):
        text = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)
        self._send(200, text, "text/event-stream")

    def _send(self, status, text, kind="application/json"):
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("content-type", kind)
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@contextmanager
def model_server(*script):
    """The last reply repeats. The server has a `url`, and notes `requests` and `keys`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.script, server.requests, server.keys = list(script), [], []
        server.url, server.over = f"http://127.0.0.1:{server.server_port}/v1", threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.over.set()
            server.shutdown()

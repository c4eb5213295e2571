"""Drives the debugger: its prompt in this process, and its adapter in another."""

import json
import queue
import subprocess
import sys
import threading
from contextlib import contextmanager

import fixir
from fixir.tools.debugger.prompt import Console, Prompt
from support import build

NESTED = """\
subgraphs:
  double:
    state: {fields: {x: {type: int, default: 0}}}
    entry: twice
    nodes:
      twice:
        handler: twice
      bump: {set: {x: "x + 1"}}
    # Not a node.
    edges:
      - {from: twice, to: bump}
      - {from: bump, to: END}
state:
  fields:
    a: {type: int, default: 1}
    b: {type: int, default: 0}
    xs: {type: list<int>, default: [10, 20]}
    ys: {type: list<int>, default: [0], reducer: append}
entry: first
nodes:
  first: {subgraph: double, inputs: {x: a}, outputs: {a: x}}
  second: {subgraph: double, inputs: {x: a}, outputs: {b: x}}
  each:
    fan_out: {subgraph: double, items_field: xs, item_field: x, collect_field: x, target_field: ys}
  last: {noop: true}
edges:
  - {from: first, to: second}
  - {from: second, to: each}
  - {from: each, to: last}
  - {from: last, to: END}
"""


class Session:
    """What each command of a script printed. The first reply is the opening stop."""

    def __init__(self, source, commands, handlers=None, history=100, input=None, max_steps=1000):
        bundle = source if hasattr(source, "select") else build(source)
        script, replies = iter(commands), [[]]

        def read():
            replies.append([])
            return next(script, None)

        console = Console(read, lambda line: replies[-1].append(line))
        prompt = Prompt(fixir.link(bundle, handlers), console, history)
        prompt.debugger.run(input, max_steps, stop_on_entry=True)
        self.outcome = prompt.debugger.outcome
        self.replies = ["\n".join(lines) for lines in replies if lines]

    @property
    def stops(self):
        """The trace of each position that was shown after the opening one, or `END`."""
        shown = [reply.split("\n") for reply in self.replies[1:]]
        return [
            line[2:].split("  ")[0] if line[0] == ">" else "END"
            for lines in shown
            for line in lines
            if line.startswith(("> ", "The run completed"))
        ]


class Client:
    """Reads the stream strictly, so that one stray byte fails the test."""

    def __init__(self, process):
        self.process, self.events = process, []
        self._seq, self._unclaimed, self._inbox = 0, [], queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()

    def send(self, command, **arguments):
        """Return the whole response."""
        self._seq += 1
        message = {"seq": self._seq, "type": "request", "command": command, "arguments": arguments}
        payload = json.dumps(message).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(payload), payload))
        self.process.stdin.flush()
        return self._claim(lambda message: message.get("request_seq") == self._seq)

    def ask(self, command, **arguments):
        response = self.send(command, **arguments)
        assert response["success"], response
        return response["body"]

    def event(self, name):
        return self._claim(lambda message: message.get("event") == name)["body"]

    def move(self, command, thread=1):
        """Return the reason of the next stop, and its innermost frame."""
        self.ask(command, threadId=thread)
        stop = self.event("stopped")
        return stop["reason"], self.ask("stackTrace", threadId=stop["threadId"])["stackFrames"][0]

    def output(self, category):
        bodies = (event["body"] for event in self.events if event["event"] == "output")
        return "".join(body["output"] for body in bodies if body["category"] == category)

    def _claim(self, wanted):
        while not (found := [message for message in self._unclaimed if wanted(message)]):
            message = self._inbox.get(timeout=60)
            assert isinstance(message, dict), f"the stream ended or broke at {message!r}"
            self._unclaimed.append(message)
            self.events += [message] if message["type"] == "event" else []
        self._unclaimed.remove(found[0])
        return found[0]

    def _read(self):
        stream = self.process.stdout
        while (header := stream.readline()).startswith(b"Content-Length: "):
            stream.readline()
            self._inbox.put(json.loads(stream.read(int(header.split()[1]))))
        self._inbox.put(header)


@contextmanager
def adapter(**conventions):
    """Yield an initialized client. The adapter must leave cleanly when its input ends."""
    command, pipe = [sys.executable, "-m", "fixir", "dap"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe) as process:
        try:
            client = Client(process)
            client.ask("initialize", adapterID="fixir", **conventions)
            client.event("initialized")
            yield client
            process.stdin.close()
            assert process.wait(60) == 0
        finally:
            process.kill()

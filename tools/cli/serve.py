"""Serve a workspace's graphs and graph nodes on 127.0.0.1. It runs no graph.

fixir serve workspace --port 0
"""

import argparse
import os
import re
import socket

from ...ir.errors import FixirError
from ..library.workspace import Workspace
from ..terminal import SUCCESS, say
from .options import positive


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workspace", metavar="WORKSPACE", help="a folder, made if it is missing")
    parser.add_argument(
        "--port", metavar="N", type=_port, default=8470, help="default 8470; 0 picks a free one"
    )
    parser.add_argument(
        "--max-body", metavar="BYTES", type=positive, default=8 * 2**20, help="default 8 MiB"
    )
    parser.add_argument(
        "--editor", action="store_true", help="answer as the canvas's own editor expects"
    )
    parser.add_argument(
        "--allow-origin",
        metavar="ORIGIN",
        type=_origin,
        action="append",
        default=[],
        help="let pages from there call the API, as in http://localhost:5173",
    )


def main(arguments: argparse.Namespace) -> int:
    try:
        from ..library.server import serve
    except ImportError as error:
        message = f"the server needs Starlette and uvicorn: {error}"
        help = "in a clone of fixir, run `pip install '.[serve]'`"
        raise FixirError("missing_extra", message, help=help) from error
    workspace = Workspace(arguments.workspace, create=True)
    with _listen(arguments.port) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        print(address, flush=True)
        say(f"serving {arguments.workspace} at {address} until Ctrl-C")
        serve(workspace, listener, arguments.allow_origin, arguments.max_body, arguments.editor)
    return SUCCESS


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port), backlog=1_024)
    except OSError as error:
        message = f"cannot listen on port {port}: {os.strerror(error.errno or 0).lower()}"
        raise FixirError("port_unavailable", message, help="`--port 0` picks a free one") from error
    # Otherwise a reply's body waits some 40 ms for the client to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _port(text: str) -> int:
    if not re.fullmatch("[0-9]{1,5}", text) or int(text) > 65_535:
        raise argparse.ArgumentTypeError("expected a number from 0 to 65535")
    return int(text)


def _origin(text: str) -> str:
    if not re.fullmatch(r"https?://[^/*\s]+/?", text):
        raise argparse.ArgumentTypeError(
            "expected a scheme and a host, as in http://localhost:5173"
        )
    return text.lower().removesuffix("/")

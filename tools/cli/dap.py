"""Serve the Debug Adapter Protocol on standard input and output. An editor starts this.

The arguments of `launch` are `program`, and optionally `case`, `input`, `handlers`, `stopOnEntry`,
`map`, `ports`, `cwd`, `maxSteps` and `history`.
"""

import argparse
import os

from ...ir.errors import FixirError
from ..debugger.dap.adapter import Adapter, Launch
from ..debugger.dap.transport import Json, captured_streams, invalid_request, member
from ..debugger.history import DEFAULT_HISTORY
from ..files import open_bundle
from ..terminal import SUCCESS
from .options import host_module, json_argument, link_flow


def configure(parser: argparse.ArgumentParser) -> None:
    """Everything is given in the `launch` request."""


def main(arguments: argparse.Namespace) -> int:
    with captured_streams() as capture:
        Adapter(capture, load).serve()
    return SUCCESS


def load(given: Json) -> Launch:
    """Launch arguments mean what the options of `fixir run` mean. `input` may also be an object."""
    texts = {
        name: member(given, name, str, "") or None for name in ("case", "handlers", "map", "ports")
    }
    arguments = argparse.Namespace(file=member(given, "program", str), limit=[], **texts)
    folder = member(given, "cwd", str, "") or os.curdir
    try:
        os.chdir(folder)
    except (OSError, ValueError) as error:
        raise FixirError("file_unreadable", f"there is no folder {folder} to run in") from error
    bundle = open_bundle(arguments)
    if isinstance(given.get("input"), str):
        # A lone surrogate has no UTF-8, so it becomes JSON's escape again.
        arguments.input = given["input"].encode(errors="backslashreplace").decode() or None
        input = json_argument(arguments, "input")
    else:
        input = member(given, "input", dict, None)
    debugging = not member(given, "noDebug", bool, False)
    return Launch(
        program=arguments.file,
        flow=link_flow(bundle, host_module(arguments), arguments),
        input=input,
        max_steps=_positive(given, "maxSteps"),
        history=_positive(given, "history") or DEFAULT_HISTORY,
        stop_on_entry=member(given, "stopOnEntry", bool, False) and debugging,
        debugging=debugging,
    )


def _positive(given: Json, name: str) -> int | None:
    number: int | None = member(given, name, int, None)
    if number is not None and number < 1:
        raise invalid_request(f"`{name}` must be at least 1")
    return number

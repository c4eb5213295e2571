"""Serve the Debug Adapter Protocol on standard input and output. An editor starts this.

The arguments of `launch` are `program`, and optionally `case`, `input`, `handlers`, `stopOnEntry`,
`map`, `ports`, `cwd`, `maxSteps`, `history`, `replay`, `store`, `llm` and `model`.
"""

import argparse
import os
from functools import partial

from ...ir.errors import FixirError
from ..debugger.dap.adapter import Adapter, Launch
from ..debugger.dap.transport import Json, captured_streams, invalid_request, member
from ..debugger.history import DEFAULT_HISTORY
from ..terminal import SUCCESS
from .options import json_argument
from .target import Target, add_replay_arguments, check_store_is_for_replay


def configure(parser: argparse.ArgumentParser) -> None:
    """These two serve where the `launch` request does not give them."""
    add_replay_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    with captured_streams() as capture:
        Adapter(capture, partial(load, arguments)).serve()
    return SUCCESS


def load(defaults: argparse.Namespace, given: Json) -> Launch:
    """Launch arguments mean what the options of `fixir run` mean. `input` may also be an object."""
    names = ("case", "handlers", "map", "ports", "replay", "store", "llm", "model")
    texts = {name: member(given, name, str, "") or getattr(defaults, name, None) for name in names}
    arguments = argparse.Namespace(file=member(given, "program", str), limit=[], **texts)
    folder = member(given, "cwd", str, "") or os.curdir
    try:
        os.chdir(folder)
    except (OSError, ValueError) as error:
        raise FixirError("file_unreadable", f"there is no folder {folder} to run in") from error
    check_store_is_for_replay(arguments)
    target = Target.of(arguments)
    if isinstance(given.get("input"), str):
        # A lone surrogate has no UTF-8, so it becomes JSON's escape again.
        arguments.input = given["input"].encode(errors="backslashreplace").decode() or None
        input = json_argument(arguments, "input")
    else:
        input = member(given, "input", dict, None)
    debugging = not member(given, "noDebug", bool, False)
    return Launch(
        program=arguments.file,
        flow=target.link(),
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

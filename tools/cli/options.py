"""The arguments that every command which runs a program has."""

import argparse
import sys
from contextlib import redirect_stdout
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ...ir.bundle import Bundle
from ...ir.errors import FixirError
from ...ir.limits import Limits
from ...runtime.flow import Flow, link
from ...runtime.machine.run import DEFAULT_MAX_STEPS
from ..files import limits_of, read_argument
from ..handlers import handlers_of, load_module

if TYPE_CHECKING:
    from ...runtime.llm.settings import LLM


def add_link_arguments(parser: argparse.ArgumentParser) -> None:
    """Add what `link_flow` reads, and the step limit."""
    parser.add_argument(
        "--handlers",
        metavar="FILE|MODULE",
        help="Python code: its HANDLERS mapping, or else its public functions and node classes",
    )
    parser.add_argument(
        "--ports", metavar="FILE", help="for a canvas graph, JSON naming required and list ports"
    )
    parser.add_argument(
        "--llm", metavar="URL", help="a Chat Completions endpoint; its key is in OPENAI_API_KEY"
    )
    parser.add_argument("--model", metavar="NAME", help="the model to ask at --llm")
    parser.add_argument(
        "--max-steps",
        metavar="N",
        type=positive,
        help=f"stop a loop after this many steps (default: {DEFAULT_MAX_STEPS['fixture']:,})",
    )


def add_input_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--input",
        metavar="JSON|@FILE",
        help="the starting state, over the defaults, in place of the case's initial_state; "
        "for a canvas graph, the values of its graphIn ports",
    )


def host_module(arguments: argparse.Namespace) -> ModuleType | None:
    with redirect_stdout(sys.stderr):
        return None if arguments.handlers is None else load_module(arguments.handlers)


def link_flow(bundle: Bundle, module: ModuleType | None, arguments: argparse.Namespace) -> Flow:
    limits, ports = limits_of(arguments), None
    if arguments.ports is not None:
        ports = json_file(arguments.ports, limits)
    handlers = handlers_of(module) if module else None
    return link(bundle, handlers, arguments.case, ports=ports, limits=limits, llm=llm_of(arguments))


def llm_of(arguments: argparse.Namespace) -> "LLM | None":
    if arguments.llm is None and arguments.model is None:
        return None
    if arguments.llm is None or arguments.model is None:
        raise FixirError("invalid_llm", "--llm and --model go together")
    from ...runtime.llm.settings import LLM

    return LLM(arguments.llm, arguments.model)


def json_argument(arguments: argparse.Namespace, option: str) -> dict[str, Any] | None:
    """Return the object that an option such as `--input` gives, in line or as `@FILE`."""
    given, limits = getattr(arguments, option), limits_of(arguments)
    if given is None:
        return None
    if given.startswith("@"):
        return json_file(given[1:], limits)
    return _json_object(f"--{option}", given.encode(errors="surrogateescape"), limits)


def json_file(path: str, limits: Limits) -> dict[str, Any]:
    return _json_object(*read_argument(path, limits), limits)


def _json_object(name: str, raw: bytes, limits: Limits) -> dict[str, Any]:
    from . import json_arguments  # Only a command that is given JSON pays for the reader.

    return json_arguments.json_object(name, raw, limits)


def positive(text: str) -> int:
    if not text.replace("_", "").isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("expected a whole number of at least 1")
    return int(text)

"""interface.txt lists every public name, parameter and flag. A line may be added, but never removed."""

import argparse
import inspect
from pathlib import Path

import fixir
from fixir.runtime import otel
from fixir.runtime.flow import RunOptions
from fixir.tools.cli.main import COMMANDS, build_parser

# The engine's own, which the manual does not mention.
INTERNAL = {"run", "frame", "pc", "place", "granted", "with_config", "call_back"}


def parameters(name, function):
    """A parameter's position counts too, unless it can only be passed by keyword."""
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.name != "self":
            where = "*" if parameter.kind >= parameter.KEYWORD_ONLY else position
            yield f"{name}({where}: {parameter.name})"


def python_names():
    public = {name: getattr(fixir, name) for name in (*fixir.__all__, "PostgresStore")}
    public |= {f"otel.{name}": getattr(otel, name) for name in ("Telemetry", "LogBridge")}
    for name, value in public.items():
        yield name
        if not inspect.isclass(value):
            yield from parameters(name, value)
            continue
        if name in (
            "Limits",
            "Migration",
            "Observer",
            "Sessions",
            "SQLiteStore",
            "PostgresStore",
            "LLM",
            "Workspace",
        ):
            yield from parameters(name, value)
        hidden = INTERNAL if name.endswith(("Context", "Event", "Emitted")) else set()
        for owner in (base for base in value.__mro__ if base.__module__.startswith("fixir")):
            for member, held in vars(owner).items():
                if member[0] != "_" and member not in hidden:
                    yield f"{name}.{member}"
                    if inspect.isfunction(held):
                        yield from parameters(f"{name}.{member}", held)
    yield from (f"Flow.run(*: {option})" for option in RunOptions.__annotations__)


def flags(parser):
    yield parser.prog
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for subparser in action.choices.values():
                yield from flags(subparser)
        else:
            for flag in action.option_strings or [action.metavar]:
                yield from (
                    f"{parser.prog} {flag} {choice}".strip() for choice in action.choices or [""]
                )


def interface():
    return {*python_names(), *flags(build_parser(list(COMMANDS)))}


def test_nothing_public_is_gone_and_everything_public_is_pinned():
    pinned = set(Path(__file__).with_name("interface.txt").read_text().splitlines())
    assert pinned - interface() == set(), "these are promised to stay"
    assert interface() - pinned == set(), "add these to interface.txt"

"""The prompt's language: its commands, their help, and how a line is read."""

import re
from collections.abc import Callable, Container, Iterable

from attrs import frozen

from ...ir.errors import FixirError
from ...ir.text import did_you_mean
from .expressions import WHOLE

Action = Callable[[str], Iterable[str]]
"""Takes what follows the name of a command, and gives the lines of the reply."""


@frozen
class Command:
    name: str
    short: tuple[str, ...]
    arguments: str
    summary: str
    details: str = ""

    @property
    def usage(self) -> str:
        return f"{', '.join((self.name, *self.short))} {self.arguments}".rstrip()


_PLACES = """\
  break 13                     each inlined copy of the node on that line
  break flow.yaml:13           the same
  break outer__inner__node     one copy, by its flat id
  break outer > inner > node   one copy, by its trace
  break sources[2] > fetch     one instance of a fan-out
  break fetch, tries > 2       each node of that name, when the condition holds"""

_EXPRESSIONS = """\
  Expressions are those of `set:` and `if:`, over the selected frame's state.
  `state` is all of it, and within a fan-out they may also use `fan_out_index`."""

COMMANDS = (
    Command("break", ("b",), "[NODE[, IF]]", "stop before a node, or list breakpoints", _PLACES),
    Command("tbreak", (), "NODE[, IF]", "stop before a node once", _PLACES),
    Command("watch", (), "FIELD[, IF]", "stop after a node changes the field, in any graph"),
    Command("catch", (), "[IF]", "stop at each error, even one that is retried or collected"),
    Command("condition", (), "NUMBER [IF]", "change or remove a breakpoint's condition"),
    Command("disable", (), "[NUMBER...|NODE]", "turn those breakpoints off, or all"),
    Command("enable", (), "[NUMBER...|NODE]", "turn them on again"),
    Command("clear", ("cl",), "[NUMBER...|NODE]", "remove those breakpoints, or all"),
    Command("continue", ("c", "cont"), "", "run to the next breakpoint"),
    Command("step", ("s",), "", "run one node, or go into it if it holds a graph"),
    Command("next", ("n",), "", "run one node, with all that it holds"),
    Command("return", ("r",), "", "run until the selected frame's graph is done"),
    Command("back", (), "", "go back one step, without calling any handler"),
    Command("reverse", ("rc",), "", "go back to the previous breakpoint"),
    Command("where", ("w", "bt"), "", "show the nodes under way, outermost first"),
    Command("up", ("u",), "[COUNT]", "select the node that inlined this one"),
    Command("down", ("d",), "[COUNT]", "select the node that this one inlined"),
    Command("thread", ("threads",), "[NUMBER]", "list the instances and branches, or select one"),
    Command("p", ("pp", "print"), "[EXPRESSION]", "print a value, or the state", _EXPRESSIONS),
    Command("args", ("a",), "", "print the state"),
    Command("list", ("l",), "[FIRST[, LAST]]", "show the source, around here or around a line"),
    Command("longlist", ("ll",), "", "show the whole source of the selected node"),
    Command("help", ("h", "?"), "[COMMAND]", "show this, or more about a command"),
    Command("quit", ("q", "exit"), "", "abandon the run and leave"),
)
_BY_NAME = {name: command for command in COMMANDS for name in (command.name, *command.short)}
_OPENERS = ("len", "not", WHOLE)
_WORD = re.compile(r"(\w+|\S)\s*(.*)", re.DOTALL)
_PIECE = re.compile(r"""(?:[^;"'`]++|"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|`[^`]*+`|(?!;;).)++""")


def pieces(line: str) -> list[str]:
    """Return the commands of a line, which `;;` separates. A comment has none."""
    found = (piece.lstrip(";").strip() for piece in _PIECE.findall(line))
    return [] if line.lstrip().startswith("#") else [*filter(None, found)]


def parse(piece: str, fields: Container[str]) -> tuple[Command, str]:
    """Return a command and its argument. As in pdb, an expression by itself is printed."""
    word, rest = _WORD.findall(piece)[0]
    if word == "!":
        return _BY_NAME["p"], rest
    if word not in _BY_NAME and (word in fields or word in _OPENERS or not word.isidentifier()):
        return _BY_NAME["p"], piece
    command = command_named(word)
    if rest and not command.arguments:
        help = f"to evaluate it, write `p {piece}`" if word in fields else None
        raise misuse(f"`{command.name}` takes no argument", help)
    return command, rest


def command_named(name: str) -> Command:
    if name not in _BY_NAME:
        help = did_you_mean(name, (each.name for each in COMMANDS)) or "`help` lists them"
        raise misuse(f"there is no command `{name}`", help)
    return _BY_NAME[name]


def help_text(name: str) -> str:
    if name:
        command = command_named(name)
        return f"{command.usage}: {command.summary}\n{command.details}".rstrip()
    widest = max(len(command.usage) for command in COMMANDS)
    return "\n".join(f"{command.usage:<{widest}}  {command.summary}" for command in COMMANDS)


def number(text: str) -> int:
    if not re.fullmatch(r"\s*[0-9]{1,9}\s*", text):
        raise misuse(f"expected a number, not `{text.strip()}`")
    return int(text)


def misuse(message: str, help: str | None = None) -> FixirError:
    return FixirError("invalid_command", message, help=help)

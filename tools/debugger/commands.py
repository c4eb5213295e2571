"""The names of the prompt's commands, and their help."""

from attrs import frozen

from ...ir.errors import FixirError
from ...ir.text import did_you_mean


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
  Within a fan-out they may also use `fan_out_index`."""

COMMANDS = (
    Command("break", ("b",), "[NODE[, IF]]", "stop before a node, or list breakpoints", _PLACES),
    Command("watch", (), "FIELD[, IF]", "stop after a node changes the field, in any graph"),
    Command("catch", (), "[IF]", "stop at each error, even one that is retried or collected"),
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
    Command("list", ("l",), "[FIRST[, LAST]]", "show the source, around here or around a line"),
    Command("help", ("h", "?"), "[COMMAND]", "show this, or more about a command"),
    Command("quit", ("q", "exit"), "", "abandon the run and leave"),
)
_BY_NAME = {name: command for command in COMMANDS for name in (command.name, *command.short)}


def command_named(name: str) -> Command:
    if name not in _BY_NAME:
        help = did_you_mean(name, (each.name for each in COMMANDS)) or "`help` lists them"
        raise FixirError("invalid_command", f"there is no command `{name}`", help=help)
    return _BY_NAME[name]


def help_text(name: str) -> str:
    if name:
        command = command_named(name)
        return f"{command.usage}: {command.summary}\n{command.details}".rstrip()
    widest = max(len(command.usage) for command in COMMANDS)
    return "\n".join(f"{command.usage:<{widest}}  {command.summary}" for command in COMMANDS)

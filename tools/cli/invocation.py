"""What `run` and `resume` share: the options of a run, and what each ending prints."""

import argparse
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import TYPE_CHECKING

from ...ir.errors import FixirError
from ...ir.text import counted
from ...runtime.errors import RunError
from ...runtime.flow import Result, RunOptions
from ...runtime.machine.frames import Frame
from ...runtime.machine.run import Run
from ...runtime.machine.watcher import Watcher
from ...runtime.values import State
from ..terminal import FAILURE, INTERRUPTED, SUCCESS, SUSPENDED, print_json, say, show
from .executors import add_executor_arguments, executor_for
from .monitor import add_trace_argument, reporting
from .options import add_link_arguments, positive

if TYPE_CHECKING:
    from ...runtime.durable.resume.migrations import Migration

_CARRIED = (
    "store",
    "case",
    "handlers",
    "map",
    "workers",
    "dask",
    "ports",
    "timeout",
    "llm",
    "model",
)
_MOST_COMMANDS = 20


def add_invocation_arguments(parser: argparse.ArgumentParser) -> None:
    """Add what `invoke` reads, other than the file and the store."""
    add_link_arguments(parser)
    add_trace_argument(parser)
    add_executor_arguments(parser)
    parser.add_argument(
        "--record", action="store_true", help="keep all that handlers return, for --replay"
    )
    parser.add_argument(
        "--timeout", metavar="SECONDS", type=_seconds, help="fail the run once it takes longer"
    )
    parser.add_argument(
        "--flush-every",
        metavar="N",
        type=positive,
        default=1,
        help="within a fan-out, write saves to the store N at a time",
    )


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (seconds := float(text)) < float("inf"):
            return seconds
    raise argparse.ArgumentTypeError("expected a number of seconds, such as 30 or 0.5")


class _Announcer(Watcher):
    """Prints the id of a stored run, which by then can be resumed."""

    def __init__(self, known_id: str | None) -> None:
        self.run_id = known_id
        self.has_begun = False

    def start(self, run: Run) -> None:
        self.run_id = self.run_id or run.run_id

    def enter(self, frame: Frame, state: State) -> None:
        if not self.has_begun:
            self.has_begun = True
            say(f"run {self.run_id}")


def invoke(
    arguments: argparse.Namespace, call: Callable[[RunOptions], Result], run_id: str | None = None
) -> int:
    """Start or resume a run through `call`, report how it ends, and return the exit status."""
    announcer = _Announcer(run_id)
    try:
        with executor_for(arguments) as executor, reporting(arguments) as options:
            options |= RunOptions(executor=executor, flush_every=arguments.flush_every)
            options |= RunOptions(timeout=arguments.timeout, record=arguments.record)
            if arguments.store is not None:
                options["watchers"] = [announcer, *options.get("watchers", ())]
            result = call(options)
    except (RunError, KeyboardInterrupt) as ending:
        if not announcer.has_begun or announcer.run_id is None:
            raise
        failed = isinstance(ending, RunError)
        if isinstance(ending, RunError):
            show(ending)
        say(f"{'the run failed' if failed else 'interrupted'}; to go on from its last save:")
        say(f"  {_resume_command(arguments, announcer.run_id)}")
        return FAILURE if failed else INTERRUPTED
    if result.outcome == "suspended":
        report_suspension(arguments, result, announcer.run_id or result.run_id)
        return SUSPENDED
    if run_id is not None and not announcer.has_begun:
        say(f"run {run_id} had already completed")
    print_json(result.state)
    return SUCCESS


def migrations_of(module: ModuleType | None, name: str) -> "list[Migration] | None":
    """Return the list called `name` in the handlers' module, if there is one."""
    from ...runtime.durable.resume.migrations import Migration

    if (given := getattr(module, name, None)) is None:
        return None
    if not isinstance(given, list | tuple) or not all(isinstance(m, Migration) for m in given):
        raise FixirError("handlers_unloadable", f"`{name}` must be a list of `fixir.Migration`")
    return list(given)


def report_suspension(
    arguments: argparse.Namespace, result: Result, run_id: str, advise: bool = True
) -> None:
    keys = ("id", "signal_id", "metadata", "trace")
    pauses = [{key: getattr(pause, key) for key in keys} for pause in result.pauses]
    first = {key: pauses[0][key] for key in ("signal_id", "metadata")}
    print_json({"run_id": run_id, **first, "pauses": pauses, "state": result.state})
    for pause in result.pauses[:_MOST_COMMANDS]:
        where = pause.trace + (f" ({pause.location})" if pause.location else "")
        say(f"run {run_id} is suspended at {where}, and waits for the signal `{pause.signal_id}`")
        if advise and arguments.store is not None:
            if pause is result.pauses[0]:
                say("to go on, with the signal's fields between the braces:")
            say(f"  {_resume_command(arguments, run_id)} --pause {pause.id} --signal '{{}}'")
    if (more := len(pauses) - _MOST_COMMANDS) > 0:
        say(f"and {counted(more, 'more pause')}, which the result lists")
    if advise and arguments.store is None:
        say("it cannot be continued, since it was not saved: run it again with `--store FILE`")


def _resume_command(arguments: argparse.Namespace, run_id: str) -> str:
    import shlex

    from ...runtime.durable.stores.protocol import public

    given = vars(arguments) | {
        "store": public(arguments.store),
        "llm": arguments.llm and public(arguments.llm),
    }
    options = [(name, given[name]) for name in _CARRIED]
    options += (("limit", f"{name}={number}") for name, number in arguments.limit)
    options.append(("max-steps", arguments.max_steps))
    if arguments.flush_every != 1:
        options.append(("flush-every", arguments.flush_every))
    file = arguments.file
    words = ["fixir", "resume", f"./{file}" if file[:1] == "-" and file[1:] else file, run_id]
    for name, value in options:
        if value is not None:
            words += [f"--{name}={value}"] if str(value)[:1] == "-" else [f"--{name}", str(value)]
    return shlex.join(words)

"""What `run`, `debug`, `dap` and `view` are to run: a program afresh, or a recorded run again."""

import argparse
from typing import TYPE_CHECKING, Any

from attrs import frozen

from ...ir.bundle import Bundle
from ...ir.errors import FixirError
from ...runtime.flow import Runnable
from ..files import RUN_SUFFIX, is_recorded_run, limits_of, open_bundle, read_argument
from .options import host_module, json_argument, link_flow

if TYPE_CHECKING:
    from ...runtime.replay.record import Record


def add_replay_arguments(parser: argparse.ArgumentParser, with_store: bool = True) -> None:
    parser.add_argument(
        "--replay",
        metavar="RUN_ID",
        help=f"replay a recorded run of the store, or a {RUN_SUFFIX} file, and call no handler",
    )
    if with_store:
        parser.add_argument("--store", metavar="DB", help="the store that has the run to replay")


def check_store_is_for_replay(arguments: argparse.Namespace) -> None:
    if arguments.store is not None and arguments.replay is None:
        raise _misuse(arguments, "here --store goes with --replay")


@frozen(repr=False)
class Target:
    arguments: argparse.Namespace
    bundle: Bundle
    record: "Record | None"

    @classmethod
    def of(cls, arguments: argparse.Namespace) -> "Target":
        limits = limits_of(arguments)
        file = read_argument(arguments.file, limits)
        if not is_recorded_run(*file) and arguments.replay is None:
            return cls(arguments, open_bundle(arguments, file), None)
        from ...runtime.replay.record import from_export, from_store

        for option in ("input", "session", "record"):
            if getattr(arguments, option, None) not in (None, False):
                raise _misuse(arguments, f"a replay takes no --{option}: all is in the record")
        if is_recorded_run(*file):
            if arguments.replay is not None:
                raise _misuse(arguments, f"{file[0]} is a recorded run, and needs no --replay")
            record = from_export(file[1], file[0], limits)
            return cls(arguments, record.latest[0], record)
        if arguments.replay.lower().endswith(RUN_SUFFIX) and arguments.store is None:
            name, raw = read_argument(arguments.replay, limits)
            record = from_export(raw, name, limits)
        elif arguments.store is None:
            raise _misuse(arguments, "--replay needs --store, which has the record")
        else:
            record = from_store(arguments.store, arguments.replay, limits)
        return cls(arguments, open_bundle(arguments, file), record)

    def input(self) -> dict[str, Any] | None:
        return json_argument(self.arguments, "input")

    def link(self) -> Runnable:
        if self.record is None:
            return link_flow(self.bundle, host_module(self.arguments), self.arguments)
        from ...runtime.replay.playback import Replay

        return Replay(self.bundle, self.record, self.arguments.case)


def _misuse(arguments: argparse.Namespace, message: str) -> FixirError:
    if hasattr(arguments, "parser"):
        arguments.parser.error(message)
    return FixirError("invalid_request", message.replace("--", ""))

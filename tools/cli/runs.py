"""List the runs in a store, newest first, or show, export or delete one.

fixir runs --store runs.db --status suspended --limit 20
fixir runs --store runs.db --show RUN_ID
fixir runs --store runs.db --export RUN_ID -o incident.fxrun
fixir runs --store runs.db --as-test RUN_ID > incident.yaml
fixir runs --store runs.db --delete RUN_ID
"""

import argparse
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, get_args

from attrs import asdict

from ...ir.errors import FixirError
from ...ir.files import write_atomically
from ...ir.text import counted
from ...runtime.durable.runs import delete_run, list_runs, progress_of, up_to_date
from ...runtime.durable.stores.addresses import opened
from ...runtime.durable.stores.protocol import RunSummary, Status, Store, public
from ..files import output_path
from ..terminal import FAILURE, SUCCESS, print_json, print_table, say, to_json
from .options import positive

_MOST_PAUSES = 10


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--store", metavar="DB", required=True, help="the store to look into")
    parser.add_argument("--format", choices=("text", "json"), default="text")
    parser.add_argument("--status", choices=get_args(Status), help="list only such runs")
    parser.add_argument("--limit", metavar="N", type=positive, help="list only the newest N")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--show", metavar="RUN_ID", help="print one run, with its saved state")
    choice.add_argument("--export", metavar="RUN_ID", help="write a recorded run and its bundle")
    choice.add_argument("--as-test", metavar="RUN_ID", help="print a recorded run as a test file")
    choice.add_argument("--delete", metavar="RUN_ID", help="remove one run that is not running")
    parser.add_argument(
        "-o", "--output", metavar="FILE", type=output_path, help="the .fxrun file to export to"
    )


def main(arguments: argparse.Namespace) -> int:
    as_json = arguments.format == "json"
    if (arguments.export is None) != (arguments.output is None):
        arguments.parser.error("--export and -o go together")
    with opened(arguments.store) as store:
        if arguments.delete is not None:
            delete_run(store, _found(store, arguments.delete).id)
            say(f"deleted run {arguments.delete}")
        elif arguments.export is not None:
            _export(store, arguments)
        elif arguments.as_test is not None:
            return _print_test(store, arguments.as_test)
        elif arguments.show is not None:
            details = _details(store, up_to_date(store, _found(store, arguments.show)))
            (print_json if as_json else _print_details)(details)
        else:
            _list(list_runs(store, arguments.status, arguments.limit), arguments)
    return SUCCESS


def _export(store: Store, arguments: argparse.Namespace) -> None:
    from ...runtime.replay.record import from_store

    if os.path.realpath(arguments.output) == os.path.realpath(arguments.store):
        raise FixirError("file_unwritable", f"writing {arguments.output} would destroy the store")
    write_atomically(arguments.output, from_store(store, arguments.export).to_bytes())
    say(f"wrote {arguments.output}, which holds all the data that the run was given")


def _print_test(store: Store, run_id: str) -> int:
    from ...runtime.replay.record import from_store
    from ..testing.from_record import as_test, fault_in

    print(test := as_test(record := from_store(store, run_id)), end="")
    if fault := fault_in(test, record):
        say(f"this test needs editing, since mocks cannot say all that the run did: {fault}")
    return FAILURE if fault else SUCCESS


def _list(summaries: list[RunSummary], arguments: argparse.Namespace) -> None:
    if arguments.format == "json":
        print_json({"runs": list(map(_plain, summaries))})
    elif summaries:
        rows = (row for summary in summaries for row in _rows(summary))
        print_table([("ID", "STATUS", "SAVED", "BUILD", "AT"), *rows])
    else:
        say(f"{public(arguments.store)} has no {arguments.status or ''} runs".replace("  ", " "))


def _found(store: Store, run_id: str) -> RunSummary:
    if (summary := store.summary(run_id)) is None:
        raise FixirError("checkpoint_not_found", f"the store has no run {run_id}")
    return summary


def _plain(summary: RunSummary) -> dict[str, Any]:
    times = {"started_at": _time(summary.started_at), "saved_at": _time(summary.saved_at)}
    return asdict(summary, recurse=False) | times


def _details(store: Store, summary: RunSummary) -> dict[str, Any]:
    progress = progress_of(store, summary)
    frames = list(progress.frames())
    more = {
        "completed_nodes": progress.completed,
        "forks": [
            {"trace": fork.node.trace, "finished": len(fork.outcomes), "of": fork.count}
            for frame in frames
            if frame.state is not None
            for fork in frame.forks.values()
        ],
        "subgraphs": [
            {"trace": " > ".join(frame.node.path[:-1]), "state": frame.state}
            for frame in frames[1:]
            if frame.node is not None
        ],
        "state": progress.root.state,
    }
    return _plain(summary) | more


def _print_details(details: dict[str, Any]) -> None:
    given = {name: value for name, value in details.items() if value not in (None, "", [])}
    print_table([(f"{name}:", v if type(v) is str else to_json(v)) for name, v in given.items()])


def _rows(summary: RunSummary) -> Iterator[tuple[str, ...]]:
    """Each pending pause has a row."""

    def where(trace: str | None, location: str | None) -> str:
        return " ".join(filter(None, [trace, location and f"({location})"]))

    places = [
        f"{where(each['trace'], each['location'])} for `{each['signal_id']}`, pause {each['id']}"
        for each in summary.pauses[:_MOST_PAUSES]
    ]
    if (more := len(summary.pauses) - _MOST_PAUSES) > 0:
        places.append(f"and {counted(more, 'more pause')}, which `--show` lists")
    if summary.status != "suspended" or not places:
        places.insert(0, where(summary.trace, summary.location))
    yield summary.id, summary.status, _time(summary.saved_at), summary.digest[:12], places[0]
    yield from (("", "", "", "", place) for place in places[1:])


def _time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

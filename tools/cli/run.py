"""Run a source or a bundle, and print its final state as one JSON object.

fixir run flow.yaml
fixir run flow.fxb --handlers handlers.py --input '{"url": "..."}' --trace
fixir run flow.yaml --store runs.db --session alice --record
fixir run flow.yaml --store runs.db --replay RUN_ID
"""

import argparse

from ...runtime.flow import RunOptions
from ..files import add_file_arguments
from ..terminal import FAILURE, SUCCESS, SUSPENDED, print_json, say
from .invocation import add_invocation_arguments, invoke, migrations_of, report_suspension
from .monitor import reporting
from .options import add_input_argument, host_module, link_flow
from .target import Target, add_replay_arguments


def configure(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    add_input_argument(parser)
    parser.add_argument(
        "--store", metavar="DB", help="save the run after each node, so that it can be resumed"
    )
    parser.add_argument(
        "--session", metavar="ID", help="start from this session's state in the store, and save it"
    )
    add_replay_arguments(parser, with_store=False)
    add_invocation_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    for option in ("session", "record"):
        if getattr(arguments, option) not in (None, False) and arguments.store is None:
            arguments.parser.error(f"--{option} needs --store, to keep the {option} in")
    target = Target.of(arguments)
    if target.record is not None:
        return _replay(target, target.record.run_id)
    given, module = target.input(), host_module(arguments)
    flow = link_flow(target.bundle, module, arguments)
    durable = RunOptions(store=arguments.store, session_id=arguments.session)
    if arguments.session is not None:
        from ...runtime.durable.sessions import Sessions

        durable["sessions"] = Sessions(migrations=migrations_of(module, "SESSION_MIGRATIONS"))
    return invoke(arguments, lambda options: flow.run(given, **(options | durable)))


def _replay(target: Target, run_id: str) -> int:
    with reporting(target.arguments) as options:
        result = target.link().run(**options)
    if result.outcome == "suspended":
        report_suspension(target.arguments, result, run_id, advise=False)
        return SUSPENDED
    print_json(result.state)
    if result.outcome == "crashed":
        say(f"run {run_id} has not ended: this is the state at its last save")
    return SUCCESS if result.outcome == "completed" else FAILURE

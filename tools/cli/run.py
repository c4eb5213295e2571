"""Run a source or a bundle, and print its final state as one JSON object.

fixir run flow.yaml
fixir run flow.fxb --handlers handlers.py --input '{"url": "..."}' --trace
fixir run flow.yaml --store runs.db --session alice
"""

import argparse

from ...runtime.flow import RunOptions
from ..files import add_file_arguments, open_bundle
from .invocation import add_invocation_arguments, invoke, migrations_of
from .options import add_input_argument, host_module, json_argument, link_flow


def configure(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    add_input_argument(parser)
    parser.add_argument(
        "--store", metavar="DB", help="save the run after each node, so that it can be resumed"
    )
    parser.add_argument(
        "--session", metavar="ID", help="start from this session's state in the store, and save it"
    )
    add_invocation_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    if arguments.session is not None and arguments.store is None:
        arguments.parser.error("--session needs --store, to keep the session in")
    bundle, given = open_bundle(arguments), json_argument(arguments, "input")
    module = host_module(arguments)
    flow = link_flow(bundle, module, arguments)
    durable = RunOptions(store=arguments.store, session_id=arguments.session)
    if arguments.session is not None:
        from ...runtime.durable.sessions import Sessions

        durable["sessions"] = Sessions(migrations=migrations_of(module, "SESSION_MIGRATIONS"))
    return invoke(arguments, lambda options: flow.run(given, **(options | durable)))

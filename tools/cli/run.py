"""Run a source or a bundle, and print its final state as one JSON object.

fixir run flow.yaml
fixir run flow.fxb --handlers handlers.py --input '{"url": "..."}' --trace
"""

import argparse

from .files import add_file_arguments, open_bundle
from .linking import add_input_argument, add_link_arguments, host_module, json_argument, link_flow
from .reporting import add_trace_argument, reporting
from .terminal import SUCCESS, print_json


def configure(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    add_input_argument(parser)
    add_link_arguments(parser)
    add_trace_argument(parser)


def main(arguments: argparse.Namespace) -> int:
    bundle, given = open_bundle(arguments), json_argument(arguments, "input")
    flow = link_flow(bundle, host_module(arguments), arguments)
    with reporting(arguments) as options:
        result = flow.run(given, **options)
    print_json(result.state)
    return SUCCESS

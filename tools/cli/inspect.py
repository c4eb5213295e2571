"""Show what a program needs: its handlers, its inputs, and the signals that it may wait for.

fixir inspect flow.fxb --format json
"""

import argparse

from ..deploy.interface import interface
from ..files import add_file_arguments, open_bundle
from ..terminal import SUCCESS, print_json, print_table


def configure(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument("--format", choices=("text", "json"), default="text")


def main(arguments: argparse.Namespace) -> int:
    bundle = open_bundle(arguments)
    facts = interface(bundle)
    if arguments.case is not None:
        name = bundle.select(arguments.case).case.name
        facts["cases"] = [case for case in facts["cases"] if case["name"] == name]
    if arguments.format == "json":
        print_json(facts)
        return SUCCESS
    rows = [("digest", facts["digest"]), ("format", str(facts["format"]))]
    rows += _rows("sources", facts["sources"])
    for case in facts["cases"]:
        inputs = [
            f"{name}: {each['type']}{' (required)' * each['required']}"
            for name, each in case["inputs"].items()
        ]
        rows += [("case", case["name"]), *_rows("  handlers", case["handlers"])]
        rows += [*_rows("  inputs", inputs), *_rows("  signals", case["signals"])]
    print_table(rows)
    return SUCCESS


def _rows(title: str, items: list[str]) -> list[tuple[str, str]]:
    return [("" if at else title, item) for at, item in enumerate(items or ["none"])]

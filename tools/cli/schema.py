"""Print a JSON Schema of fixtures, which gives editors completion and checks keys as you type.

  fixir schema > fixir.schema.json

Then start a YAML fixture with `# yaml-language-server: $schema=fixir.schema.json`,
or give a JSON one the key `"$schema": "fixir.schema.json"`.
"""

import argparse

from ...compiler.fixture.descriptions import description
from ...compiler.fixture.vocabulary import ANY_FILE
from ...compiler.json_schema import json_schema
from ..terminal import SUCCESS, print_json


def configure(parser: argparse.ArgumentParser) -> None:
    """It takes no arguments."""


def main(arguments: argparse.Namespace) -> int:
    print_json(json_schema(ANY_FILE, "fixir fixture", description))
    return SUCCESS

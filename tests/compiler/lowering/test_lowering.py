"""Each input here lies beside a `.out` file with its listing, or with its errors.

To add a test, add an input and run these tests with `FIXIR_UPDATE=1`. Then read what they wrote.
"""

import os
from pathlib import Path

import pytest

from fixir.compiler.driver import compile_bytes
from fixir.ir.listing.printer import listing_text
from support.listings import reassembled

FOLDER = Path(__file__).parent
INPUTS = sorted(path for path in FOLDER.iterdir() if path.suffix in (".yaml", ".json", ".fxir"))


@pytest.mark.parametrize("source", INPUTS, ids=lambda path: path.stem)
def test_listing_or_errors(source):
    outcome = compile_bytes(source.name, source.read_bytes())
    actual = "".join(f"{diagnostic}\n\n" for diagnostic in outcome.diagnostics)
    if outcome.bundle:
        actual += listing_text(reassembled(outcome.bundle).cases)
    expected = source.with_suffix(".out")
    if os.environ.get("FIXIR_UPDATE"):
        expected.write_text(actual, encoding="utf-8")
    assert actual == expected.read_text(encoding="utf-8")

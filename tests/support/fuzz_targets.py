"""Fuzz targets. Each must end in a result or in a `FixirError` that can be shown, whatever it gets.

test_fuzzing.py feeds them seeded mutations. For a coverage-guided hunt, install atheris and run
`PYTHONPATH=tests python -m support.fuzz_targets TARGET -max_total_time=300`.
"""

import json
import sys
import tempfile
from contextlib import contextmanager, nullcontext
from pathlib import Path

if __name__ == "__main__":
    import atheris

with atheris.instrument_imports(include=["fixir"]) if __name__ == "__main__" else nullcontext():
    import fixir
    import fixir.runtime.flow
    from fixir.compiler.driver import compile_bytes
    from fixir.ir.bundle import BUNDLE_MAGIC, from_bytes, seal
    from fixir.ir.listing.printer import listing_text
    from fixir.ir.messagepack import unpack
    from fixir.tools.cli.dump import FORMATS, dumped
    from fixir.tools.viewer.page import Page
    from support import ROOT, appended, build, graph
    from support.random_graphs import random_fixture

LIMITS = fixir.Limits(
    value_size=10_000, list_length=10_000, fan_out_count=20, instructions=5_000, integer_bits=1_000
)
HEADER_SIZE = len(seal(BUNDLE_MAGIC, None)) - 1


class NoWaiting(fixir.Clock):
    def __init__(self):
        self.sleeps = 0

    async def sleep(self, seconds):
        self.sleeps += 1
        if self.sleeps > 100:  # A retry may ask for any number of attempts.
            raise fixir.FixirError("enough", "enough")


@contextmanager
def clean_refusals():
    try:
        yield
    except fixir.FixirError as error:
        assert error.code != "internal_error", error
        assert "\x1b" not in error.render()


def run_all(bundle):
    for case in bundle.cases:
        with clean_refusals():
            flow = fixir.link(bundle, {"*": lambda state: None}, case.name, limits=LIMITS)
            flow.run(max_steps=30, clock=NoWaiting(), observers=[lambda event: event.namespace])


def show_all(bundle):
    for form in FORMATS:
        with clean_refusals():
            assert b"\x1b" not in "".join(dumped(bundle, form)).encode()
    for case in bundle.cases:
        with clean_refusals():
            Page.of(bundle, case.name, "f").html().encode()
    text = listing_text(bundle.cases)
    again = compile_bytes("f.fxir", text.encode())
    if not again.bundle:  # Only what looks like a slip of the pen is refused, as in any source.
        assert all("there is no type" in fault.message for fault in again.diagnostics)
    else:
        assert listing_text(again.bundle.cases) == text


def source(name, data):
    compiled = None
    with clean_refusals():
        compiled = compile_bytes(name, data, limits=LIMITS).result()
    if compiled:
        use(from_bytes(compiled.to_bytes()))


def use(bundle):
    run_all(bundle)
    show_all(bundle)


def expression(data):
    fields = {"n": 2, "s": "ab", "log": appended(), "x": {"type": "any", "default": {"k": [1]}}}
    document = graph({"a": {"set": {"x": data.decode(errors="replace")}}}, fields)
    source("f.json", json.dumps(document).encode())


def type_string(data):
    field = {"type": data.decode(errors="replace"), "default": []}
    source("f.json", json.dumps(graph({"a": {"noop": True}}, {"x": field})).encode())


def bundle(data):
    """The data is the payload, and gets a valid checksum."""
    try:
        sealed = seal(BUNDLE_MAGIC, unpack(data))
    except ValueError:
        sealed = BUNDLE_MAGIC + data
    loaded = None
    with clean_refusals():
        loaded = from_bytes(sealed, limits=LIMITS)
    if loaded:
        use(loaded)


def examples(pattern):
    return [path.read_bytes() for path in sorted(ROOT.glob(pattern))]


def sources():
    return [*examples("examples/*/*.yaml"), *examples("tests/compiler/lowering/**/*.yaml")]


def graphs():
    small = random_fixture(3)["cases"][0]
    return [json.dumps(small).encode(), *examples("examples/canvas/*.json")]


def programs():
    compiled = (compile_bytes("f", data).bundle for data in sources() + graphs())
    return [*filter(None, compiled), build(random_fixture(3))]


def bundles():
    return [each.to_bytes()[HEADER_SIZE:] for each in programs()]


def listings():
    return [listing_text(each.cases).encode() for each in programs()]


TARGETS = {
    "yaml": (lambda data: source("f.yaml", data), sources),
    "json": (lambda data: source("f.json", data), graphs),
    "expression": (expression, lambda: [b"not (n + 1) * 2 < len(s) <= 9 or {'k': [x.k[0], -1.5]}"]),
    "type": (type_string, lambda: [b"list<dict<string, list[Message]>>"]),
    "ir": (lambda data: source("f.fxir", data), listings),
    "bundle": (bundle, bundles),
}

if __name__ == "__main__":
    target, seeds = TARGETS[sys.argv.pop(1)]
    with tempfile.TemporaryDirectory() as folder:
        for number, seed in enumerate(seeds()):
            Path(folder, str(number)).write_bytes(seed)
        atheris.Setup([sys.argv[0], folder, "-timeout=10", *sys.argv[1:]], target)
        atheris.Fuzz()

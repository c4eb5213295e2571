"""A listing keeps its scenarios, so `fixir test` judges it as it does the source."""

import json

from fixir.ir.listing.printer import listing_text
from support import build, cli, graph, write


def test_a_listing_passes_and_fails_as_its_source_does(tmp_path):
    counting = graph({"a": {"set": {"n": "n + 1"}}})
    cases = [
        {"name": name, **counting, "initial_state": {"n": 4}, "expected": {"final_state": {"n": n}}}
        for name, n in (("right", 5), ("wrong", 6))
    ]
    listing = write(tmp_path / "flow.fxir", listing_text(build({"cases": cases}).cases))
    done = cli("test", listing, "--format", "json")
    verdicts = [(case["case"], case["status"]) for case in json.loads(done.stdout)["cases"]]
    assert (done.returncode, verdicts) == (1, [("right", "passed"), ("wrong", "failed")])

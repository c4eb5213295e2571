import json

import pytest
import yaml
from jsonschema import Draft7Validator

from support import ROOT, cli, corpus, diagnose, graph
from support.random_graphs import random_fixture


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(cli("schema").stdout)
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def test_it_accepts_what_the_compiler_accepts(validator):
    examples = [yaml.safe_load(path.read_text()) for path in ROOT.glob("examples/*/*.yaml")]
    for document in [*examples, *map(random_fixture, range(5))]:
        validator.validate(document)


def test_it_accepts_the_corpus(validator):
    paths = [
        *corpus("openarmature").glob("[ghors]*/*.yaml"),
        *corpus("openarmature").glob("pi*/*.yaml"),
    ]
    assert len(paths) > 300
    for path in paths:
        validator.validate(yaml.load(path.read_bytes(), yaml.CSafeLoader))


@pytest.mark.parametrize(
    "node",
    [
        {"updat": {}},
        {"sleep_ms": -1},
        {"fan_out": {"on_empty": "skip"}},
        {"noop": True, "middleware": [{"type": "timing", "max_attempts": 2}]},
        {"noop": True, "middleware": [{"type": "failure_isolation"}]},
    ],
)
def test_it_rejects_the_shapes_that_the_compiler_rejects(validator, node):
    assert diagnose(graph({"a": node}))[0].severity == "error"
    assert not validator.is_valid(graph({"a": node}))

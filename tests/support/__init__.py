"""What the tests share."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

import fixir
from fixir.compiler.driver import compile_bytes
from fixir.ir.bundle import from_bytes

ROOT = Path(__file__).resolve().parents[2]
CORPUS = Path(os.environ.get("FIXIR_CORPUS") or ROOT.parent / "shared" / "corpus").absolute()


def unavailable(reason):
    """Skip a test that lacks something, except in CI, which must have everything."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def corpus(*parts):
    """Return a path within the corpus, from inside a test."""
    if not CORPUS.is_dir():
        unavailable(f"the corpus is not at {CORPUS}; FIXIR_CORPUS says where it is")
    return CORPUS.joinpath(*parts)


def corpus_files(*patterns):
    """Return parameters for the corpus files that match. Pass each through `corpus` in the test."""
    paths = sorted(path for pattern in patterns for path in CORPUS.glob(pattern))
    return [str(path.relative_to(CORPUS)) for path in paths] or ["absent"]


def node_command(script, *arguments):
    folder = ROOT / "tests" / "node"
    if not shutil.which("node") or not (folder / "node_modules").is_dir():
        unavailable("this needs Node.js and `make node-tools`")
    return ["node", str(folder / script), *map(str, arguments)]


def node(script, *arguments, timeout=120):
    """Run a script of tests/node with the npm packages there, and return what it printed."""
    command = node_command(script, *arguments)
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=timeout)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def _source(source, name):
    if isinstance(source, str):
        return name or "flow.yaml", dedent(source).lstrip("\n").encode()
    return name or "flow.json", json.dumps(source, indent=1).encode()


def build(source, name=None, **options):
    """Compile YAML text or a JSON-like value, and take the bundle through its bytes."""
    return from_bytes(compile_bytes(*_source(source, name), **options).result().to_bytes())


def diagnose(source, name=None, **options):
    return compile_bytes(*_source(source, name), **options).diagnostics


def link(source, handlers=None, case=None, **options):
    return fixir.link(build(source), handlers, case, **options)


def graph(nodes, fields=None, edges=None, **more):
    """Return a fixture graph. Its nodes run in order unless there are `edges`.

    A field may be given as its default alone.
    """
    kinds = {int: "int", float: "float", str: "string", bool: "bool", list: "list"}
    declared = {
        name: field if isinstance(field, dict) else {"type": kinds[type(field)], "default": field}
        for name, field in ({"n": 0} if fields is None else fields).items()
    }
    names = list(nodes)
    chain = [{"from": a, "to": b} for a, b in zip(names, [*names[1:], "END"], strict=True)]
    return {
        "state": {"fields": declared},
        "entry": names[0],
        "nodes": nodes,
        "edges": chain if edges is None else edges,
        **more,
    }


def appended(kind="list"):
    """Return the declaration of a list field with the `append` reducer."""
    return {"type": kind, "default": [], "reducer": "append"}


def write(path, source):
    """Write YAML or Python text, or a JSON-like value, and return the path."""
    path.write_bytes(_source(source, None)[1])
    return path


def cli(*arguments, stdin=None, cwd=None, env=None, timeout=120):
    """Run the real command in its own process. A Python traceback from fixir fails the test."""
    done = subprocess.run(
        [sys.executable, "-m", "fixir", *map(str, arguments)],
        input=stdin or "",
        cwd=cwd,
        env=os.environ | (env or {}),
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
    )
    assert os.path.join("tools", "cli", "main.py") not in done.stderr, done.stderr
    return done

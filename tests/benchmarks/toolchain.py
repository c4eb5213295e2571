"""What it costs to compile, load, check and flatten."""

import json
import os
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path

import graphs
import yaml
from meters import allocated_mib, cpu_seconds
from workloads import expect, increment

import fixir
from fixir.tools.cli.main import main

CORPUS = Path(os.environ["FIXIR_CORPUS"], "openarmature")


def compile_chain(nodes):
    fixir.compile(graphs.written(graphs.chain(3)))
    path = graphs.written(graphs.chain(nodes))
    return {
        "seconds": cpu_seconds(lambda: fixir.compile(path)),
        "allocated": allocated_mib(lambda: fixir.compile(path)),
    }


def compile_and_load(instructions):
    nodes, bundles = instructions // 2, []  # A node is a call and a commit.
    path = graphs.written(graphs.chain(nodes))
    compiling = cpu_seconds(lambda: bundles.append(fixir.compile(path)))
    expect(len(bundles[0].select().program.code), instructions + 1)
    bundles[0].save("flow.fxb")
    bundles.clear()

    def load():
        return fixir.link(fixir.load("flow.fxb"), {"work": increment})

    expect(load().run().state["n"], nodes)
    return {"seconds": cpu_seconds(load), "compiling": compiling}


def check_corpus(_):
    _corpus_files()
    return {"seconds": cpu_seconds(lambda: _command("check", CORPUS))}


def parse_corpus(_):
    def parse():
        for path in _corpus_files():
            yaml.load(path.read_bytes(), yaml.CSafeLoader)

    return {"seconds": cpu_seconds(parse)}


def flatten(composites):
    Path("canvas.json").write_text(json.dumps(graphs.composites(composites)))
    flat = json.loads(_command("flatten", "canvas.json"))
    expect((len(flat["nodes"]), len(flat["edges"])), (composites + 2, composites + 1))
    return {"seconds": cpu_seconds(lambda: _command("flatten", "canvas.json"))}


def _corpus_files():
    if not CORPUS.is_dir():
        raise SystemExit(f"the corpus is not at {CORPUS.parent}; FIXIR_CORPUS says where it is")
    return sorted(CORPUS.rglob("*.yaml"))


def _command(*arguments):
    with redirect_stdout(StringIO()) as printed, redirect_stderr(StringIO()):
        expect(main(list(map(str, arguments))), 0)
    return printed.getvalue()

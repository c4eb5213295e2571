"""The import rules compare folders, and so miss a cycle through a package's own `__init__`."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name

from support import ROOT


def modules():
    """Yield each module's name, its package and its file."""
    for folder in ("grammar", "ir", "compiler", "runtime", "tools"):
        for path in (ROOT / folder).rglob("*.py"):
            package = ".".join(("fixir", *path.parent.relative_to(ROOT).parts))
            yield f"{package}.{path.stem}".removesuffix(".__init__"), package, path


def imported(package, path, known):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield inner if (inner := f"{base}.{alias.name}") in known else base


def test_no_module_imports_itself_by_any_way():
    known = {name: where for name, *where in modules()}
    graph = {name: set(imported(*where, known)) for name, where in known.items()}
    order = list(TopologicalSorter(graph).static_order())
    assert order.index("fixir.runtime.machine.run") < order.index("fixir.runtime.flow")

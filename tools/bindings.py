"""Says which declaration each use of a subgraph is bound to, and why."""

from collections.abc import Iterator

from attrs import frozen

from ..compiler.canvas.pipeline import is_canvas
from ..compiler.fixture.bind import bind
from ..compiler.fixture.imports import Importer, embedded
from ..compiler.fixture.parse_document import parse_document
from ..compiler.fixture.syntax import CaseSyntax, Declaration, Document, Name, Node
from ..compiler.ir_text.pipeline import is_ir_text
from ..compiler.readers.document import read_document
from ..compiler.readers.tree import Map
from ..compiler.report import Refusal, Report
from ..ir.limits import Limits
from ..ir.source import Source

_SITES = {
    "library": "the library",
    "document": "the document",
    "case": "the case",
    "graph": "the case's `graph` block",
}


@frozen
class Use:
    """`owner` names the subgraph that `node` is in. Of the `visible`, the first has won."""

    node: Node
    owner: str | None
    name: Name
    visible: list[Declaration]

    def explanation(self, source: Source) -> Iterator[str]:
        def describe(declaration: Declaration) -> str:
            where = source.location(declaration.name.span[0])
            return f"{where} (`{declaration.form}` of {_SITES[declaration.site]})"

        if not self.visible:
            yield "bound to nothing"
            return
        winner, *shadowed = self.visible
        yield f"bound to {describe(winner)}: {_reason(winner, shadowed)}"
        yield from (f"shadows  {describe(declaration)}" for declaration in shadowed)


def parsed(source: Source, limits: Limits) -> Document | None:
    """Binding leaves no mark on a program, so it is done again on the embedded source."""
    try:
        tree = None if is_ir_text(source) else read_document(source, Report(), limits)
        if isinstance(tree, Map) and not is_canvas(tree):
            root = Importer(source, Report(), limits, embedded(source)).load(tree)
            return parse_document(root, source.whole_text, Report())
    except Refusal:
        pass
    return None


def uses(document: Document, case: CaseSyntax) -> Iterator[Use]:
    if case.graph is None:
        return
    binding = bind(document, case, case.graph, Report())
    owners = {visible[0].graph: name for name, visible in binding.scope.items()}
    for graph in reversed(binding.graphs):
        for node, name in graph.uses:
            yield Use(node, owners.get(graph), name, binding.scope.get(name.text, []))


def _reason(winner: Declaration, shadowed: list[Declaration]) -> str:
    if not shadowed:
        return "the only declaration in scope"
    reasons = []
    if shadowed[-1].site != winner.site or winner.site == "library":
        reasons.append("the innermost site wins")
    if shadowed[0].site == winner.site and shadowed[0].form != winner.form:
        reasons.append("within one site `subgraphs` beats `subgraph`")
    return ", and ".join(reasons)

"""A case's labels: the places that they declare, and the addresses that they name."""

from attrs import Factory, define, evolve
from lark import Token

from ...ir.instructions import Offset
from ...ir.limits import Limits
from ...ir.listing.notation import RESULT
from ...ir.listing.printer import implied_parent
from ...ir.program import ROOT, ROOT_PLACE, Place, flat_ids
from ...ir.source import Span
from ...ir.text import did_you_mean
from ..report import Refusal, Report
from .operands import Operands, invalid, name_of
from .syntax import Statement, Term, span_of

Key = tuple[str | None, str | None]
"""The flat id of a label's place, or None for the root; and its suffix, if it has one."""

_INVALID = "ir_label_invalid"
_MISLABELLED = "a node's label must be its flat id, which is `{}`"


@define
class Labels:
    """The lists have an entry for each place, as declared. `joined` is its id without any `~2`."""

    limits: Limits
    spans: list[Span]
    places: list[Place] = Factory(lambda: [ROOT_PLACE])
    ids: list[str] = Factory(lambda: [""])
    joined: list[str] = Factory(lambda: [""])
    depths: list[int] = Factory(lambda: [0])
    declared: dict[str, int] = Factory(dict)
    siblings: dict[tuple[int, str], int] = Factory(dict)
    addresses: dict[Key, int] = Factory(dict)

    def define(self, label: Statement, address: int) -> int:
        """Name `address`, and return the place of the instructions that follow."""
        owner, suffix = key = _key(label.head)
        if key in self.addresses:
            message = f"the label `{label.head}` is defined twice"
            raise Refusal(_INVALID, message, span_of(label.head))
        self.addresses[key] = address
        if owner is not None and suffix is None:
            return self.declare(owner, label)
        for term in (*label.positional, *(name for name, _ in label.keywords)):
            raise invalid("only a node's first label describes it", term)
        return ROOT if owner is None else self.place(owner, label.head)

    def declare(self, flat_id: str, label: Statement) -> int:
        """The node exists even if it is refused, so that its children are not refused too."""
        stated = {name_of(key): term for key, term in label.keywords}
        parent, name = self.position(flat_id, stated)
        self.declared[flat_id] = index = len(self.places)
        self.places.append(Place(parent, name))
        self.ids.append(flat_id)
        self.spans.append(label.head_span)
        self.depths.append(self.depths[parent] + 1)
        joined = name if parent == ROOT else f"{self.joined[parent]}__{name}"
        self.joined.append(joined if flat_id.startswith(joined) else flat_id)
        where = span_of(label.head)
        if self.depths[index] == self.limits.inlining_depth + 1:
            message = f"nodes nest deeper than the limit of {self.limits.inlining_depth:,}"
            raise Refusal("limit_exceeded", message, where)
        if not flat_id.startswith(joined):
            raise Refusal(_INVALID, _MISLABELLED.format(joined), where)
        if self.siblings.setdefault((parent, name), index) != index:
            raise Refusal(_INVALID, f"another node of this graph is named `{name}`", where)
        others = (pair for pair in label.keywords if name_of(pair[0]) not in ("parent", "name"))
        operands = Operands(evolve(label, keywords=tuple(others)), self.limits)
        self.places[index] = operands.record(Place, parent=parent, name=name)
        if self.places[index].kind == "graph":
            raise invalid("only the root is of kind `graph`", stated["kind"])
        return index

    def position(self, flat_id: str, stated: dict[str, Term]) -> tuple[int, str]:
        """Return a node's parent and its name."""
        holder, name = implied_parent(flat_id, self.declared)
        parent = ROOT if holder is None or "name" in stated else self.declared[holder]
        if "parent" in stated:
            parent = self.place(name_of(stated["parent"]), stated["parent"])
            name = flat_id.removeprefix(f"{self.joined[parent]}__")
        return parent, name_of(stated["name"]) if "name" in stated else name

    def place(self, flat_id: str, term: Term) -> int:
        if flat_id not in self.declared:
            message = f"no label has declared a node `{flat_id}`"
            help = did_you_mean(flat_id, self.declared)
            raise Refusal(_INVALID, message, span_of(term), help)
        return self.declared[flat_id]

    def resolve(self, numbers: dict[int, int], address: int, kind: object, target: Token) -> int:
        """Return what `target` means at `address`: an offset, or the number of a place."""
        if kind is not Offset:
            return ROOT if target == RESULT else numbers[self.place(name_of(target), target)]
        if (key := _key(target)) not in self.addresses:
            help = did_you_mean(_shown(key), map(_shown, self.addresses))
            message = f"this case has no label `{_shown(key)}`"
            raise Refusal(_INVALID, message, span_of(target), help)
        return self.addresses[key] - address

    def numbered(self, report: Report) -> tuple[dict[int, int], tuple[Place, ...]]:
        """Return each declaration's index, and the places, in an order that makes labels flat ids.

        Of colliding ids the earlier place keeps the plain one, wherever its code may stand.
        """
        order, places = list(range(len(self.places))), tuple(self.places)
        if flat_ids(places) == self.ids:
            return dict(enumerate(order)), places
        order.sort(key=lambda old: (self.depths[old], len(self.ids[old]), self.ids[old]))
        numbers = {old: new for new, old in enumerate(order)}
        places = tuple(evolve(places[old], parent=numbers[places[old].parent]) for old in order)
        for old, flat_id in zip(order, flat_ids(places), strict=True):
            if flat_id != self.ids[old]:
                report.error(_INVALID, _MISLABELLED.format(flat_id), self.spans[old])
                break
        return numbers, places


def _key(label: Token) -> Key:
    if label.type != "DOTTED":
        return name_of(label), None
    owner, _, suffix = label.rpartition(".")
    kind = "STRING" if owner.startswith('"') and owner.endswith('"') else "DOTTED"
    return name_of(label.update(kind, owner)) if owner else None, suffix


def _shown(key: Key) -> str:
    owner, suffix = key
    return (owner or "") + ("" if suffix is None else f".{suffix}")

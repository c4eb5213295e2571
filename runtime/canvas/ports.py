"""Which inputs of a node are required, and which collect lists, as the host declares them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from ...ir.errors import FixirError
from ...ir.text import brief, did_you_mean, listed

F = TypeVar("F", bound=Callable[..., Any])

Declaration = dict[str, tuple[str, ...]]
"""Port names under some of `_KINDS`."""

_KINDS = ("required", "list", "outputs")
_ATTRIBUTE = "fixir_ports"


def ports(
    *, required: Iterable[str] = (), list: Iterable[str] = (), outputs: Iterable[str] = ()
) -> Callable[[F], F]:
    """Declare the ports of a canvas handler.

    Its node fires only once every `required` input has a value. A `list` input collects all that
    it is sent. Name `error` among `outputs` if returning it is not a failure.
    """
    given = {"required": required, "list": list, "outputs": outputs}
    declaration = _declaration(given, "`fixir.ports`")

    def declare(handler: F) -> F:
        setattr(handler, _ATTRIBUTE, declaration)
        return handler

    return declare


def declared_by(handler: object) -> Declaration:
    declaration = getattr(handler, _ATTRIBUTE, None)
    return declaration if isinstance(declaration, dict) else {}


def table_of(given: object) -> dict[str, Declaration]:
    """Return the checked form of the `ports` argument of `link`."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise _invalid(f"ports must map node types or flat ids to ports, not be {brief(given)}")
    return {key: _declaration(entry, f"the ports of `{key}`") for key, entry in given.items()}


def _declaration(entry: object, where: str) -> Declaration:
    if not isinstance(entry, Mapping):
        raise _invalid(f"{where} must be a mapping, not {brief(entry)}")
    declaration = {}
    for kind, given in entry.items():
        if kind not in _KINDS:
            help = did_you_mean(str(kind), _KINDS) or f"the keys are {listed(_KINDS)}"
            raise _invalid(f"`{kind}` is not a key of {where}", help)
        many = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
        declaration[kind] = names = tuple(given) if many else ()
        if not many or not all(isinstance(name, str) for name in names):
            raise _invalid(f"in {where}, `{kind}` must be a list of names, not {brief(given)}")
    return declaration


def _invalid(message: str, help: str | None = None) -> FixirError:
    example = 'for example: {"merge": {"required": ["text"], "list": ["images"]}}'
    return FixirError("invalid_ports", message, help=help or example)

"""What a failure was, seen through the errors that carry it out of nodes and instances."""

from attrs import frozen

from .causes import category_of, is_carrier, message_of


@frozen
class CauseLink:
    category: str | None
    message: str
    carrier: bool


@frozen
class CauseChain:
    """Every link, outermost first, and the category and message that best describe the whole."""

    chain: tuple[CauseLink, ...]
    category: str | None
    message: str


def cause_chain(error: BaseException) -> CauseChain:
    """The category is that of the outermost link that is no carrier and has one."""
    links: dict[int, CauseLink] = {}
    cause: BaseException | None = error
    while cause is not None and id(cause) not in links:
        links[id(cause)] = CauseLink(category_of(cause), message_of(cause), is_carrier(cause))
        cause = cause.__cause__
    chain = tuple(links.values())
    real = [link for link in chain if not link.carrier]
    telling = next((link for link in real if link.category), (real or chain)[0])
    return CauseChain(chain, telling.category if real else None, telling.message)

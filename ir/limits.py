"""Bounds that turn hostile or runaway input into an error instead of a hang."""

from attrs import frozen

from .reprs import SharedRepr

# Python's stack sets these two, so they cannot be raised.
VALUE_DEPTH = 200
EXPRESSION_DEPTH = 100

CONSTANT_BITS = 65_536
"""Showing an integer takes quadratic time."""

GRAPH_EXPANSION = 2_000_000
"""Some parts of a graph cost something for every node. This bounds parts times nodes."""


@frozen(kw_only=True, repr=False)
class Limits(SharedRepr):
    """The adjustable limits. docs/limits.md explains each."""

    source_bytes: int = 32 * 2**20
    source_items: int = 2_000_000
    bundle_bytes: int = 128 * 2**20
    document_depth: int = 2_000
    alias_expansion: int = 1_000_000
    instructions: int = 2_000_000
    inlining_depth: int = 5_000
    flat_id_characters: int = 200_000_000
    integer_bits: int = 65_536
    value_size: int = 10_000_000
    list_length: int = 4_000_000
    fan_out_count: int = 1_000_000
    nested_instances: int = 100_000_000


DEFAULT_LIMITS = Limits()

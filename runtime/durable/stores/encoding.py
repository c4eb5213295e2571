"""Stored values: msgpack that reads back equal to what was written, behind a checksum."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any
from zlib import crc32

import cattrs
import msgpack
from attrs import asdict

from ....ir.messagepack import pack, unpack
from ...values import Prefix, settled
from .protocol import RunSummary, SessionRecord, StoreError


def packer() -> Callable[[object], bytes]:
    """Return a function for one thread, which raises TypeError or ValueError for a bad value."""
    # A lax packer would write a tuple that is a key as a list, which nothing could read back.
    strict = msgpack.Packer(default=_plain, strict_types=True, unicode_errors="surrogatepass")
    function: Callable[[object], bytes] = strict.pack
    return function


def sealed(packed: bytes) -> bytes:
    return crc32(packed).to_bytes(4) + packed


def unsealed(data: bytes) -> Any:
    """Raises ValueError unless `data` is what `sealed` returned."""
    if not isinstance(data, bytes) or data[:4] != crc32(packed := data[4:]).to_bytes(4):
        raise ValueError("a record does not match its checksum")
    return unpack(packed)


def encode_summary(summary: RunSummary) -> bytes:
    return _encode(asdict(summary, recurse=False))


def decode_summary(data: bytes) -> RunSummary:
    """A later release may add fields without a new version, so unknown ones are passed over."""
    try:
        return cattrs.structure(unsealed(data), RunSummary)
    except cattrs.BaseValidationError:
        raise ValueError("a run's summary is incomplete") from None


def encode_session(record: SessionRecord) -> tuple[str, str, float, bytes]:
    return record.session_id, record.schema_version, record.updated_at, _encode(record.state)


def decode_session(session_id: str, version: str, updated_at: float, state: bytes) -> SessionRecord:
    return SessionRecord(session_id, unsealed(state), version, updated_at)


def _encode(fields: dict[str, Any]) -> bytes:
    try:
        return sealed(packer()(fields))
    except (TypeError, ValueError) as error:
        raise unstorable([fields], error) from None


def unstorable(states: Iterable[Mapping[str, Any]], error: Exception) -> StoreError:
    """Name the field that caused `error`, which came from packing these `states`."""
    help = "a store holds null, booleans, numbers, strings, bytes, lists and mappings"
    attempt = packer()
    for name, value in (field for state in states for field in state.items()):
        try:
            attempt(value)
        except (TypeError, ValueError) as own:
            reason = "it is nested too deeply" if isinstance(own, ValueError) else own
            return StoreError("unstorable_value", f"`{name}` cannot be stored: {reason}", help=help)
    return StoreError("unstorable_value", f"a value cannot be stored: {error}", help=help)


def _plain(value: object) -> object:
    if type(value) is Prefix:
        return settled(value)
    if isinstance(value, int):  # A subclass, or one so large that it takes an extension type.
        return msgpack.unpackb(pack(int(value)))
    if isinstance(value, float):
        return float(value)
    if isinstance(value, str):
        return str.__str__(value)
    raise TypeError(f"it holds a value of type `{type(value).__name__}`")

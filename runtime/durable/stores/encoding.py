"""Stored values: msgpack that reads back equal to what was written, behind a checksum."""

import warnings
from collections.abc import Iterator
from hashlib import blake2b
from typing import Any
from zlib import crc32

import cattrs
import msgpack
from attrs import asdict

from ....ir.messagepack import pack, unpack
from ....ir.text import printable
from ...values import Prefix, settled
from .protocol import RunSummary, SessionRecord, StoreError

_HOLDS = "a store holds null, booleans, numbers, strings, bytes, lists and mappings"
_OTHER_BYTES = bytes(set(range(256)) - {*range(0xC7, 0xCA), *range(0xD4, 0xD9)})
"""Those that cannot begin an extension type."""


class Encoder:
    """It serves one thread, and warns once of each field that will come back as another type."""

    def __init__(self) -> None:
        # A lax packer would write a tuple that is a key as a list, which nothing could read back.
        self._packer = msgpack.Packer(
            default=self._plain, strict_types=True, unicode_errors="surrogatepass"
        )
        self._big_integers = 0
        self._narrowed: tuple[type, type] | None = None
        self._warned: set[str] = set()

    def encode(self, value: object, warns: bool = True) -> bytes:
        """Seal a mapping of fields, or lists that hold some. Errors and warnings name the field."""
        try:
            packed = self.pack(value)
        except (TypeError, ValueError) as error:
            raise self._refusal(value, error) from None
        if self._narrowed and warns:
            self._warn(value)
        return sealed(packed)

    def pack(self, value: object) -> bytes:
        """Raises TypeError for a value that is not plain data, and ValueError for one too deep."""
        self._big_integers, self._narrowed = 0, None
        packed: bytes = self._packer.pack(value)
        # msgpack writes an `ExtType` without asking, so only reading can find one.
        if packed.translate(None, _OTHER_BYTES) and _extensions(packed) != self._big_integers:
            raise TypeError("it holds a value of type `ExtType`")
        return packed

    def _plain(self, value: object) -> object:
        if type(value) is Prefix:
            return settled(value)
        if type(value) is int:
            self._big_integers += 1
            return msgpack.unpackb(pack(value))
        if isinstance(value, int):
            self._narrowed = type(value), int
            return int(value) if -(2**63) <= value < 2**64 else self._plain(int(value))
        if isinstance(value, float):
            self._narrowed = type(value), float
            return float(value)
        if isinstance(value, str):
            self._narrowed = type(value), str
            return str.__str__(value)
        raise TypeError(f"it holds a value of type `{type(value).__name__}`")

    def _refusal(self, value: object, error: Exception) -> StoreError:
        message = f"a value cannot be stored: {error}"
        for name, field in _fields(value):
            try:
                self.pack(field)
            except (TypeError, ValueError) as own:
                reason = "it is nested too deeply" if isinstance(own, ValueError) else own
                message = f"`{name}` cannot be stored: {reason}"
                break
        return StoreError("unstorable_value", message, help=_HOLDS)

    def _warn(self, value: object) -> None:
        for name, field in _fields(value):
            if name not in self._warned and self.pack(field) and self._narrowed:
                self._warned.add(name)
                given, plain = (kind.__name__ for kind in self._narrowed)
                message = (
                    f"`{name}` holds a `{given}`, which a store gives back as a plain `{plain}`"
                )
                warnings.warn(printable(message), RuntimeWarning, stacklevel=1)


def fingerprint(value: object) -> bytes | None:
    """Return a digest of plain data, and None for anything else."""
    try:
        return blake2b(Encoder().pack(value), digest_size=16).digest()
    except (TypeError, ValueError):
        return None


def sealed(packed: bytes) -> bytes:
    return crc32(packed).to_bytes(4) + packed


def unsealed(data: bytes) -> Any:
    return unpack(verified(data))


def verified(data: bytes) -> bytes:
    """Raises ValueError unless `data` is what `sealed` returned."""
    if not isinstance(data, bytes) or data[:4] != crc32(packed := data[4:]).to_bytes(4):
        raise ValueError("a record does not match its checksum")
    return packed


def encode_summary(summary: RunSummary) -> bytes:
    return Encoder().encode(asdict(summary, recurse=False), warns=False)


def decode_summary(data: bytes) -> RunSummary:
    """A later release may add fields without a new version, so unknown ones are passed over."""
    try:
        return cattrs.structure(unsealed(data), RunSummary)
    except cattrs.BaseValidationError:
        raise ValueError("a run's summary is incomplete") from None


def encode_session(record: SessionRecord) -> tuple[str, str, float, bytes]:
    state = Encoder().encode(record.state)
    return record.session_id, record.schema_version, record.updated_at, state


def decode_session(session_id: str, version: str, updated_at: float, state: bytes) -> SessionRecord:
    return SessionRecord(session_id, unsealed(state), version, updated_at)


def _fields(value: object) -> Iterator[tuple[str, Any]]:
    if type(value) is dict:
        yield from value.items()
    elif type(value) is list:
        for part in value:
            yield from _fields(part)


def _extensions(packed: bytes) -> int:
    found: list[int] = []
    options = {"strict_map_key": False, "unicode_errors": "surrogatepass"}
    msgpack.unpackb(packed, ext_hook=lambda code, _: found.append(code), **options)
    return len(found)

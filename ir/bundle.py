"""The bundle, and its file: a magic number, a format version, a checksum and msgpack."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from hashlib import sha256
from typing import Any

from attrs import evolve, field, frozen

from .case import Case
from .codec import decode_case, decode_source_map, encode_case, encode_source_map
from .collector import collector_paused
from .diagnostics import Diagnostic
from .errors import BundleError, FixirError
from .files import StrPath, read_bytes, write_atomically
from .limits import DEFAULT_LIMITS, Limits
from .messagepack import pack, unpack
from .program import Program
from .reprs import SharedRepr
from .source import Location, Source
from .sourcemap import ProgramMap, SourceMap
from .text import brief, did_you_mean, listed
from .verify.verifier import bundle_faults
from .versions import NEWEST_FORMAT, bundle_format, map_format

BUNDLE_MAGIC = b"\x89FXB"
MAP_MAGIC = b"\x89FXM"
RUN_MAGIC = b"\x89FXR"

_HEADER = struct.Struct(">4sH32s")
_KINDS = {BUNDLE_MAGIC: "bundle", MAP_MAGIC: "source map", RUN_MAGIC: "recorded run"}


@frozen(repr=False)
class Selection(SharedRepr):
    """One runnable case of a bundle, with its part of the source map unless that was stripped."""

    case: Case
    program: Program
    source: Source | None
    map: ProgramMap | None

    def location(self, place: int) -> Location | None:
        """Return where the name of the node at `place` is written."""
        return self.source.location(self.map.names[place][0]) if self.source and self.map else None


@frozen
class Bundle:
    """Every case of one source file, with all that it imports.

    A stripped bundle keeps only `map_digest`, by which it knows its own source map. `warnings`
    come from the compile that made this object, and are not saved.
    """

    cases: tuple[Case, ...] = field(repr=lambda cases: listed(case.name for case in cases))
    source_map: SourceMap | None = field(default=None, repr=False)
    map_digest: bytes = field(default=b"", repr=False)
    warnings: tuple[Diagnostic, ...] = field(default=(), repr=False, eq=False)

    @cached_property
    def digest(self) -> str:
        """Identifies the programs. Comments, layout, expectations and stripping have no part."""
        from .digest import digest

        return digest(self.cases)

    @property
    def format(self) -> int:
        """The version that it is written in."""
        return max(bundle_format(self.cases), map_format(self.source_map))

    def select(self, name: str | None = None) -> Selection:
        """Return the case called `name`, which may be left out when there is only one."""
        names = [case.name for case in self.cases]
        if name is None and len(names) != 1:
            message = f"there are {len(names)} cases: {listed(names)}"
            raise FixirError("unknown_case", message, help="choose one with `--case` or `case=`")
        if name is not None and name not in names:
            help = did_you_mean(name, names) or f"the cases are {listed(names)}"
            raise FixirError("unknown_case", f"no case is named `{name}`", help=help)
        index = 0 if name is None else names.index(name)
        case = self.cases[index]
        if case.program is None:
            why = f"it fails with {listed(case.errors)}, as it expects to"
            reason = why if case.errors else "it holds no graph"
            raise FixirError("no_program", f"case `{case.name}` has no program: {reason}")
        if self.source_map is None:
            return Selection(case, case.program, None, None)
        source_map = self.source_map
        return Selection(case, case.program, source_map.source, source_map.programs[index])

    def to_bytes(self) -> bytes:
        with collector_paused():
            contents = {
                "cases": [encode_case(case) for case in self.cases],
                "source_map": self.source_map and encode_source_map(self.source_map),
                "map_digest": self.map_digest,
            }
            return seal(BUNDLE_MAGIC, contents, self.format)

    def save(self, path: StrPath, *, strip: bool = False) -> None:
        """Write the bundle. With `strip`, its source map goes to `<path>.map` instead."""
        if not strip or self.source_map is None:
            write_atomically(path, self.to_bytes())
            return
        map_file = _map_file(self.source_map)
        stripped = evolve(self, source_map=None, map_digest=sha256(map_file).digest()).to_bytes()
        write_atomically(f"{path}.map", map_file)
        write_atomically(path, stripped)

    def with_map(self, data: bytes, name: str = "the source map") -> "Bundle":
        """Return this bundle with the contents of its `.map` file put back."""
        contents = unseal(MAP_MAGIC, data, name)
        digest = self.map_digest
        if self.source_map is not None:
            digest = sha256(_map_file(self.source_map)).digest()
        if sha256(data).digest() != digest:
            raise BundleError("map_mismatch", f"{name} belongs to another build than this bundle")
        with _decoding(name):
            restored = Bundle(self.cases, decode_source_map(contents))
        return _verified(restored, name)


def load(path: StrPath, *, map: StrPath | None = None, limits: Limits = DEFAULT_LIMITS) -> Bundle:
    """Read and verify a bundle. `map` is the source map that stripping moved out of it."""
    bundle = from_bytes(read_bytes(path, limits.bundle_bytes), str(path), limits)
    if map is None:
        return bundle
    return bundle.with_map(read_bytes(map, limits.bundle_bytes), str(map))


def from_bytes(data: bytes, name: str = "the bundle", limits: Limits = DEFAULT_LIMITS) -> Bundle:
    with collector_paused():
        contents = unseal(BUNDLE_MAGIC, data, name)
        with _decoding(name):
            source_map = contents["source_map"]
            bundle = Bundle(
                tuple(decode_case(case) for case in contents["cases"]),
                None if source_map is None else decode_source_map(source_map),
                b"" + contents["map_digest"],
            )
        return _verified(bundle, name, limits)


def _map_file(source_map: SourceMap) -> bytes:
    return seal(MAP_MAGIC, encode_source_map(source_map), map_format(source_map))


def seal(magic: bytes, contents: object, version: int = 1) -> bytes:
    payload = pack(contents)
    return _HEADER.pack(magic, version, sha256(payload).digest()) + payload


def unseal(magic: bytes, data: bytes, name: str) -> Any:
    if not data.startswith(magic):
        other = _KINDS.get(data[:4])
        message = f"{name} is not a fixir {_KINDS[magic]}" + (f" but a {other}" if other else "")
        raise BundleError("bundle_invalid", message)
    if len(data) < _HEADER.size:
        raise BundleError("bundle_invalid", f"{name} is truncated")
    _, version, checksum = _HEADER.unpack_from(data)
    if not 1 <= version <= NEWEST_FORMAT:
        raise BundleError(
            "bundle_version_unsupported",
            f"{name} has format version {version}, and this fixir reads up to {NEWEST_FORMAT}",
            help="a newer fixir wrote it: upgrade, or compile the source again",
        )
    payload = memoryview(data)[_HEADER.size :]
    if sha256(payload).digest() != checksum:
        raise BundleError("bundle_invalid", f"{name} is truncated or altered: wrong checksum")
    with _decoding(name):
        return unpack(payload)


@contextmanager
def _decoding(name: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        message = f"{name} is malformed: it has no entry {brief(error.args[0])}"
        raise BundleError("bundle_invalid", message) from error
    except Exception as error:  # Data of the wrong shape can fail in any way.
        reason = str(error)[:200] or type(error).__name__
        raise BundleError("bundle_invalid", f"{name} is malformed: {reason}") from error


def _verified(bundle: Bundle, name: str, limits: Limits = DEFAULT_LIMITS) -> Bundle:
    fault = next(bundle_faults(bundle.cases, bundle.source_map, limits), None)
    if fault is not None:
        raise BundleError("bundle_invalid", f"{name} is not well formed: {fault}")
    return bundle

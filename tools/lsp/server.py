"""The Language Server Protocol, over the compiler's passes and the editor's unsaved text."""

import asyncio
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from textwrap import dedent
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import from_fs_path, to_fs_path
from pygls.workspace import TextDocument

from ... import __version__
from ...compiler.driver import compile_bytes
from ...compiler.fixture.vocabulary import ANY_FILE
from ...compiler.readers.document import read_document
from ...compiler.readers.text import decode
from ...compiler.report import Refusal, Report
from ...ir.diagnostics import Diagnostic
from ...ir.errors import FixirError
from ...ir.files import read_bytes
from ...ir.limits import Limits
from ...ir.source import Source, Span
from ..files import find
from .completion import completions, key_description
from .symbols import Occurrence, Symbols, symbols_of

_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "note": types.DiagnosticSeverity.Information,
}
_TOP_KEY = re.compile(r"""^["']?([\w$]+)["']? *:""", re.MULTILINE)
_SIGNS = [
    [rf"""\b{key}["']? *:""" for key in keys.split()]
    for keys in (
        *("nodes edges", "nodes entry", "state fields", "subgraphs nodes"),
        *("types fields", "types enum", "test cases", "test expected"),
    )
] + [[r"^imports: *(\{|\n +)\w+: *\S+\.(ya?ml|json)"]]
"""A graph has all the patterns of one of these. A single key, such as `test`, is too common."""
_PAUSE_SECONDS = 0.01  # Edits that are waiting already come in before a check begins.


class Server(LanguageServer):
    def __init__(self, limits: Limits) -> None:
        super().__init__("fixir", __version__)
        self._limits = limits
        self._found: dict[str, tuple[Diagnostic, ...]] = {}
        self._reads: dict[str, set[str]] = {}
        self._stale: dict[str, None] = {}
        self._shown: dict[str, list[types.Diagnostic]] = {}
        self._symbols: dict[str, Symbols | None] = {}
        self._uris: dict[str, str] = {}
        for event in ("didOpen", "didChange", "didSave", "didClose"):
            self.feature(f"textDocument/{event}")(lambda params: self._changed(params))
        self.feature(types.TEXT_DOCUMENT_DEFINITION)(lambda params: self._definition(params))
        self.feature(types.TEXT_DOCUMENT_REFERENCES)(lambda params: self._references(params))
        self.feature(types.TEXT_DOCUMENT_HOVER)(lambda params: self._hover(params))
        self.feature(types.TEXT_DOCUMENT_COMPLETION)(lambda params: self._completion(params))

    def _changed(self, params: Any) -> None:
        uri = params.text_document.uri
        users = (user for user, paths in self._reads.items() if _identity(uri) in paths)
        if not self._stale:
            asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._check)
        self._stale |= dict.fromkeys([uri, *users])
        self._symbols.clear()
        self._uris.clear()

    def _check(self) -> None:
        """A file shows its own faults, and those that its open importers find in it."""
        stale, self._stale = self._stale, {}
        for uri in stale:
            self._found[uri], self._reads[uri] = (), set()
            if self._open(_identity(uri)) and _is_graph(source := self._source(uri)):
                self._found[uri] = self._diagnose(source, self._reads[uri])
        shown: dict[str, list[types.Diagnostic]] = {uri: [] for uri in (*stale, *self._shown)}
        seen = set()
        for uri, found in self._found.items():
            for fault in (fault for fault in found if fault.code != "no_graph"):
                where, diagnostic = self._translated(fault, uri)
                if (key := (where, repr(diagnostic.range), diagnostic.message)) not in seen:
                    seen.add(key)
                    shown.setdefault(where, []).append(diagnostic)
        for uri, diagnostics in shown.items():
            if uri in stale or diagnostics != self._shown.get(uri):
                version = getattr(self._open(_identity(uri)), "version", None)
                self.text_document_publish_diagnostics(
                    types.PublishDiagnosticsParams(uri, diagnostics, version)
                )
        self._shown = {uri: diagnostics for uri, diagnostics in shown.items() if diagnostics}

    def _diagnose(self, source: Source, paths: set[str]) -> tuple[Diagnostic, ...]:
        def read(path: str, limit: int) -> bytes:
            paths.add(os.path.realpath(path.replace("\0", "")))
            return self._read(path, limit)

        raw = source.text.encode(errors="replace")
        return compile_bytes(
            source.path, raw, limits=self._limits, build=False, read=read
        ).diagnostics

    def _translated(self, fault: Diagnostic, uri: str) -> tuple[str, types.Diagnostic]:
        source = fault.source or self._source(uri)
        where = self._location(source, fault.span or (0, 0))
        related = [
            types.DiagnosticRelatedInformation(self._location(source, note.span), note.text)
            for note in fault.notes
            if note.span
        ]
        message = fault.message + (f"\nhelp: {fault.help}" if fault.help else "")
        severity = _SEVERITIES[fault.severity]
        return where.uri, types.Diagnostic(
            where.range, message, severity, fault.code, source="fixir", related_information=related
        )

    def _definition(self, params: Any) -> list[types.Location]:
        """A shared subgraph's name may be bound otherwise in each case."""
        symbols, found = self._at(params)
        targets = dict.fromkeys(each.target for each in found)
        return [self._location(symbols.source, target) for target in targets] if symbols else []

    def _references(self, params: Any) -> list[types.Location]:
        targets, found = self._definition(params), list[types.Location]()
        for symbols in filter(
            None, map(self._symbols_of, self._relatives(params.text_document.uri))
        ):
            spans = {each.target for each in symbols.occurrences}
            wanted = {span for span in spans if self._location(symbols.source, span) in targets}
            for each in symbols.occurrences:
                if each.target in wanted and (
                    params.context.include_declaration or each.span != each.target
                ):
                    found.append(self._location(symbols.source, each.span))
        return list({repr(location): location for location in found}.values())

    def _hover(self, params: Any) -> types.Hover | None:
        text = "\n\n".join(dict.fromkeys(each.summary for each in self._at(params)[1]))
        if not text and _is_graph(source := self._source(params.text_document.uri)):
            with suppress(Refusal):
                tree = read_document(source, Report(), self._limits)
                text = key_description(tree, self._offset(source, params.position)) or ""
        return types.Hover(types.MarkupContent(types.MarkupKind.PlainText, text)) if text else None

    def _completion(self, params: Any) -> list[types.CompletionItem]:
        source = self._source(params.text_document.uri)
        if not _is_graph(source) and set(_TOP_KEY.findall(source.text)) - ANY_FILE.keys.keys():
            return []
        offset = self._offset(source, params.position)
        word = re.search(r"[\w.]*$", source.text[max(offset - 200, 0) : offset].rpartition("\n")[2])
        replaced = self._location(source, (offset - len(word[0] if word else ""), offset)).range
        return [
            types.CompletionItem(
                name, detail=detail or None, text_edit=types.TextEdit(replaced, name)
            )
            for name, detail in completions(source, offset, self._limits, self._read).items()
        ]

    def _relatives(self, uri: str) -> Iterator[str]:
        """Yield the open files, and those of the workspace that mention this one's name."""
        yield from (document.uri for document in self.workspace.text_documents.values())
        name = os.path.basename(_identity(uri)).encode()
        folders = [folder.uri for folder in self.workspace.folders.values()] or [
            self.workspace.root_uri
        ]
        with suppress(FixirError):
            for found in find([path for each in folders if each and (path := to_fs_path(each))]):
                with suppress(FixirError):
                    if name in self._read(found.path, self._limits.source_bytes):
                        yield self._uri(found.path)

    def _at(self, params: Any) -> tuple[Symbols | None, list[Occurrence]]:
        if (symbols := self._symbols_of(params.text_document.uri)) is None:
            return None, []
        offset = self._offset(symbols.source, params.position)
        return symbols, [
            each for each in symbols.occurrences if each.span[0] <= offset <= each.span[1]
        ]

    def _symbols_of(self, uri: str) -> Symbols | None:
        if uri not in self._symbols:
            source = self._source(uri)
            self._symbols[uri] = (
                symbols_of(source, self._limits, self._read) if _is_graph(source) else None
            )
        return self._symbols[uri]

    def _source(self, uri: str) -> Source:
        path = to_fs_path(uri) or uri
        return decode(path, self._read(path, self._limits.source_bytes))[0]

    def _read(self, path: str, limit: int) -> bytes:
        if document := self._open(path):
            return document.source.encode(errors="replace")
        return read_bytes(path, limit)

    def _uri(self, path: str) -> str:
        """An open file has the URI that its editor gave it."""
        document = self._open(path)
        return document.uri if document else from_fs_path(os.path.abspath(path)) or path

    def _open(self, path: str) -> TextDocument | None:
        real, documents = os.path.realpath(path.replace("\0", "")), self.workspace.text_documents
        return next((each for each in documents.values() if _identity(each.uri) == real), None)

    def _location(self, source: Source, span: Span) -> types.Location:
        start, file = source.file_at(span[0])
        uri = self._uris.get(file.path) or self._uris.setdefault(file.path, self._uri(file.path))

        def position(offset: int) -> types.Position:
            at = file.location(min(offset - start, len(file.text)))
            before = file.line(at.line)[: at.column - 1]
            return types.Position(
                at.line - 1, self.workspace.position_codec.client_num_units(before)
            )

        return types.Location(uri, types.Range(*map(position, span)))

    def _offset(self, source: Source, position: types.Position) -> int:
        if position.line >= len(source.line_starts):
            return len(source.text)
        (offset, end), units = source.line_span(position.line + 1), 0
        while offset < end and units < position.character:
            units += self.workspace.position_codec.client_num_units(source.text[offset])
            offset += 1
        return offset


def _identity(uri: str) -> str:
    return os.path.realpath(to_fs_path(uri) or uri)


def _is_graph(source: Source) -> bool:
    """It goes by the text, since a file that is being typed may not parse."""
    if source.path.lower().endswith(".fxir"):
        return True
    keys = set(_TOP_KEY.findall(dedent(source.text)))
    is_familiar = 2 * len(keys & ANY_FILE.keys.keys()) > len(keys)
    is_json = source.text.lstrip().startswith("{")
    return (is_json or is_familiar) and any(
        all(re.search(sign, source.text, re.MULTILINE) for sign in signs) for signs in _SIGNS
    )

"""The language server. It answers an edit with its errors at once, and decides the queries in a thread."""

import asyncio
import gc
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Event
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from vestigia_nix.deadline import Deadline, OutOfTime
from vestigia_nix.protocol.decide import Outcome, Status
from vestigia_nix.protocol.editor import lookup
from vestigia_nix.protocol.editor.document import Document
from vestigia_nix.protocol.editor.positions import Positions
from vestigia_nix.protocol.reporting import FIXED_PEER
from vestigia_nix.protocol.syntax.pretty import Printer
from vestigia_nix.protocol.syntax.tree import Span
from vestigia_nix.protocol.verify import Analysis, Options
from vestigia_nix.report.model import TIMEOUT, TOOL_FAILURE
from vestigia_nix.report.protocol import ProtocolFinding

_PAUSE = 0.15  # Seconds without an edit before an analysis starts.
_REFRESH = 0.5  # Seconds between updates of the verdicts during a long one.
_ABOUT_ALL_QUERIES = (TIMEOUT, TOOL_FAILURE, FIXED_PEER)  # The doubts that no query's own verdict shows.
_SOURCE = "vestigia"
_KINDS = {
    "primitive": types.CompletionItemKind.Function,
    "keyword": types.CompletionItemKind.Keyword,
    "name": types.CompletionItemKind.Variable,
}


@dataclass
class _Open:
    document: Document
    positions: Positions
    version: int
    analysis: Analysis | None = None
    task: "asyncio.Task[None] | None" = None
    attacks: dict[int, ProtocolFinding] = field(default_factory=dict)  # By the index of their query.
    is_finished: bool = False
    cancelled: Event = field(default_factory=Event)


class _Server(LanguageServer):
    def __init__(self, version: str, options: Options) -> None:
        super().__init__(_SOURCE, version, text_document_sync_kind=types.TextDocumentSyncKind.Full)
        self.options = options
        self.models: dict[str, _Open] = {}

    def close(self, uri: str) -> None:
        earlier = self.models.pop(uri, None)
        if earlier and earlier.task:
            earlier.cancelled.set()  # At once, so that its thread does not slow the answer to this edit.
            earlier.task.cancel()

    def read(self, uri: str, version: int) -> None:
        self.close(uri)
        document = Document(self.workspace.get_text_document(uri).source)
        positions = Positions(document.text, self.workspace.position_codec)
        current = self.models[uri] = _Open(document, positions, version)
        if document.model:
            current.analysis = Analysis(document.model, self.options)
            current.task = asyncio.create_task(self.analyse(uri, current, current.analysis))
        self.publish(uri, current, _diagnostics(uri, current))

    async def analyse(self, uri: str, current: _Open, analysis: Analysis) -> None:
        try:
            await asyncio.sleep(_PAUSE)
            running, shown = asyncio.ensure_future(asyncio.to_thread(_decide, current, analysis)), 0
            while not (await asyncio.wait([running], timeout=_REFRESH))[0]:
                if shown != len(current.attacks):  # An attack does not wait for a long search on another query.
                    shown = len(current.attacks)
                    self.publish(uri, current, _diagnostics(uri, current))
                self.refresh_hints()
            current.is_finished = True
            running.result()
            diagnostics = _diagnostics(uri, current)
        except Exception as error:  # Silence would read as a pass.
            message = f"internal error, so nothing was decided: {error!r}"
            diagnostics = [_diagnostic(current.positions.line_range(1), message)]
        finally:
            current.cancelled.set()
        self.publish(uri, current, diagnostics)
        self.refresh_hints()

    def publish(self, uri: str, current: _Open, diagnostics: list[types.Diagnostic]) -> None:
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, diagnostics, current.version))

    def refresh_hints(self) -> None:
        workspace = self.client_capabilities.workspace
        if workspace and workspace.inlay_hint and workspace.inlay_hint.refresh_support:
            self.workspace_inlay_hint_refresh(None)


def _diagnostic(place: types.Range, message: str, *, warning: bool = False) -> types.Diagnostic:
    severity = types.DiagnosticSeverity.Warning if warning else types.DiagnosticSeverity.Error
    return types.Diagnostic(place, message, severity, source=_SOURCE)


def _decide(current: _Open, analysis: Analysis) -> None:
    """Runs in a thread, until the queries are decided, time is up or the text changes."""
    deadline = Deadline(analysis.options.timeout)

    def checkpoint() -> None:
        if current.cancelled.is_set() or not deadline.left:
            deadline.expire()

    def tell_attacks() -> None:
        reporter = analysis.reporter(text=current.document.text)
        for index, outcome in enumerate(analysis.outcomes):
            is_due = index not in current.attacks and (outcome.is_final or not deadline.left)
            if is_due and (finding := reporter.finding(outcome)):
                current.attacks[index] = finding

    analysis.terms.checkpoint = checkpoint
    with suppress(OutOfTime):
        for outcome in analysis.run():
            if outcome:
                tell_attacks()
                analysis.terms.checkpoint = checkpoint  # The reporter has switched it off.
            checkpoint()
    analysis.terms.checkpoint = lambda: None
    if not current.cancelled.is_set():
        tell_attacks()


def _steps(current: _Open, index: int) -> list[tuple[str, int]]:
    """The numbered story of a query's attack, each step with its line."""
    if not (finding := current.attacks.get(index)):
        return []
    return [(f"{number}. {step.text}", step.line or finding.line or 1) for number, step in enumerate(finding.attack, 1)]


def _diagnostics(uri: str, current: _Open) -> list[types.Diagnostic]:
    document, positions = current.document, current.positions
    if document.error:
        return [_diagnostic(positions.range(document.error.span), document.error.message)]
    assert document.model
    assert current.analysis
    diagnostics = [
        _diagnostic(positions.line_range(line), message, warning=True)
        for line, message in dict.fromkeys(document.model.warnings)
    ]
    if not current.analysis.outcomes:
        place = positions.range(document.model.tree.queries_span)
        diagnostics.append(_diagnostic(place, "there are no queries, so nothing is checked", warning=True))
    for index, outcome in enumerate(current.analysis.outcomes):
        place = positions.range(outcome.query.span)
        if finding := current.attacks.get(index):
            diagnostics.append(_diagnostic(place, f"{_subject(current, outcome)}{_label(finding)}: {finding.message}"))
            diagnostics[-1].related_information = [
                types.DiagnosticRelatedInformation(types.Location(uri, positions.line_range(line)), text)
                for text, line in _steps(current, index)
            ]
        elif current.is_finished and _is_doubtful(outcome):
            diagnostics.append(_diagnostic(place, _verdict(current, outcome), warning=True))
    for reason in current.analysis.reporter().reasons(current.analysis.outcomes) if current.is_finished else ():
        if reason.kind in _ABOUT_ALL_QUERIES:
            place = positions.range(document.model.tree.queries_span)
            diagnostics.append(_diagnostic(place, reason.message, warning=True))
    return diagnostics


def _is_doubtful(outcome: Outcome) -> bool:
    """It is undecided, has an attack past the bound, or could not have failed."""
    is_vacuous = bool(outcome.question and outcome.question.vacuity)
    return outcome.status is Status.UNDECIDED or outcome.trace is not None or is_vacuous


def _label(finding: ProtocolFinding) -> str:
    kind = "Replay attack" if finding.replay else "Attack"
    return f"{kind} with a dishonest peer" if finding.dishonest_peer else kind


def _subject(current: _Open, outcome: Outcome) -> str:
    """A query of --auto-queries is not in the text, so what is said of it starts with the query."""
    is_written = current.document.tree and outcome.query in current.document.tree.queries
    return "" if is_written else f"[{Printer().question(outcome.query)}] "


def _verdict(current: _Open, outcome: Outcome) -> str:
    assert current.analysis
    if outcome.status is Status.UNDECIDED and not (outcome.is_final or current.is_finished):
        return f"{_subject(current, outcome)}checking"
    return f"{_subject(current, outcome)}{outcome.status}: {current.analysis.coverage(outcome)}"


def _opened(server: _Server, params: types.DidOpenTextDocumentParams | types.DidChangeTextDocumentParams) -> None:
    server.read(params.text_document.uri, params.text_document.version)


def _closed(server: _Server, params: types.DidCloseTextDocumentParams) -> None:
    server.close(params.text_document.uri)
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(params.text_document.uri, []))


def _hints(current: _Open, params: types.InlayHintParams) -> list[types.InlayHint]:
    hints = [
        types.InlayHint(
            current.positions.position(outcome.query.span.end), _verdict(current, outcome), padding_left=True
        )
        for outcome in (current.analysis.outcomes if current.analysis else ())
    ]
    return [hint for hint in hints if params.range.start.line <= hint.position.line <= params.range.end.line]


def _hover(current: _Open, params: types.HoverParams) -> types.Hover | None:
    document = current.document
    found = lookup.word_at(document, current.positions.offset(params.position))
    text = found and lookup.explanation(document, *found)
    if not (found and text):
        return None
    for index, outcome in enumerate(current.analysis.outcomes if current.analysis else ()):
        if outcome.query.span.start == found[1].start:
            story = "\n".join(step.replace("_", "\\_") for step, _ in _steps(current, index))
            text = f"{text}\n\n**{_verdict(current, outcome)}**\n\n{story}".rstrip()
    return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, text), current.positions.range(found[1]))


def _definition(current: _Open, params: types.DefinitionParams) -> types.Location | None:
    document = current.document
    found = lookup.word_at(document, current.positions.offset(params.position))
    name = found and lookup.definition(document, *found)
    return types.Location(params.text_document.uri, current.positions.range(name.span)) if name else None


def _formatting(current: _Open, params: types.DocumentFormattingParams) -> list[types.TextEdit]:
    canonical = current.document.formatted()
    whole = current.positions.range(Span(0, len(current.document.text), 1))
    return [] if canonical is None else [types.TextEdit(whole, canonical)]


def _completion(current: _Open, params: types.CompletionParams) -> list[types.CompletionItem]:
    return [
        types.CompletionItem(item.label, kind=_KINDS[item.kind], detail=item.detail, documentation=item.documentation)
        for item in lookup.completions(current.document)
    ]


def serve(version: str, options: Options) -> None:
    server = _Server(version, options)
    sys.setswitchinterval(0.001)  # A message passes through two threads, and each must get the lock from an analysis.

    def notify(method: str, handler: Callable[[_Server, Any], None]) -> None:
        server.feature(method)(lambda params: handler(server, params))

    def answer(method: str, handler: Callable[[_Open, Any], object]) -> None:
        def respond(params: Any) -> object:
            current = server.models.get(params.text_document.uri)
            return current and handler(current, params)

        server.feature(method)(respond)

    notify(types.TEXT_DOCUMENT_DID_OPEN, _opened)
    notify(types.TEXT_DOCUMENT_DID_CHANGE, _opened)
    notify(types.TEXT_DOCUMENT_DID_CLOSE, _closed)
    answer(types.TEXT_DOCUMENT_INLAY_HINT, _hints)
    answer(types.TEXT_DOCUMENT_HOVER, _hover)
    answer(types.TEXT_DOCUMENT_DEFINITION, _definition)
    answer(types.TEXT_DOCUMENT_FORMATTING, _formatting)
    answer(types.TEXT_DOCUMENT_COMPLETION, _completion)
    gc.set_threshold(4000, 5, 200)  # Short pauses matter more here than their sum.
    gc.freeze()  # Or each full collection walks the thousands of classes of the protocol, in the middle of an edit.
    server.start_io()

"""What the page asks of Python. It runs in the browser, in a worker, and requests and answers are JSON.

The page drives an analysis in short slices, so that the editor's questions are answered in between.
"""

import base64
import json
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from vestigia_nix.deadline import Deadline, OutOfTime
from vestigia_nix.errors import Refused
from vestigia_nix.protocol.decide import Outcome
from vestigia_nix.protocol.editor import lookup
from vestigia_nix.protocol.editor.document import Document
from vestigia_nix.protocol.syntax.tree import ModelError, Span
from vestigia_nix.protocol.verify import Analysis, Options
from vestigia_nix.report import codec
from vestigia_nix.report.html.views import tally
from vestigia_nix.report.protocol import ProtocolReport
from workbench import diagrams

_SLICE_SECONDS = 0.05

Answer = dict[str, object]


class Run:
    """The analysis of one version of the text."""

    def __init__(self, name: str, document: Document, analysis: Analysis) -> None:
        self.name, self.document, self.analysis = name, document, analysis
        self.deadline = Deadline(analysis.options.timeout)
        self.steps: Iterator[Outcome | None] = analysis.steps(self.deadline)
        self.report: ProtocolReport | None = None
        self._settled: dict[int, Answer] = {}  # By index, so that no attack's story is told twice.

    def advance(self) -> Answer:
        pause = time.monotonic() + _SLICE_SECONDS
        with suppress(OutOfTime):
            for _ in self.steps:
                if time.monotonic() > pause:
                    return {"queries": self._queries(is_over=False)}
        self.report = report = self.analysis.report(self.name, self.document.text)
        return {
            "queries": self._queries(is_over=True),
            "verdict": report.verdict,
            "summary": tally(report),
            "remarks": [message for _, message in (*report.reasons, *report.warnings)],
            "assumptions": report.coverage.assumptions,
        }

    def _queries(self, *, is_over: bool) -> list[Answer]:
        reporter = self.analysis.reporter(self.name, self.document.text)

        def shown(index: int, outcome: Outcome) -> Answer:
            query: Answer = codec.encode(reporter.result(outcome)) | {"isFinal": is_over or outcome.is_final}
            if query["isFinal"]:
                finding = reporter.finding(outcome)
                query["attack"] = finding and diagrams.of_attack(finding.attack)
                self._settled[index] = query
            return query

        return [self._settled.get(index) or shown(index, each) for index, each in enumerate(self.analysis.outcomes)]


class Bridge:
    def __init__(self) -> None:
        self.run: Run | None = None

    def answer(self, request: str) -> str:
        method, arguments = json.loads(request)
        handler: Callable[..., object] = getattr(self, method)
        try:
            return json.dumps({"value": handler(**arguments)})
        except Refused as error:
            return json.dumps({"refusal": str(error)})

    def start(self, name: str, text: str, options: dict[str, Any]) -> Answer:
        """The model's error, or else its honest run."""
        self.run, document = None, Document(text)
        if error := document.error:
            return {"error": {"message": error.message, "line": error.span.line, **_in_page(text, error.span)}}
        assert document.model and document.tree
        self.run = Run(name, document, Analysis(document.model, Options(**options)))
        return {"honestRun": diagrams.of_model(document.tree)}

    def advance(self) -> Answer:
        """The queries as they stand. The answer has a verdict once the analysis is over."""
        assert self.run
        return self.run.advance()

    def hover(self, text: str, offset: int) -> Answer | None:
        document = self._document(text)
        found = lookup.word_at(document, len(_utf16(text)[: 2 * offset].decode("utf-16-le", "surrogatepass")))
        explanation = found and lookup.explanation(document, *found)
        return {"markdown": explanation, **_in_page(text, found[1])} if found and explanation else None

    def complete(self, text: str) -> list[Answer]:
        return [each._asdict() for each in lookup.completions(self._document(text))]

    def format(self, text: str) -> str:
        document = self._document(text)
        if document.error and not document.tree:
            raise Refused(f"line {document.error.span.line}: {document.error.message}")
        return document.formatted() or text

    def download(self, kind: str) -> str:
        """In base64."""
        from workbench.downloads import DOWNLOADS

        run = self.run
        if run is None or run.report is None:
            raise Refused("there is no finished analysis to download")
        try:
            return base64.b64encode(DOWNLOADS[kind](run.report, run.document.text, run.analysis.options)).decode()
        except ModelError as error:
            raise Refused(f"line {error.span.line}: {error.message}") from None

    def _document(self, text: str) -> Document:
        return self.run.document if self.run and self.run.document.text == text else Document(text)


def _utf16(text: str) -> bytes:
    return text.encode("utf-16-le", "surrogatepass")


def _in_page(text: str, span: Span) -> Answer:
    """JavaScript counts a character outside the basic plane as two."""
    return {"start": len(_utf16(text[: span.start])) // 2, "end": len(_utf16(text[: span.end])) // 2}

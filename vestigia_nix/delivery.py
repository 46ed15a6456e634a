"""What happens around every analysis, whether the command or the Python interface asked for it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from vestigia_nix import outputs
from vestigia_nix.report import expectation
from vestigia_nix.report.forms import Form, render
from vestigia_nix.report.model import Expectation, Report

AnyReport = TypeVar("AnyReport", bound=Report)

OUTPUT_OPTIONS = ("out", "dump", "save_publics", "certificate", "replay")  # Any other option may name an input.


@contextmanager
def guarding_files(options: Mapping[str, object]) -> Iterator[None]:
    written = [path for name in OUTPUT_OPTIONS if isinstance(path := options.get(name), Path)]
    words = [
        word
        for name, given in options.items()
        if name not in OUTPUT_OPTIONS
        for word in (given if isinstance(given, list) else [given])
        if isinstance(word, str | Path)
    ]
    with outputs.claimed(written, outputs.named_by(words)):
        yield


def deliver(
    analysis: Callable[..., AnyReport],
    options: Mapping[str, object],
    expect: Expectation | None,
    out: Path | None,
    show: Callable[[AnyReport], None] = lambda report: None,
) -> AnyReport:
    """Runs an analysis with its options as keywords. Its report is shown first, in case it cannot be stored."""
    with guarding_files({**options, "out": out, "expect": expect}):
        wanted = None if expect is None else expectation.parse(expect)
        report = analysis(**options)
        if wanted:
            expectation.attach(report, wanted)
        show(report)
        if out:
            outputs.write(out, render(report, Form.JSON))
    return report

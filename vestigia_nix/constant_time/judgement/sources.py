"""The text of source lines, for findings and for the accept-list."""

import re
from functools import cache
from pathlib import Path

from vestigia_nix.constant_time.binary.lines import SourceLine
from vestigia_nix.report.excerpt import excerpt
from vestigia_nix.report.model import Context

_LITERALS = re.compile(r'"(?:\\.|[^"\\])*"|(?:(?:\b\d\w*|\'\\?\w+\'),\s*){2,}(?:\d\w*)?|\b0x[0-9a-fA-F]{8,}|\b\d{8,}')
_LARGEST_SOURCE = 1 << 26


@cache
def _lines_of(file: str | None) -> list[str]:
    path = Path(file or "")
    try:
        is_readable = path.is_file() and path.stat().st_size < _LARGEST_SOURCE
        return path.read_text("utf-8-sig", "replace").split("\n") if is_readable else []
    except OSError:
        return []


@cache
def without_literals(text: str) -> str:
    """A literal may be a harness's fixed key, so only a finding's own line keeps them."""
    return _LITERALS.sub("…", text)


def excerpt_of(line: SourceLine) -> tuple[str | None, Context | None]:
    text, context = excerpt(_lines_of(line.file), line.line)
    for lines in context or ():
        lines[:] = map(without_literals, lines)
    return text, context


@cache
def text_of(line: SourceLine) -> str:
    """With its spacing made plain. Empty if the source cannot be read."""
    text, _ = excerpt(_lines_of(line.file), line.line)
    return " ".join((text or "").split())

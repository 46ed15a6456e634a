"""The source around a finding, which the report carries so that a page can show it without the files."""

from collections.abc import Sequence

from vestigia_nix.report.model import Context

_BEFORE, _AFTER = 3, 2
_WIDTH = 400  # Generated code can be one enormous line.


def excerpt(lines: Sequence[str], line: int | None) -> tuple[str, Context] | tuple[None, None]:
    """A finding's `source` and `context`, given the lines of its file without their ends."""
    if line is None or not 1 <= line <= len(lines):
        return None, None
    before = [text[:_WIDTH] for text in lines[max(line - 1 - _BEFORE, 0) : line - 1]]
    after = [text[:_WIDTH] for text in lines[line : line + _AFTER]]
    return lines[line - 1][:_WIDTH], Context(before, after)

"""Constant expressions without a defined value, such as `1 << 40`.

Clang works some constants out as it compiles, without the sanitizer's checks, and then it only warns. Another
compiler gives them another value.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from vestigia_nix.law.front.source import Source

_OF_COUNTS = ("shift-count-overflow", "shift-count-negative")
_OF_RESULTS = ("shift-overflow", "integer-overflow")  # These have a value if signed overflow wraps.
WARNINGS = [f"-W{option}" for option in (*_OF_COUNTS, *_OF_RESULTS, "gnu-folding-constant")]
# In an enum, clang speaks of a shift's count only in a note to its warning that it folds the constant.
_DIAGNOSTIC = re.compile(
    r"^.*:(\d+):(\d+): (?:warning: (.*) \[-W([\w-]+)\]|note: ((?:negative )?shift count .*))$", re.MULTILINE
)
_OTHER_OPERATOR = {"<<": ">>", ">>": "<<", "*": "/", "+": "-", "-": "+"}  # Each of the same precedence and type.
_MOST_TRIED_SINGLY = 16


class UndefinedConstant(NamedTuple):
    position: int  # Of its operator.
    message: str
    is_count: bool  # A shift's count is out of range.


def undefined_constants(
    source: Source, diagnostics: str, ir: bytes, compile_text: Callable[[str], bytes], *, wraps: bool
) -> list[UndefinedConstant]:
    """Clang also warns of the side of a `?:` that is not taken. There, another operator leaves the IR as it is."""
    found = {}
    for line, column, warning, option, note in _DIAGNOSTIC.findall(diagnostics):
        is_count, position = bool(note) or option in _OF_COUNTS, source.position(int(line), int(column)) or 0
        if is_count or (option in _OF_RESULTS and not wraps):
            found[position] = UndefinedConstant(position, warning or note, is_count)

    def matter(constants: list[UndefinedConstant]) -> bool:
        text = source.text
        for position, _, _ in constants:
            if not (other := _OTHER_OPERATOR.get(source.token_at(position))):
                return True
            text = text[:position] + other + text[position + len(other) :]
        return compile_text(text) != ir

    constants = list(found.values())
    if not constants or not matter(constants):
        return []
    return [each for each in constants if not 1 < len(constants) <= _MOST_TRIED_SINGLY or matter([each])] or constants

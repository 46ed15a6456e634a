"""The preprocessed C of one file, for the rules of C that LLVM's IR does not show.

Clang compiles this very text, so the line and column of each instruction name one token of it, even inside a macro.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from vestigia_nix.law.front.ir import Place

_LINE_MARKER = re.compile(r'# (\d+) "(.*)"([ \d]*)')
_SILENCER = re.compile(r'#\s*pragma\s+(clang|GCC)\s+diagnostic\s+ignored\s+"-W(shift|integer|overflow|all|every).*')
_TOKEN = re.compile(
    r"""^\#.* | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' | [\w$\\\x80-\xff]+
    | \+\+ | -- | -> | && | \|\| | <[:%] | [:%]> | (?:<<|>>|[-+*/%&|^<>=!])=? | \S""",
    re.MULTILINE | re.VERBOSE | re.ASCII,
)
_DIGRAPHS = {"<:": "[", ":>": "]", "<%": "{", "%>": "}"}
_LONGEST_LINE = 60_000  # LLVM keeps a column in 16 bits.


class Token(NamedTuple):
    text: str
    start: int  # A position, which is an offset into the whole text.


@dataclass(eq=False)
class Group:
    """What stands between two brackets."""

    text: str  # The opening bracket.
    start: int
    end: int
    outer: "Group | None"
    items: list["Token | Group"] = field(default_factory=list)

    def around(self, position: int) -> "Group":
        """The innermost group that holds a position."""
        group = self
        while True:
            index = bisect_right(group.items, position, key=lambda item: item.start) - 1
            item = group.items[index] if index >= 0 else None
            if not isinstance(item, Group) or not item.start < position < item.end:
                return group
            group = item


Item = Token | Group


class Source:
    def __init__(self, preprocessed: bytes) -> None:
        lines: list[str] = []
        self.places: list[Place] = []  # Where the user wrote each line.
        file, number = "", 0
        for line in preprocessed.decode("latin-1").split("\n"):  # One letter for each byte, as clang counts columns.
            if marker := _LINE_MARKER.fullmatch(line):
                number, file = int(marker[1]), _unescape(marker[2]).removeprefix("./")
                lines.append(f'# {len(lines) + 2} "{marker[2]}"{marker[3]}')
                self.places.append(Place(None, None))
                continue
            for piece in _folded("" if _SILENCER.fullmatch(line) else line):
                lines.append(piece)
                self.places.append(Place(file, number))
            number += 1
        self.text = "\n".join(lines)
        self._starts = [0, *accumulate(len(line) + 1 for line in lines)]

    def users_line(self, line: int) -> int | None:
        return self.places[line - 1].line if 0 < line <= len(self.places) else None

    def position(self, line: int, column: int) -> int | None:
        return self._starts[line - 1] + column - 1 if 0 < line <= len(self.places) and column else None

    def place(self, position: int) -> Place:
        return self.places[bisect_right(self._starts, position) - 1]

    def lines_of(self, file: str | None) -> dict[Place, str]:
        found: dict[Place, str] = {}
        for place, start, end in zip(self.places, self._starts, self._starts[1:], strict=False):
            if place.file == file:
                found[place] = found.get(place, "") + self.text[start : end - 1]
        return found

    def token_at(self, position: int) -> str:
        found = _TOKEN.match(self.text, position)
        return found[0] if found else ""

    @cached_property
    def tree(self) -> Group:
        """The whole text, as tokens within brackets."""
        root = group = Group("{", -1, len(self.text), None)
        for token in _TOKEN.finditer(self.text):
            text = _DIGRAPHS.get(token[0], token[0])
            if text in "([{":
                group.items.append(inner := Group(text, token.start(), len(self.text), group))
                group = inner
            elif text in ")]}":
                group.end, group = token.start(), group.outer or root
            elif text[0] != "#":
                group.items.append(Token(text, token.start()))
        return root

    @cached_property
    def constants(self) -> dict[str, list[int]]:
        """For the name of each const scalar, the positions of its definitions."""
        found: dict[str, list[int]] = {}
        for definition in re.finditer(r"\bconst\s+(\w+)\s*=", self.text):
            found.setdefault(definition[1], []).append(definition.start())
        return found

    def outermost(self, position: int) -> Group:
        """The outermost brackets around a position or at it, such as a function's body. Without any, the whole text."""
        items = self.tree.items
        item = items[bisect_right(items, position, key=lambda item: item.start) - 1] if items else None
        return item if isinstance(item, Group) and item.start <= position <= item.end else self.tree

    def statement(self, position: int) -> list[Item]:
        """The statement around a position, or the one declarator with its initialiser."""
        group = self.tree.around(position)
        while group.outer and not is_block(group):
            group = group.outer
        items = group.items
        first = last = max(bisect_right(items, position, key=lambda item: item.start) - 1, 0)
        while first and not _ends_statement(items[first - 1]):
            first -= 1
        while last < len(items) and not _ends_statement(items[last]):
            last += 1
        return items[first:last]


def is_block(group: Group) -> bool:
    """Whether it holds statements, as opposed to an expression or an initialiser."""
    return group.text == "{" and any(
        item.text == ";" or (isinstance(item, Group) and is_block(item)) for item in group.items
    )


def _ends_statement(item: Item) -> bool:
    return is_block(item) if isinstance(item, Group) else item.text in (";", ",")


def split(items: list[Item], *separators: str) -> list[list[Item]]:
    parts: list[list[Item]] = [[]]
    for item in items:
        if item.text in separators:
            parts.append([])
        else:
            parts[-1].append(item)
    return parts


def _folded(line: str) -> Iterator[str]:
    start = 0
    for token in _TOKEN.finditer(line) if len(line) > _LONGEST_LINE else ():
        if token[0] in ";," and token.end() - start > _LONGEST_LINE // 2:
            yield line[start : token.end()]
            start = token.end()
    yield line[start:]


def _unescape(text: str) -> str:
    return text.encode("latin-1").decode("unicode_escape").encode("latin-1").decode(errors="replace")

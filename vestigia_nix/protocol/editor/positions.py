"""Converts between offsets into a text and the lines and columns of the Language Server Protocol."""

from bisect import bisect_right
from itertools import accumulate

from lsprotocol import types
from pygls.workspace import PositionCodec

from vestigia_nix.protocol.syntax.tree import Span


class Positions:
    def __init__(self, text: str, codec: PositionCodec) -> None:
        self.codec = codec
        self.lines = text.split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self.lines)]

    def position(self, offset: int) -> types.Position:
        line = bisect_right(self._starts, offset) - 1
        return types.Position(line, self.codec.client_num_units(self.lines[line][: offset - self._starts[line]]))

    def range(self, span: Span) -> types.Range:
        return types.Range(self.position(span.start), self.position(span.end))

    def line_range(self, line: int) -> types.Range:
        return self.range(Span(self._starts[line - 1], self._starts[line] - 1, line))

    def offset(self, position: types.Position) -> int:
        if position.line >= len(self.lines):
            return self._starts[-1] - 1
        ends = accumulate(map(self.codec.client_num_units, self.lines[position.line]))
        return self._starts[position.line] + bisect_right(list(ends), position.character)

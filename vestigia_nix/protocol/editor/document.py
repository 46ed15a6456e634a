"""One version of an open model: its text, what could be made of it, and the positions in it."""

from bisect import bisect_right
from itertools import accumulate

from lsprotocol import types
from pygls.workspace import PositionCodec

from vestigia_nix.protocol.load import load
from vestigia_nix.protocol.model import Model
from vestigia_nix.protocol.syntax.parser import parse
from vestigia_nix.protocol.syntax.tokens import MAX_BYTES
from vestigia_nix.protocol.syntax.tree import ModelError, Name, Principal, Span, Statement, Tree


class Document:
    def __init__(self, source: str, codec: PositionCodec) -> None:
        self.codec = codec
        self.newline = "\r\n" if "\r\n" in source else "\n"
        text = source.replace("\r\n", "\n").replace("\r", "\n")
        self.lines = text.split("\n")
        self.text = " " + text[1:] if text.startswith("\ufeff") else text  # A blank keeps the columns.
        self._starts = [0, *accumulate(len(line) + 1 for line in self.lines)]
        self.tree: Tree | None = None
        self.model: Model | None = None
        self.error: ModelError | None = None
        try:
            if len(text) > MAX_BYTES:
                raise ModelError(f"the model is larger than the limit of {MAX_BYTES:,} bytes", Span(0, 0, 1))
            self.tree = parse(self.text)
            self.model = load(self.tree)
        except ModelError as error:
            self.error = error

    def position(self, offset: int) -> types.Position:
        line = bisect_right(self._starts, offset) - 1
        return types.Position(line, self.codec.client_num_units(self.lines[line][: offset - self._starts[line]]))

    def range(self, span: Span) -> types.Range:
        return types.Range(self.position(span.start), self.position(span.end))

    def line_range(self, line: int) -> types.Range:
        return self.range(Span(self._starts[line - 1], self._starts[line] - 1, line))

    def offset(self, position: types.Position) -> int:
        if position.line >= len(self.lines):
            return len(self.text)
        ends = accumulate(map(self.codec.client_num_units, self.lines[position.line]))
        return self._starts[position.line] + bisect_right(list(ends), position.character)

    def constants(self) -> dict[str, tuple[Name, Statement, Principal]]:
        """Where each is first defined. This needs only the tree, so it works in a model with errors."""
        found: dict[str, tuple[Name, Statement, Principal]] = {}
        for block in self.principal_blocks():
            for statement in block.statements:
                for name in statement.names if statement.verb != "leaks" else ():
                    found.setdefault(name.key, (name, statement, block))
        return found

    def principal_blocks(self) -> list[Principal]:
        return [block for block in self.tree.blocks if isinstance(block, Principal)] if self.tree else []

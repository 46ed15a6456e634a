"""One version of an open model: its text, and what could be made of it. Places are offsets into `text`."""

from vestigia_nix.protocol.load import load
from vestigia_nix.protocol.model import Model
from vestigia_nix.protocol.syntax.parser import parse
from vestigia_nix.protocol.syntax.pretty import pretty
from vestigia_nix.protocol.syntax.tokens import MAX_BYTES
from vestigia_nix.protocol.syntax.tree import ModelError, Name, Principal, Span, Statement, Tree


class Document:
    def __init__(self, source: str) -> None:
        self.newline = "\r\n" if "\r\n" in source else "\n"
        text = source.replace("\r\n", "\n").replace("\r", "\n")
        self.text = " " + text[1:] if text.startswith("\ufeff") else text  # A blank keeps the columns.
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

    def formatted(self) -> str | None:
        """The canonical form, with the source's line ends. None if the text has it already, or does not parse."""
        canonical = pretty(self.tree) if self.tree else self.text
        return canonical.replace("\n", self.newline) if canonical != self.text else None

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

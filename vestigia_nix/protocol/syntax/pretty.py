"""The canonical form of a model, which is Verifpal's. Every comment survives; one inside a statement moves above it."""

from collections import deque

from vestigia_nix.protocol.syntax.tree import (
    Call,
    Capability,
    Message,
    Name,
    Phase,
    Query,
    ScenarioEntry,
    Span,
    Statement,
    Tree,
)
from vestigia_nix.protocol.theory import SHARE


class Printer:
    """Writes the parts of a tree, with names as they were spelled or in their canonical case."""

    def __init__(self, *, canonical: bool = False) -> None:
        self.canonical = canonical

    def name(self, name: Name) -> str:
        return name.key if self.canonical and name.text != "_" else name.text

    def names(self, names: tuple[Name, ...]) -> str:
        return ", ".join(map(self.name, names))

    def expression(self, expression: Name | Call) -> str:
        if isinstance(expression, Name):
            return self.name(expression)
        arguments = [self.expression(argument) for argument in expression.arguments]
        if expression.power:
            return "^".join(["G", *arguments][-2:])
        options = [str(expression.sharing[0])] if expression.sharing and expression.primitive == SHARE else []
        options += map(_capability, expression.capabilities)
        bracket = f"[{', '.join(options)}]" if options else ""
        return f"{expression.primitive}{bracket}({', '.join(arguments)}){'?' if expression.checked else ''}"

    def statement(self, statement: Statement) -> str:
        if statement.call:
            return f"{self.names(statement.names)} = {self.expression(statement.call)}"
        return " ".join(filter(None, (statement.verb, statement.qualifier, self.names(statement.names))))

    def items(self, message: Message) -> str:
        items = zip(map(self.name, message.names), message.guards, strict=True)
        return ", ".join(f"[{name}]" if guarded else name for name, guarded in items)

    def message(self, message: Message) -> str:
        return f"{self.name(message.sender)} -> {self.name(message.recipient)}: {self.items(message)}"

    def query(self, query: Query) -> str:
        """Without its options."""
        return f"{query.kind}? {self.message(query.message) if query.message else self.names(query.names)}"

    def question(self, query: Query) -> str:
        """A query with its options, on one line."""
        options = " ".join(f"precondition[{self.message(each)}]" for each in query.preconditions)
        return f"{self.query(query)}[{options}]" if options else self.query(query)

    def scenario(self, entry: ScenarioEntry) -> str:
        bindings = ", ".join(f"{self.name(target)} = {self.name(value)}" for target, value in entry.bindings)
        return f"{self.name(entry.principal)}[{bindings}]"


def _capability(capability: Capability) -> str:
    return f"{capability.word} from phase {capability.phase}" if capability.phase else capability.word


def pretty(tree: Tree) -> str:
    printer, page = Printer(canonical=True), _Page(tree)
    page.paragraph(f"attacker[{'active' if tree.active else 'passive'}]", tree.header)
    for block in tree.blocks:
        if isinstance(block, Phase):
            page.paragraph(f"phase[{block.number}]", block.span)
        elif isinstance(block, Message):
            page.paragraph(printer.message(block), block.span)
        else:
            page.paragraph(f"principal {block.name.key}[", block.name.span)
            for statement in block.statements:
                page.line(printer.statement(statement), statement.span, 1)
            page.close(block.span, 0)
    if tree.scenarios_span:
        page.paragraph("scenarios[", tree.scenarios_span._replace(end=tree.scenarios_span.start))
        for entry in tree.scenarios:
            page.line(printer.scenario(entry), entry.span, 1)
        page.close(tree.scenarios_span, 0)
    page.paragraph("queries[", tree.queries_span._replace(end=tree.queries_span.start))
    for query in tree.queries:
        if not query.preconditions:
            page.line(printer.query(query), query.span, 1)
            continue
        page.line(f"{printer.query(query)}[", query.names[-1].span, 1)
        for precondition in query.preconditions:
            page.line(f"precondition[{printer.message(precondition)}]", precondition.span, 2)
        page.close(query.span, 1)
    page.close(tree.queries_span, 0)
    page.finish()
    return "\n".join(page.lines) + "\n"


class _Page:
    """Lines of output, with the comments merged in by their place in the source."""

    def __init__(self, tree: Tree) -> None:
        self.lines: list[str] = []
        self._comments = deque(tree.comments)
        self._last_line = 0  # In the source, where the last comment above a paragraph ended.

    def _trail(self, before: int) -> None:
        """A comment that followed something on its line stays there."""
        while self.lines and self._comments and self._comments[0].trailing and self._comments[0].span.start < before:
            comment = self._comments.popleft()
            self.lines[-1] += f" {comment.text.rstrip()}"
            if comment.text.startswith("//"):
                return

    def _above(self, before: int, indent: int) -> None:
        """Comments on lines of their own. A blank line between two of them is kept."""
        self._last_line = 0
        while self._comments and self._comments[0].span.start < before:
            comment = self._comments.popleft()
            self._gap(comment.span.line)
            self.lines.append("\t" * indent + comment.text.rstrip())
            self._last_line = comment.span.line + comment.text.count("\n")

    def _gap(self, line: int) -> None:
        if 0 < self._last_line < line - 1:
            self.lines.append("")

    def paragraph(self, text: str, span: Span) -> None:
        self._trail(span.start)
        if self.lines:
            self.lines.append("")
        self._above(span.end, 0)
        self._gap(span.line)
        self.lines.append(text)

    def line(self, text: str, span: Span, indent: int) -> None:
        self._trail(span.start)
        self._above(span.end, indent)
        self.lines.append("\t" * indent + text)

    def close(self, span: Span, indent: int) -> None:
        self._trail(span.end)
        self._above(span.end, indent + 1)
        self.lines.append("\t" * indent + "]")

    def finish(self) -> None:
        if self._comments:
            end = self._comments[-1].span.end
            self._trail(end)
            if self._comments:
                self.lines.append("")
            self._above(end, 0)

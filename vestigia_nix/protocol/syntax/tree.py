"""A model as it was written."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from vestigia_nix.errors import Refused


class Span(NamedTuple):
    start: int  # In characters.
    end: int
    line: int  # Of the start, from 1.


class ModelError(Refused):
    """A model that is not well formed, and the place that shows it."""

    def __init__(self, message: str, span: Span) -> None:
        super().__init__(message, span)
        self.message, self.span = message, span

    def __str__(self) -> str:
        return self.message

    def in_file(self, file: str, text: str) -> Refused:
        """The error with its file, line and column, and a caret under the source."""
        line_start = text.rfind("\n", 0, self.span.start) + 1
        column = self.span.start - line_start
        shown_from = line_start + max(0, column - 100)
        line = text[shown_from : self.span.start + 100].partition("\n")[0]
        line = "".join(character if character.isprintable() or character == "\t" else "�" for character in line)
        before = line[: self.span.start - shown_from].expandtabs(4)
        carets = "^" * max(1, len(line[: self.span.end - shown_from].expandtabs(4)) - len(before))
        place = f"{file}:{self.span.line}:{column + 1}"
        return Refused(f"{place}: {self.message}\n    {line.expandtabs(4)}\n    {' ' * len(before)}{carets}")


def suggestion(word: str, choices: Iterable[str]) -> str:
    from difflib import get_close_matches

    spelled = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word.lower(), spelled, n=1)
    return f"; did you mean `{spelled[close[0]]}`?" if close else ""


class Name(NamedTuple):
    text: str
    key: str  # Case folded, and different for each `_`.
    span: Span


class Capability(NamedTuple):
    word: str
    phase: int
    span: Span


class Call(NamedTuple):
    primitive: str
    arguments: tuple["Name | Call", ...]
    span: Span
    checked: bool = False
    capabilities: tuple[Capability, ...] = ()
    power: bool = False  # Written with `^`.
    sharing: tuple[int, int] | None = None  # For a split into shares: how many give the secret, and how many there are.

    def calls(self) -> Iterator["Call"]:
        for argument in self.arguments:
            if isinstance(argument, Call):
                yield from argument.calls()
        yield self


def names_in(*expressions: Name | Call) -> Iterator[Name]:
    for expression in expressions:
        if isinstance(expression, Name):
            yield expression
        else:
            yield from names_in(*expression.arguments)


class Statement(NamedTuple):
    verb: str  # "knows", "generates", "leaks" or "=".
    names: tuple[Name, ...]
    span: Span
    qualifier: str = ""
    call: Call | None = None


class Principal(NamedTuple):
    name: Name
    statements: tuple[Statement, ...]
    span: Span


class Message(NamedTuple):
    sender: Name
    recipient: Name
    names: tuple[Name, ...]
    guards: tuple[bool, ...]
    span: Span


class Phase(NamedTuple):
    number: int
    span: Span


class Query(NamedTuple):
    kind: str
    names: tuple[Name, ...]
    span: Span
    message: Message | None = None  # Of an authentication query.
    preconditions: tuple[Message, ...] = ()


class Binding(NamedTuple):
    target: Name
    value: Name


class ScenarioEntry(NamedTuple):
    principal: Name
    bindings: tuple[Binding, ...]
    span: Span


class Comment(NamedTuple):
    text: str
    span: Span
    trailing: bool  # After something else on its line.


class Tree(NamedTuple):
    active: bool
    header: Span
    blocks: tuple[Principal | Message | Phase, ...]
    queries: tuple[Query, ...]
    queries_span: Span
    comments: tuple[Comment, ...]
    old_dialect: bool  # Verifpal 0.50's, which has `^`.
    scenarios: tuple[ScenarioEntry, ...] = ()
    scenarios_span: Span | None = None

"""Splits a model into tokens and comments."""

import re
from typing import NamedTuple

from vestigia_nix.protocol.syntax.tree import Comment, ModelError, Span

MAX_BYTES = 1_000_000
MAX_TOKENS = 200_000
MAX_NAME = 256

_TOKEN = re.compile(
    r"[ \t\r\n]*(?:(?P<name>\w+)|(?P<mark>->|→|[][(),=:?^])|(?P<comment>//[^\n]*|/\*.*?\*/)|(?P<other>/\*|.|\Z))",
    re.ASCII | re.DOTALL,
)


class Token(NamedTuple):
    text: str  # Empty at the end of the file.
    span: Span
    is_name: bool
    apart: bool  # After a line break or a comment, either of which ends a list.


def scan(text: str) -> tuple[list[Token], list[Comment]]:
    tokens: list[Token] = []
    comments: list[Comment] = []
    line, commented = 1, False
    for found in _TOKEN.finditer(text):
        kind = found.lastgroup or "other"
        start, end = found.span(kind)
        breaks = text.count("\n", found.start(), start)
        line += breaks
        word, span = found[kind], Span(start, end, line)
        if len(tokens) + len(comments) > MAX_TOKENS:
            raise ModelError(f"the model has more than the limit of {MAX_TOKENS:,} tokens", span)
        if kind == "comment":
            comments.append(Comment(word, span, trailing=bool(tokens) and not breaks))
            line += word.count("\n")
        elif kind == "other":
            if not word:
                break
            raise ModelError("this comment is never closed" if word == "/*" else _unexpected(word), span)
        elif len(word) > MAX_NAME:
            raise ModelError(f"this name is longer than the limit of {MAX_NAME} characters", span)
        else:
            tokens.append(Token("->" if word == "→" else word, span, kind == "name", commented or breaks > 0))
        commented = kind == "comment"
    last = tokens[-1].span if tokens else Span(0, 0, 1)
    tokens.append(Token("", Span(last.end, last.end, last.line), is_name=False, apart=True))
    return tokens, comments


def _unexpected(character: str) -> str:
    shown = f"`{character}`" if character.isascii() and character.isprintable() else f"U+{ord(character):04X}"
    return f"unexpected character {shown}; a name has only ASCII letters, digits and `_`"

"""What is under the cursor: its explanation, its definition, and the words that could stand there."""

import re
from typing import Literal, NamedTuple

from vestigia_nix.protocol.editor.document import Document
from vestigia_nix.protocol.syntax.pretty import Printer
from vestigia_nix.protocol.syntax.tree import Message, Name, Span
from vestigia_nix.protocol.theory import PRIMITIVES, SHARE, Primitive

KEYWORDS = {
    "attacker": "Says whether the attacker is `active` or `passive`.",
    "active": "The attacker reads every message, schedules the sessions, and supplies every unguarded item.",
    "passive": "The attacker reads every message, and changes none.",
    "principal": "Statements that each session of this principal runs once, in order.",
    "knows": "Declares long-term constants, the same in every session.",
    "public": "Every principal has it, and so has the attacker.",
    "private": "A long-term secret, shared by the principals that declare it.",
    "password": "A long-term secret that the attacker can guess, if it can test a guess. Not in Verifpal 1.6.",
    "generates": "Makes fresh secrets, different in each session.",
    "leaks": "Gives these values to the attacker, if the session gets this far.",
    "phase": "A barrier: what follows happens after all that precedes. A session that is still waiting stops for good.",
    "scenarios": "Runs one copy of the model for each entry, in which that principal has other values for some names."
    " Only copies whose keys stay secret answer the queries.",
    "queries": "The properties to decide.",
    "confidentiality": "Fails if the attacker can know some session's copy of the constant.",
    "authentication": "Fails if the recipient accepts a value more often than the sender has sent it as this item:"
    " a forgery, or a replay.",
    "freshness": "Fails if a session accepts and uses a value in which nothing was generated, or a replayed one.",
    "equivalence": "Fails if the values of the constants can differ within one session number.",
    "unlinkability": "Fails if the attacker can tell that two of the values belong together.",
    "precondition": "Restricts the query to executions in which this message is sent, in the session that it is about.",
    "weak": "The attacker can break what this call computes.",
    "forgeable": "The attacker can apply this primitive under this key without having the key.",
    "malleable": "From this ciphertext, the attacker can make others under the same key.",
    "nil": "The empty value, which everybody has.",
}
_SHOWN_RULES = 3


class Completion(NamedTuple):
    label: str
    kind: Literal["primitive", "keyword", "name"]
    detail: str | None = None  # A primitive's parameters.
    documentation: str | None = None


def word_at(document: Document, offset: int) -> tuple[str, Span] | None:
    comments = document.tree.comments if document.tree else ()
    if any(comment.span.start <= offset < comment.span.end for comment in comments):
        return None
    line_start = document.text.rfind("\n", 0, offset) + 1
    for found in re.compile(r"\w+", re.ASCII).finditer(document.text, line_start):
        if found.end() >= offset:
            return (found[0], Span(*found.span(), 0)) if found.start() <= offset else None
    return None


def _names_a_principal(document: Document, span: Span) -> bool:
    """A constant may have the same name as a principal."""
    assert document.tree
    asked = [message for query in document.tree.queries for message in (query.message, *query.preconditions)]
    names = [block.name for block in document.principal_blocks()]
    names += [entry.principal for entry in document.tree.scenarios]
    for message in (*document.tree.blocks, *asked):
        names += (message.sender, message.recipient) if isinstance(message, Message) else ()
    return any(name.span.start == span.start for name in names)


def definition(document: Document, word: str, span: Span) -> Name | None:
    if document.tree and _names_a_principal(document, span):
        return next((block.name for block in document.principal_blocks() if block.name.key == word.capitalize()), None)
    defined = document.constants().get(word.lower())
    return defined[0] if defined else None


def explanation(document: Document, word: str, span: Span) -> str | None:
    """In Markdown."""
    if document.tree and _names_a_principal(document, span):
        return None
    if defined := document.constants().get(word.lower()):
        _, statement, block = defined
        return (
            f"```verifpal\n{Printer().statement(statement)}\n```\nBy {block.name.text}, on line {statement.span.line}."
        )
    if word.upper() in PRIMITIVES:
        return _described(PRIMITIVES[word.upper()])
    return KEYWORDS.get(word.lower())


def _described(row: Primitive) -> str:
    name = f"{row.name}[t]" if row.name == SHARE else row.name
    paragraphs = [f"```verifpal\n{name}({row.parameters}){'?' if row.checkable else ''}\n```", row.summary]
    tables = {
        "Rules": row.reduces,
        "With what is left of `=`, the attacker learns what is right of it": row.opens,
        "If it is declared `weak`, also": row.weak,
        "Once two different calls have the same first two arguments, also": row.reused,
    }
    for title, rules in tables.items():
        if rules:
            more = [f"- and {len(rules) - _SHOWN_RULES} more"] if len(rules) > _SHOWN_RULES else []
            paragraphs.append("\n".join([f"{title}:", *(f"- `{rule}`" for rule in rules[:_SHOWN_RULES]), *more]))
    if row.checkable:
        paragraphs.append("With `?`, a session stops where this fails.")
    if row.capabilities:
        paragraphs.append(f"May be declared {' or '.join(f'`{word}`' for word in row.capabilities)}.")
    return "\n\n".join(paragraphs)


def completions(document: Document) -> list[Completion]:
    """Names come from the bare text, since a model that is being typed seldom parses."""
    code = re.sub(r"//.*|/\*(?s:.*?)(?:\*/|\Z)", "", document.text)
    words = dict.fromkeys(re.findall(r"\w+", code, re.ASCII))
    names = [word for word in words if word.lower() not in KEYWORDS and word.upper() not in PRIMITIVES]
    return [
        *(Completion(row.name, "primitive", row.parameters, row.summary) for row in PRIMITIVES.values()),
        *(Completion(word, "keyword", documentation=text) for word, text in KEYWORDS.items()),
        *(Completion(name, "name") for name in names),
    ]

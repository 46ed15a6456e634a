"""Recursive descent over all dialects. Lists end with their line, which is why no grammar library is used."""

from collections.abc import Callable, Collection
from itertools import count
from typing import NoReturn

from vestigia_nix.protocol.syntax.dialects import require_one_dialect
from vestigia_nix.protocol.syntax.tokens import Token, scan
from vestigia_nix.protocol.syntax.tree import (
    Binding,
    Call,
    Capability,
    Message,
    ModelError,
    Name,
    Phase,
    Principal,
    Query,
    ScenarioEntry,
    Span,
    Statement,
    Tree,
    suggestion,
)
from vestigia_nix.protocol.theory import CAPABILITIES, PRIMITIVES, SHARE

MAX_NESTING = 100
QUERIES = ("confidentiality", "authentication", "freshness", "unlinkability", "equivalence")
_VERBS = ("knows", "generates", "leaks")
_BLOCKS = ("principal", "phase", "queries")
_QUALIFIERS = ("public", "private", "password")
_KEYWORDS = {*QUERIES, *_VERBS, *_BLOCKS, *_QUALIFIERS, "active", "passive", "precondition", "primitive"}
# A word that only some dialects have is an ordinary name in the others, so it is not reserved.
_OF_ONE_DIALECT = ("password", "pw_hash", "shamir_", "threshold_")
_RESERVED = {word.lower() for word in (*_KEYWORDS, *PRIMITIVES, "g") if not word.lower().startswith(_OF_ONE_DIALECT)}
_FREE_IN_OLD_DIALECT = {"g", "pubkey", "dh_kex", "kem_encap", "kem_decap"}


def parse(text: str) -> Tree:
    tree = _Parser(text).model()
    require_one_dialect(tree)
    return tree


class _Parser:
    def __init__(self, text: str) -> None:
        self.tokens, self.comments = scan(text)
        self.position = 0
        self.next = self.tokens[0]
        self.blanks = count()
        self.old_dialect = any(token.text == "^" for token in self.tokens)
        self.reserved = _RESERVED - _FREE_IN_OLD_DIALECT if self.old_dialect else _RESERVED

    def model(self) -> Tree:
        start = self.expect("attacker")
        self.expect("[")
        active = self.word(("active", "passive")) == "active"
        self.expect("]")
        header = self.since(start)
        blocks = [self.block()]
        while self.next.text not in ("queries", "scenarios") or self.second == "->":
            blocks.append(self.block())
        scenarios, scenarios_span = self.scenarios()
        start = self.expect("queries")
        self.expect("[")
        queries = []
        while self.next.text and not self.accept("]"):
            queries.append(self.query())
        if self.next.text:
            raise ModelError("only comments may follow the queries; move this above them", self.next.span)
        span = self.since(start)
        tree = Tree(active, header, tuple(blocks), tuple(queries), span, tuple(self.comments), self.old_dialect)
        return tree._replace(scenarios=scenarios, scenarios_span=scenarios_span)

    def scenarios(self) -> tuple[tuple[ScenarioEntry, ...], Span | None]:
        start = self.next
        if not self.accept("scenarios"):
            return (), None
        self.expect("[")
        entries = []
        while not self.accept("]"):
            entries.append(self.scenario())
            self.accept(",")
        if self.next.text != "queries":
            raise ModelError("a model has one `scenarios` block, which stands just before `queries`", self.next.span)
        return tuple(entries), self.since(start)

    def scenario(self) -> ScenarioEntry:
        start = self.next
        principal = self.principal()
        self.expect("[")
        bindings = []
        while not self.accept("]"):
            target = self.constant()
            self.expect("=")
            bindings.append(Binding(target, self.constant()))
            self.accept(",")
        return ScenarioEntry(principal, tuple(bindings), self.since(start))

    def block(self) -> Principal | Message | Phase:
        start = self.next
        if start.is_name and self.second == "->":
            return self.message()
        if self.accept("phase"):
            self.expect("[")
            number = self.number()
            self.expect("]")
            return Phase(number, self.since(start))
        if start.text == "queries":
            raise ModelError("a model needs a principal before its queries", start.span)
        if not self.accept("principal"):
            self.fail("`principal`, `phase`, `queries` or a message", _BLOCKS)
        name = self.principal()
        self.expect("[")
        statements = []
        while not self.accept("]"):
            statements.append(self.statement())
        return Principal(name, tuple(statements), self.since(start))

    def message(self, *, single: bool = False) -> Message:
        start = self.next
        sender = self.principal()
        self.expect("->")
        recipient = self.principal()
        self.expect(":")
        names, guards = [], []
        while True:
            guards.append(self.accept("["))
            if guards[-1] and not self.touches():
                raise ModelError("no blank may follow the `[` of a guard", self.next.span)
            names.append(self.constant())
            if guards[-1]:
                self.expect("]")
            if single:
                return Message(sender, recipient, tuple(names), tuple(guards), self.since(start))
            self.accept(",")
            starts_block = self.next.text in _BLOCKS or (self.next.text, self.second) == ("scenarios", "[")
            is_item = self.next.text == "[" or (self.next.is_name and not starts_block)
            if self.next.apart or not is_item or self.second == "->":
                return Message(sender, recipient, tuple(names), tuple(guards), self.since(start))

    def statement(self) -> Statement:
        start = self.next

        def ends() -> bool:
            return self.next.apart or self.next.text in _VERBS

        if start.text in _VERBS:
            self.take()
            qualifier = self.word(_QUALIFIERS) if start.text == "knows" else ""
            return Statement(start.text, self.constants(ends), self.since(start), qualifier)
        if not start.is_name or start.text in _BLOCKS or self.second == "->":
            self.fail("a statement or `]`")
        if self.second not in ("=", ",") and suggestion(start.text, _VERBS) and not self.assigns():
            self.fail("a statement", _VERBS)
        names = self.constants(ends)
        self.expect("=")
        call = self.term(1)
        if isinstance(call, Name):
            raise ModelError("the right side of `=` must call a primitive", call.span)
        if call.sharing:
            call = call._replace(sharing=(call.sharing[0], len(names)))
        span = self.since(start)
        self.accept(",")
        return Statement("=", names, span, call=call)

    def assigns(self) -> bool:
        """Whether the names that start here lead to `=` on their line."""
        position = self.position + 1
        while not (token := self.tokens[position]).apart and (token.is_name or token.text == ","):
            position += 1
        return token.text == "="

    def term(self, depth: int) -> Name | Call:
        start = self.next
        if depth > MAX_NESTING:
            raise ModelError(f"calls are nested deeper than the limit of {MAX_NESTING}", start.span)
        if not (start.is_name and self.second in ("(", "[")):
            base = self.constant()
            return self.power(base, start) if self.accept("^") else base
        primitive = self.take().text.upper()
        if primitive not in PRIMITIVES:
            raise ModelError(f"`{start.text}` is not a primitive{suggestion(primitive, PRIMITIVES)}", start.span)
        sharing = (2, 3) if primitive == "SHAMIR_SPLIT" else None
        capabilities: tuple[Capability, ...] = ()
        if primitive == SHARE:
            if not (self.accept("[") and self.next.text.isdigit()):
                raise ModelError(f"say how many shares give the secret, as in `{SHARE}[2](secret)`", self.since(start))
            sharing = (self.number(), 0)
            self.accept(",")
            capabilities = () if self.accept("]") else self.capabilities()
        elif self.accept("["):
            capabilities = self.capabilities()
        self.expect("(")
        arguments = []
        while not self.accept(")"):
            if not self.next.is_name or self.next.text in _VERBS:
                self.fail("an argument or `)`")
            arguments.append(self.term(depth + 1))
            self.accept(",")
        if self.next.text == "?" and not self.touches():
            raise ModelError("`?` must touch the `)` of its call", self.next.span)
        checked = self.accept("?")
        return Call(primitive, tuple(arguments), self.since(start), checked, capabilities, sharing=sharing)

    def power(self, base: Name, start: Token) -> Call:
        exponent = self.constant()
        if exponent.key == "g":
            raise ModelError("`G` cannot be an exponent", exponent.span)
        if self.next.text == "^":
            raise ModelError("write one power at a time: `ga = G^a`, then `ga^b`", self.next.span)
        if base.key == "g":
            return Call("PUBKEY", (exponent,), self.since(start), power=True)
        return Call("DH_KEX", (base, exponent), self.since(start), power=True)

    def capabilities(self) -> tuple[Capability, ...]:
        found: dict[str, Capability] = {}
        while not (found and self.accept("]")):
            start = self.next
            word, phase = self.word(CAPABILITIES), 0
            if word in found:
                raise ModelError(f"`{word}` is given twice", start.span)
            if self.next.text.lower() == "from":
                self.take()
                self.word(("phase",))
                phase = self.number()
            found[word] = Capability(word, phase, self.since(start))
            self.accept(",")
        return tuple(found[word] for word in CAPABILITIES if word in found)

    def query(self) -> Query:
        start = self.next
        if start.text not in QUERIES:
            self.fail("a query or `]`", QUERIES)
        self.take()
        if not (self.touches() and self.accept("?")):
            raise ModelError(f"write `{start.text}?`, with the `?` touching the word", start.span)
        message = self.message(single=True) if start.text == "authentication" else None
        if start.text in ("unlinkability", "equivalence"):
            names = self.constants(lambda: self.next.text in QUERIES or self.second == "?")
        else:
            names = message.names if message else (self.constant(),)
        preconditions = []
        if self.accept("["):
            while not self.accept("]"):
                self.word(("precondition",))
                self.expect("[")
                preconditions.append(self.message(single=True))
                self.expect("]")
        return Query(start.text, names, self.since(start), message, tuple(preconditions))

    def constants(self, ends: Callable[[], bool]) -> tuple[Name, ...]:
        names: list[Name] = []
        while not names or (self.next.is_name and not ends()):
            names.append(self.constant())
            self.accept(",")
        return tuple(names)

    def constant(self) -> Name:
        if not self.next.is_name:
            self.fail("the name of a constant")
        token = self.take()
        key = token.text.lower()
        if key in self.reserved or key.startswith(("attacker", "unnamed")):
            raise ModelError(f"`{token.text}` is reserved, and cannot name a constant", token.span)
        return Name(token.text, f"unnamed_{next(self.blanks)}" if key == "_" else key, token.span)

    def principal(self) -> Name:
        if not self.next.is_name:
            self.fail("the name of a principal")
        token = self.take()
        return Name(token.text, token.text.capitalize(), token.span)

    def number(self) -> int:
        if not self.next.text.isdigit():
            self.fail("a number")
        return int(self.take().text)

    def word(self, choices: tuple[str, ...]) -> str:
        if self.next.text.lower() not in choices:
            self.fail(" or ".join(f"`{choice}`" for choice in choices), choices)
        return self.take().text.lower()

    @property
    def second(self) -> str:
        return self.tokens[self.position + 1].text if self.next.text else ""

    def touches(self) -> bool:
        return self.tokens[self.position - 1].span.end == self.next.span.start

    def take(self) -> Token:
        token = self.next
        self.position += 1
        self.next = self.tokens[self.position]
        return token

    def accept(self, text: str) -> bool:
        found = self.next.text == text
        if found:
            self.take()
        return found

    def expect(self, text: str) -> Token:
        if self.next.text != text:
            self.fail(f"`{text}`", (text,))
        return self.take()

    def since(self, start: Token) -> Span:
        return Span(start.span.start, self.tokens[self.position - 1].span.end, start.span.line)

    def fail(self, wanted: str, choices: Collection[str] = ()) -> NoReturn:
        found = f"`{self.next.text}`" if self.next.text else "the end of the file"
        raise ModelError(f"expected {wanted}, found {found}{suggestion(self.next.text, choices)}", self.next.span)

"""The theory's table as ProVerif's functions, equations and rewrite rules: as much of it as one model needs.

A model's own names are in lower case and have no `'`. Every name that the export adds has a capital or a `'`.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

from vestigia_nix.protocol import sharing, theory
from vestigia_nix.protocol.model import Model
from vestigia_nix.protocol.terms import VARIABLE, Terms
from vestigia_nix.protocol.theory import DESTRUCTORS, JOIN, PARTIAL, PRIMITIVES, REUSED, TUPLE, WEAK, Pattern, Rule

# A tuple is two parts and a list of the others, so that one rule takes a part out of tuples of every width.
_MORE, _END = "More", "End"
COMPUTED = "computed"
_MAX_PARTS = PRIMITIVES[TUPLE].arguments[-1]


def typed(*names: str) -> str:
    return ", ".join(f"{name}: bitstring" for name in names)


def types(count: int) -> str:
    return ", ".join(["bitstring"] * count)


class Signature:
    """Each function is declared when it is first applied, together with what the attacker can do to its terms."""

    def __init__(self, model: Model) -> None:
        self._blinds = model.blinds
        self._weak = {each.call.primitive for each in model.weaknesses if each.capability == WEAK}
        # A forgery is no reuse of a nonce. Where there can be one, sessions certify the ciphertexts that they compute.
        self.certifies = any(
            each.capability == "forgeable" and theory.has_nonce(each.call.primitive, len(each.call.arguments))
            for each in model.weaknesses
        )
        self._sharings = sorted({call.sharing for call in model.calls if call.sharing})
        self._declared: set[str] = set()
        self._constructors = ["const nil: bitstring."]
        self._destructors: list[str] = []
        self._attacker: list[str] = []

    def sections(self) -> dict[str, list[str]]:
        return {
            "Primitives. F'2 is the second output of F, and F3 is F with three arguments.": self._constructors,
            "F'checked stops its session where no rule applies. Without a check, the value is F'stuck.": (
                self._destructors
            ),
            "What else the attacker can do.": self._attacker,
        }

    def apply(self, head: str, args: Sequence[str], *, checked: bool = False) -> str:
        """A call as a principal makes it."""
        if checked or head in DESTRUCTORS:
            return f"{self._destructor(head, len(args), checked=checked)}({', '.join(args)})"
        return self._construct(head, args)

    def permit(self, capability: str, head: str, width: int) -> str:
        """The private function whose term, once the attacker has it, lets it use a weakness."""
        name = f"{capability}'{_name(head, width)}"
        if self._is_new(name):
            self._constructors.append(f"fun {name}(bitstring): bitstring [private].")
            subject = (head, _variables("x", width))
            forged = (head, ("x1", *_variables("y", width)[1:]))
            if capability == "forgeable":
                self._grant(f"forge'{_name(head, width)}", ((name, ("x1",)), *forged[1][1:]), forged)
            elif capability == "malleable":
                self._grant(f"maul'{_name(head, width)}", ((name, (subject,)), subject, *forged[1][1:]), forged)
        return name

    def _is_new(self, name: str) -> bool:
        is_new = name not in self._declared
        self._declared.add(name)
        return is_new

    def _construct(self, head: str, args: Sequence[str]) -> str:
        if head == TUPLE:
            return self._tuple(args, _END)
        if "'" in head:  # One of the export's own, which is declared already.
            return f"{head}({', '.join(args)})"
        name = _name(head, len(args)) + ("'stuck" if head in DESTRUCTORS else "")
        if self._is_new(name):
            self._constructors.append(f"fun {name}({types(len(args))}): bitstring.")
            if wrapper := theory.primitive_of(head).commutes:
                one, other = (self._pattern((head, ((wrapper, (a,)), b))) for a, b in ("ab", "ba"))
                self._constructors.append(f"equation forall {typed('a', 'b')}; {one} = {other}.")
            self._deconstructions(head, len(args))
        return f"{name}({', '.join(args)})"

    def _tuple(self, parts: Sequence[str], rest: str) -> str:
        if self._is_new(TUPLE):
            self._constructors += [
                f"fun {TUPLE}({types(3)}): bitstring [data]. (* Two parts, and a list of the others. *)",
                f"fun {_MORE}({types(2)}): bitstring [data].",
                f"const {_END}: bitstring.",
            ]
        for part in reversed(parts[2:]):
            rest = f"{_MORE}({part}, {rest})"
        return f"{TUPLE}({parts[0]}, {parts[1]}, {rest})"

    def _pattern(self, pattern: Pattern) -> str:
        if isinstance(pattern, str):
            return pattern
        head, parts = pattern[0], [self._pattern(part) for part in pattern[1]]
        if head == TUPLE:  # With at least these parts.
            return self._tuple(parts, "rest" if len(parts) < _MAX_PARTS else _END)
        return self._construct(head, parts)

    def _rewrite(self, name: str, arguments: Sequence[Pattern], result: Pattern) -> str:
        left = f"{name}({', '.join(map(self._pattern, arguments))})"
        variables = dict.fromkeys(re.findall(r"(?<=[( ])(?!nil\b)[a-z]\w*(?=[,)])", left))
        return f"forall {typed(*variables)};\n    {left} = {self._pattern(result)}"

    def _destructor(self, head: str, width: int, *, checked: bool) -> str:
        name = _name(head, width) + ("'checked" if checked else "")
        if self._is_new(name):
            rules = [
                self._rewrite(name, rule.arguments, rule.result or (head, rule.arguments))
                for rule in self._reductions(head, width)
            ]
            if checked:
                self._destructors.append("reduc " + ";\n  ".join(rules) + ".")
            else:
                rules.append(self._rewrite(name, _variables("x", width), (head, _variables("x", width))))
                self._destructors.append(_in_order(name, width, rules))
        return name

    def _reductions(self, head: str, width: int) -> list[Rule]:
        if head == JOIN:
            terms = Terms()
            pieces = tuple(terms.atom(VARIABLE, name) for name in _variables("x", width))
            rules = sharing.join_rules(pieces, self._sharings)
            return [rule for rule in rules if rule.arguments[0][0] != PARTIAL]
        fitting = [rule for rule in theory.reductions(head) if len(rule.arguments) == width]
        return fitting[:1] if fitting[0].arguments[0][0] == TUPLE else fitting  # The narrowest tuple stands for all.

    def _grant(self, name: str, given: Sequence[Pattern], result: Pattern) -> None:
        rule = self._rewrite(name, given, result)
        self._attacker.append(f"reduc {rule}.")

    def _deconstructions(self, head: str, width: int) -> None:
        name = _name(head, width)
        for number, rule in enumerate(theory.deconstructions(head, width), 1):
            subject = (head, rule.arguments)
            needs = rule.needs
            if rule.condition == WEAK:
                if theory.primitive_of(head).name not in self._weak:
                    continue
                needs += ((self.permit(WEAK, head, width), (subject,)),)
            elif rule.condition == REUSED:
                needs += ((self._nonce_reuse(head, width), rule.arguments[:2]),)
            if rule.result and (self._blinds or rule != theory.unblinding(head)):
                self._grant(f"open'{name}'{number}", (subject, *needs), rule.result)
        sizes = sharing.sizes(head)
        if sizes and self._is_new(str(sizes)):
            for number, (given, result) in enumerate(_interpolations(*sizes), 1):
                self._grant(f"join'{sizes[0]}of{sizes[1]}'{number}", given, result)

    def _nonce_reuse(self, head: str, width: int) -> str:
        """Two unequal ciphertexts under one key and nonce give a permit to open and to forge any under that pair."""
        name = _name(head, width)
        permit, compare = f"reused'{name}", f"compare'{name}"
        self._constructors.append(f"fun {permit}({types(2)}): bitstring [private].")
        one, other = ((head, ("k", "n", *_variables(letter, width - 2))) for letter in "xy")
        equal: list[Pattern] = ["c", "c"]
        unequal: list[Pattern] = [one, other]
        if self.certifies:
            equal += ["x", "y"]
            unequal += [(self.permit(COMPUTED, head, width), (each,)) for each in (one, other)]
        rules = [self._rewrite(compare, equal, "nil"), self._rewrite(compare, unequal, (permit, ("k", "n")))]
        self._attacker.append(_in_order(compare, len(equal), rules))
        self._grant(f"forge'reused'{name}", ((permit, ("k", "n")), *one[1][2:]), one)
        return permit


def _name(head: str, width: int) -> str:
    if sizes := sharing.sizes(head):
        return f"SHARE'{head.rpartition('.')[2]}'of'{sizes[1]}'threshold'{sizes[0]}"
    name, _, output = head.partition(".")
    if len(theory.primitive_of(head).arguments) > 1:
        name += str(width)
    return f"{name}'{output}" if output else name


def _variables(letter: str, count: int) -> tuple[str, ...]:
    return tuple(f"{letter}{number}" for number in range(1, count + 1))


def _in_order(name: str, width: int, rules: list[str]) -> str:
    """A destructor for which the first rule that applies decides."""
    return f"fun {name}({types(width)}): bitstring\n  reduc " + "\n  otherwise ".join(rules) + "."


def _interpolations(threshold: int, count: int) -> Iterator[tuple[tuple[Pattern, ...], Pattern]]:
    """What enough shares give. With the secret `k` and the polynomial `p`, the attacker can make every share."""
    shares: list[Pattern] = [(symbol, ("k", "p")) for symbol in sharing.symbols(threshold, count)]
    for chosen in combinations(shares, threshold):
        yield chosen, "k"
        yield tuple(("PUBKEY", (share,)) for share in chosen), ("PUBKEY", ("k",))
    for chosen in combinations(shares, threshold - 1):
        yield ("k", *chosen), "p"

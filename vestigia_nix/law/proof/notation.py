"""Terms in C-like notation, for people. The certificate has their exact form."""

from collections.abc import Mapping

from vestigia_nix.law.front.debug import Name
from vestigia_nix.law.logic.term import Term, to_signed

_LONGEST = 400
_SIGNS = {"mul": "*", "udiv": "/", "sdiv": "/", "urem": "%", "srem": "%", "shl": "<<", "lshr": ">>", "ashr": ">>"}
_SIGNS |= {"band": "&", "bor": "|", "bxor": "^", "eq": "==", "ult": "<", "slt": "<", "concat": "##"}
_DENIALS = {"eq": "!=", "ult": ">=", "slt": ">="}


def number_text(value: int) -> str:
    return hex(value) if abs(value) > 1 << 24 else str(value)


class Notation:
    def __init__(self, names: Mapping[Term, Name]) -> None:
        self.names = names
        self.known: dict[tuple[Term, bool], str] = {}

    def __call__(self, term: Term, *, signed: bool = False) -> str:
        if (term, signed) not in self.known:
            text = self._text(term, signed)
            self.known[term, signed] = text if len(text) <= _LONGEST else text[:_LONGEST] + "..."
        return self.known[term, signed]

    def _inner(self, term: Term, signed: bool = False) -> str:
        text = self(term, signed=signed)
        return f"({text})" if " " in text and term.args and term not in self.names and term.op != "select" else text

    def _denial(self, term: Term) -> str:
        if term.op == "not":
            return self(term.args[0])
        if term.op == "and":
            return " || ".join(
                f"({self._denial(part)})" if part.op == "not" and part.args[0].op == "and" else self._denial(part)
                for part in term.args
            )
        return self._infix(term, _DENIALS[term.op]) if term.op in _DENIALS else f"!{self._inner(term)}"

    def _infix(self, term: Term, sign: str) -> str:
        signed = term.op in ("slt", "sdiv", "srem", "ashr")
        left, right = (
            self(side, signed=signed) if side.op == "sum" and term.width == 1 else self._inner(side, signed)
            for side in term.args
        )
        return f"{left} {sign} {right}"

    def _text(self, term: Term, signed: bool) -> str:
        args = term.args
        if term.op == "const":
            return number_text(to_signed(term.value, term.width) if signed else term.value)
        if term in self.names:
            return self.names[term].text
        match term.op:
            case "var":
                return "?"
            case "not":
                return self._denial(args[0])
            case "and":
                return " && ".join(
                    f"({self(part)})" if part.op == "not" and part.args[0].op == "and" else self(part) for part in args
                )
            case "ite":
                return f"{self._inner(args[0])} ? {self._inner(args[1], signed)} : {self._inner(args[2], signed)}"
            case "sum":
                parts = [
                    (to_signed(factor, term.width), self._inner(part))
                    for part, factor in zip(args, term.value[1], strict=True)
                ]
                texts = [
                    ("-" if by < 0 else "+", name if abs(by) == 1 else f"{number_text(abs(by))} * {name}")
                    for by, name in parts
                ]
                if constant := to_signed(term.value[0], term.width):
                    texts.append(("-" if constant < 0 else "+", number_text(abs(constant))))
                return " ".join(word for pair in texts for word in pair).removeprefix("+ ")
            case "zext" | "sext":
                return self(args[0])
            case "extract":
                shifted = f"({self._inner(args[0])} >> {term.value})" if term.value else self._inner(args[0])
                return f"(uint{term.width}_t){shifted}"
            case "fill":
                return f"{{{self(args[0])}...}}"
            case "store":
                return f"{self._inner(args[0])} with [{self(args[1])}] = {self(args[2])}"
            case "select":
                return f"{self(args[0])}[{self(args[1])}]"
        return self._infix(term, _SIGNS.get(term.op, term.op))

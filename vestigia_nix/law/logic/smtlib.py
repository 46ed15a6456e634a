"""Terms as standard SMT-LIB 2, in the logic QF_ABV."""

from vestigia_nix.law.logic.term import Term, below, to_signed

_NAMES = {"eq": "=", "band": "bvand", "bor": "bvor", "bxor": "bvxor"} | {
    op: op for op in ("not", "and", "ite", "concat", "select")
}


def name_of(term: Term) -> str:
    if term.op != "const":
        return f"t{term.serial}"
    return ("false", "true")[term.value] if term.width == 1 else f"(_ bv{term.value} {term.width})"


def _sort(term: Term) -> str:
    element = "Bool" if term.width == 1 else f"(_ BitVec {term.width})"
    return f"(Array (_ BitVec 64) {element})" if term.array else element


def _sum(term: Term, names: list[str]) -> str:
    constant, coefficients = term.value
    added = [f"(_ bv{constant} {term.width})"] if constant else []
    taken: list[str] = []
    for name, coefficient in zip(names, coefficients, strict=True):
        factor = to_signed(coefficient, term.width)
        product = name if abs(factor) == 1 else f"(bvmul (_ bv{abs(factor)} {term.width}) {name})"
        (added if factor > 0 else taken).append(product)
    total = added.pop() if added else f"(bvneg {taken.pop()})"
    for op, parts in (("bvadd", added), ("bvsub", taken)):
        for part in parts:
            total = f"({op} {total} {part})"
    return total


def _application(term: Term) -> str:
    names = [name_of(argument) for argument in term.args]
    match term.op:
        case "sum":
            return _sum(term, names)
        case "extract":
            return f"((_ extract {term.value + term.width - 1} {term.value}) {names[0]})"
        case "zext" | "sext":
            kind = "zero_extend" if term.op == "zext" else "sign_extend"
            return f"((_ {kind} {term.width - term.args[0].width}) {names[0]})"
    return f"({_NAMES.get(term.op) or 'bv' + term.op} {' '.join(names)})"


def script(formula: Term) -> str:
    """Declares the formula's variables and asserts it."""
    terms = below([formula])
    declarations = [f"(declare-fun {name_of(term)} () {_sort(term)})" for term in terms if term.op == "var"]
    bindings = [f"(let (({name_of(term)} {_application(term)}))" for term in terms if term.args]
    return "\n".join([*declarations, "(assert", *bindings, name_of(formula) + ")" * (len(bindings) + 1)])

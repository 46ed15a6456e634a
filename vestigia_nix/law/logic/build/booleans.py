"""Connectives and if-then-else."""

from collections.abc import Callable

from vestigia_nix.law.logic.term import FALSE, TRUE, Term, node, serial_of

# Longer sums and conjunctions stay nested, so that a chain of n of them is not of size n squared.
MOST_OPERANDS = 12


def not_(term: Term) -> Term:
    if term.op == "const":
        return FALSE if term.value else TRUE
    return term.args[0] if term.op == "not" else node("not", 1, (term,))


def and_(*terms: Term) -> Term:
    parts: set[Term] = set()
    for term in terms:
        if term is FALSE:
            return FALSE
        if term.op == "and" and len(term.args) < MOST_OPERANDS:
            parts.update(term.args)
        elif term is not TRUE:
            parts.add(term)
    if len(parts) < 2:
        return parts.pop() if parts else TRUE
    for part in parts:
        if part.op == "not" and part.args[0] in parts:
            return FALSE
    ordered = sorted(parts, key=serial_of)
    for clause in (
        (part for part in ordered if part.op == "not" and part.args[0].op == "and")
        if len(parts) < MOST_OPERANDS
        else ()
    ):
        denied, others = clause.args[0], (part for part in ordered if part is not clause)
        if any(arg.op == "not" and arg.args[0] in parts for arg in denied.args) or any(
            part.op == "not" and part.args[0] in denied.args for part in ordered
        ):
            return and_(*others)
        if not parts.isdisjoint(denied.args):
            return and_(*others, not_(and_(*(arg for arg in denied.args if arg not in parts))))
    return node("and", 1, tuple(ordered))


def or_(*terms: Term) -> Term:
    return not_(and_(*map(not_, terms)))


def implies(premise: Term, conclusion: Term) -> Term:
    return not_(and_(premise, not_(conclusion)))


def conjuncts(term: Term) -> list[Term]:
    found: dict[Term, None] = {}
    stack = [term]
    while stack:
        part = stack.pop()
        if part not in found:
            found[part] = None
            stack += reversed(part.args) if part.op == "and" else ()
    return [part for part in found if part.op != "and" and part is not TRUE]


def ite(condition: Term, then: Term, otherwise: Term) -> Term:
    if condition.op == "not":
        condition, then, otherwise = condition.args[0], otherwise, then
    if condition.op == "const":
        return then if condition.value else otherwise
    if then.op == "ite" and then.args[0] is condition:
        then = then.args[1]
    if otherwise.op == "ite" and otherwise.args[0] is condition:
        otherwise = otherwise.args[2]
    if then is otherwise:
        return then
    if then.width == 1:
        if then.op == "const":
            return or_(condition, otherwise) if then.value else and_(not_(condition), otherwise)
        if otherwise.op == "const":
            return implies(condition, then) if otherwise.value else and_(condition, then)
    return node("ite", then.width, (condition, then, otherwise), array=then.array)


def map_choices(tree: Term, function: Callable[[Term], Term]) -> Term:
    """Applies a function to each leaf of a tree of if-then-elses."""
    return _mapped(tree, function, {})


def _mapped(term: Term, function: Callable[[Term], Term], done: dict[Term, Term]) -> Term:
    if term not in done and term.op == "ite":
        done[term] = ite(term.args[0], _mapped(term.args[1], function, done), _mapped(term.args[2], function, done))
    elif term not in done:
        done[term] = function(term)
    return done[term]

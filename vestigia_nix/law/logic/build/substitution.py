"""Replaces parts of a term, and simplifies the result."""

from collections.abc import Callable

from vestigia_nix.law.logic.build.arrays import fill, select, splice, store
from vestigia_nix.law.logic.build.bitvectors import binary, concat, extend, extract
from vestigia_nix.law.logic.build.booleans import and_, ite, not_
from vestigia_nix.law.logic.build.comparisons import equal, less
from vestigia_nix.law.logic.build.sums import linear
from vestigia_nix.law.logic.term import Term, below

_PLAIN: dict[str, Callable[..., Term]] = {
    "not": not_, "and": and_, "ite": ite, "eq": equal, "concat": concat, "fill": fill, "store": store, "select": select,
    "splice": splice,
}  # fmt: skip


def rebuild(term: Term, args: list[Term]) -> Term:
    """The same operation on other arguments."""
    op = term.op
    if op in _PLAIN:
        return _PLAIN[op](*args)
    if op == "sum":
        return linear(term.width, zip(args, term.value[1], strict=True), term.value[0])
    if op in ("ult", "slt"):
        return less(args[0], args[1], signed=op == "slt")
    if op == "extract":
        return extract(args[0], term.value, term.width)
    return extend(op, args[0], term.width) if op in ("zext", "sext") else binary(op, *args)


class Substitution(dict[Term, Term]):
    """Replaces the terms that are its keys. It remembers its results, so bind a term before any use of it."""

    def __call__(self, root: Term) -> Term:
        if root not in self:
            for term in below([root], self):
                args = [self[argument] for argument in term.args]
                self[term] = term if tuple(args) == term.args else rebuild(term, args)
        return self[root]

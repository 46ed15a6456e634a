"""Arrays with 64-bit indices."""

from functools import cache

from vestigia_nix.law.logic.build.booleans import ite
from vestigia_nix.law.logic.build.comparisons import equal, less
from vestigia_nix.law.logic.build.sums import add, subtract
from vestigia_nix.law.logic.term import TRUE, Term, node


def fill(element: Term) -> Term:
    return node("fill", element.width, (element,), array=True)


def store(array: Term, index: Term, element: Term) -> Term:
    if array.op == "fill" and array.args[0] is element:
        return array
    if array.op == "store" and array.args[1] is index:
        array = array.args[0]
    return node("store", array.width, (array, index, element), array=True)


def splice(array: Term, start: Term, source: Term, length: Term, source_start: Term) -> Term:
    """The array with a range of elements copied from another."""
    if (array.op == "fill" and array is source) or not length.high:
        return array
    return node("splice", array.width, (array, start, source, length, source_start), array=True)


@cache
def select(array: Term, index: Term) -> Term:
    """Reads through every store, so that a solver only ever sees reads of array variables."""
    while array.op == "store" and index.op == "const" == array.args[1].op and array.args[1] is not index:
        array = array.args[0]
    if array.op == "fill":
        return array.args[0]
    if array.op == "ite":
        return ite(array.args[0], select(array.args[1], index), select(array.args[2], index))
    if array.op == "splice":
        older, start, source, length, source_start = array.args
        into = subtract(index, start)
        return ite(less(into, length), select(source, add(source_start, into)), select(older, index))
    if array.op == "store":
        same = equal(array.args[1], index)
        return array.args[2] if same is TRUE else ite(same, array.args[2], select(array.args[0], index))
    return node("select", array.width, (array, index))

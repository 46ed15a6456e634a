"""Guesses which of a loop's variables are the digits of one number. A wrong guess changes no meaning."""

from collections.abc import Iterator

from vestigia_nix.law.encoding.summary import Event, loops_in, terms_of
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.evaluate import evaluator
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, below, variables

_MOST_TRIALS = 40
_MIDDLING = 16  # A digit that neither carries nor looks like a start.
Digits = dict[Term, Term]  # Each variable, with its value after one iteration.


def numbers_among(digits: Digits, again: Term, body: list[Event]) -> list[list[Term]]:
    """Each is most significant first, and no two share a digit."""
    found, free = [], set(digits)
    for heads in (*sorted(_carrying(digits), key=len, reverse=True), *_assembled(digits, again, body)):
        if len(free.intersection(heads)) == len(heads) > 1:
            free.difference_update(heads)
            found.append(heads)
    return found


def _carrying(digits: Digits) -> Iterator[list[Term]]:
    """Tries an iteration that adds to one variable, and sees where the carry goes as more and more digits are full."""
    ways = {head: way for head, following in digits.items() if (way := _way_to_add(head, following, set())) is not None}
    needs = {head: set(variables([following])) for head, following in digits.items()} if ways else {}
    taken: set[Term] = set()
    for lowest in sorted(ways, key=lambda head: len(ways[head]))[:_MOST_TRIALS]:
        others = [head for head in digits if head is not lowest and {head, lowest} <= needs[head]]
        if lowest in taken or not others:
            continue
        after = list(map(build.Substitution(ways[lowest]), (digits[head] for head in others)))
        run, chain = evaluator(after), [lowest]
        calm = {unknown: _MIDDLING if unknown in digits else 1 for unknown in variables(after) if not unknown.array}
        while True:
            full = calm | {head: head.mask for head in chain}
            before, now = run(full | {lowest: lowest.mask - 1}), run(full)
            raised = [
                h for h, old, new in zip(others, before, now, strict=True) if (old, new) == (_MIDDLING, _MIDDLING + 1)
            ]
            if len(raised := [head for head in raised if head not in chain]) != 1:
                break
            chain.insert(0, raised[0])
        taken.update(chain)
        yield chain


def _way_to_add(head: Term, following: Term, tried: set[Term]) -> dict[Term, Term] | None:
    """Values for the conditions in a tree of choices under which something is added to the variable."""
    if following in tried:
        return None
    tried.add(following)
    if following.op != "ite":
        total = following.args[0] if following.op == "extract" and not following.value else following
        return {} if total.op == "sum" and build.resize(head, total.width) in total.args else None
    for side, value in zip(following.args[1:], (TRUE, FALSE), strict=True):
        if (way := _way_to_add(head, side, tried)) is not None:
            return way | {following.args[0]: value}
    return None


def _assembled(digits: Digits, again: Term, body: list[Event]) -> list[list[Term]]:
    """The loop puts them side by side, and adds to the result, orders it, or hands it to an inner loop."""
    terms = below([again, *terms_of(body), *digits.values()])
    numbers = [operand for term in terms if term.op in ("sum", "ult", "slt") for operand in term.args]
    numbers += [carried.first for loop in loops_in(body) for carried in loop.carried]
    found = ([piece for piece in build.pieces(number) if piece in digits] for number in numbers)
    return sorted(found, key=len, reverse=True)

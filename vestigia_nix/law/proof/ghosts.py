"""Variables that the law does not have but its invariant needs.

A law often saves a nonce, or notes that it has met one. To say that this was the nonce of some earlier counter, an
invariant needs that counter. Nothing reads these variables, so they change no run.
"""

from vestigia_nix.law.encoding.summary import Carried, Loop, Summary, loops_in
from vestigia_nix.law.front.debug import Name
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.build import Substitution
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, below, like, variable, variables
from vestigia_nix.law.proof.obligations import scopes

_MOST_MOMENTS, _MOST_GHOSTS = 2, 3


def add_ghosts(summary: Summary) -> dict[Loop, list[Term]]:
    """Adds them to the summary's loops, and returns for each loop guesses at what they remember."""
    found: dict[Loop, list[Term]] = {loop: [] for loop in loops_in(summary.events)}
    for loop, scope in scopes(summary.events).items():
        moments = [(when, saved) for when, saved in _moments(loop).items() if _scrambles([when, *saved.values()])]
        for when, saved in moments[:_MOST_MOMENTS]:
            facts = [build.equal(head, value) for head, value in saved.items()] + build.conjuncts(when)
            facts = [fact for fact in facts if scope.issuperset(variables([fact]))]
            mentioned = set(variables(facts))
            sources = [c for c in loop.carried if c.head in mentioned and c.head not in saved and c.head.width > 1]
            if not 0 < len(sources) <= _MOST_GHOSTS or any(source.head.array for source in sources):
                continue
            happened, then = variable(1), Substitution()
            summary.names[happened] = Name("saved")
            loop.carried.append(Carried(happened, FALSE, build.or_(happened, when)))
            for head, first, _ in sources:
                ghost = then[head] = like(head)
                summary.names[ghost] = Name(f"when_saved({summary.names[head].text})", summary.names[head].signed)
                loop.carried.append(Carried(ghost, first, build.ite(when, head, ghost)))
            steady = (
                fact for fact in facts if not any(c.head.width == 1 for c in loop.carried if c.head in below([fact]))
            )
            found[loop].append(build.implies(happened, then(build.and_(*steady))))
    return found


def _scrambles(terms: list[Term]) -> bool:
    """Templates already speak of a value that is saved as it is."""
    return any(term.op in ("bxor", "concat", "mul") for term in below(terms))


def _moments(loop: Loop) -> dict[Term, dict[Term, Term]]:
    """The conditions under which an iteration overwrites variables or sets a flag for good, with the new values."""
    found: dict[Term, dict[Term, Term]] = {}
    for head, _, following in loop.carried:
        if head.width == 1 and Substitution({head: TRUE})(following) is TRUE:
            found.setdefault(Substitution({head: FALSE})(following), {})
        elif following.op == "ite" and not head.array:
            conditions, value = [], following
            while value.op == "ite" and head in value.args[1:]:
                keeps = value.args[1] is head
                conditions.append(build.not_(value.args[0]) if keeps else value.args[0])
                value = value.args[1 + keeps]
            if conditions and head not in below([value]):
                found.setdefault(build.and_(*conditions), {})[head] = value
    return dict(sorted(found.items(), key=lambda moment: -len(moment[1])))

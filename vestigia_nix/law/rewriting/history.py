"""Adds history variables: what a loop's counters were when it met the watched value. No run reads them.

They serve where the counter cannot be worked out from the nonce. The invariant then says that the watched value is the
nonce of that earlier counter, and the solver is left to see that a later counter gives another.
"""

from dataclasses import replace

from vestigia_nix.law.encoding.summary import CarriedVariable, Check, Fault, Loop, Summary, bound_by
from vestigia_nix.law.front.debug import Name
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.build import Substitution
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, const, like, mixes_bits, variables

_MOST_COUNTERS = 4


def with_history(summary: Summary) -> Summary:
    """It is the same object if no outermost loop has a use for any."""
    names = dict(summary.names)
    events = [_remembering(event, names) if isinstance(event, Loop) else event for event in summary.events]
    return summary if events == summary.events else replace(summary, events=events, names=names)


def _remembering(loop: Loop, names: dict[Term, Name]) -> Loop:
    changing, heads = set(bound_by(loop)), [carried.head for carried in loop.carried]
    for flag, first, following in loop.carried:
        if first is not FALSE or Substitution({flag: TRUE})(following) is not TRUE:
            continue
        raised = Substitution({flag: FALSE})(following)
        facts = [fact for fact in build.conjuncts(raised) if changing.intersection(variables([fact])) <= set(heads)]
        counters = [head for head in variables(facts) if head in heads]
        if not mixes_bits(facts) or not 0 < len(counters) <= _MOST_COUNTERS or any(head.array for head in counters):
            continue
        earlier = {head: like(head) for head in counters}
        names |= {then: Name(f"when_seen({names[head].text})", names[head].signed) for head, then in earlier.items()}
        carried = [
            CarriedVariable(then, const(0, then.width), build.ite(raised, head, then)) for head, then in earlier.items()
        ]
        # This holds by construction. As a check, it is proved like any other, and becomes a candidate invariant.
        claim = build.implies(flag, Substitution(earlier)(build.and_(*facts)))
        check = Check(build.not_(claim), Fault.UNSUPPORTED, "a history variable is wrong", (loop.site,), list, claim)
        loop = replace(loop, carried=loop.carried + carried, body=[check, *loop.body])
    return loop

"""What a session can pass on without knowing: an over-estimate of the values of its variables.

A session that decrypts something and publishes it could, for all its own text says, publish any secret. But a value
that the attacker does not know reached the session inside a term that the attacker could not build, and so took from
some session's output. Following such terms back leaves few values, and stops the search from regressing without end.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from vestigia_nix.protocol.search.sources import Sources
from vestigia_nix.protocol.search.unify import Equations
from vestigia_nix.protocol.terms import VARIABLE, Term, is_transparent
from vestigia_nix.protocol.theory import WEAK, primitive_of

Path = tuple[tuple[Term, int], ...]  # Calls, each with the position of the next.


class Held(NamedTuple):
    """A term of some session, with the inputs that its variables come from."""

    term: Term
    inputs: tuple[Term, ...]


Extracted = Mapping[str, Iterable[Held]]  # By head.


class Flow:
    def __init__(self, sources: Sources) -> None:
        self.unifier, self.abstraction, self.nonces = sources.unifier, sources.abstraction, sources.nonces
        self.anything = Held(self.unifier.terms.atom(VARIABLE, "anything"), ())
        self._forged = {each.call.primitive for each in sources.strands.model.weaknesses if each.capability != WEAK}
        self._values: dict[Held, dict[Held, None]] = {self.anything: {self.anything: None}}
        self._settled = 1

    def values(self, variable: Held) -> list[Held]:
        """The terms, as found so far, that a variable can be an instance of while the attacker does not know it."""
        return list(self._values.setdefault(variable, {}))

    def alternatives(self, held: Held) -> list[Held]:
        """What a variable or a pending call may turn out to be. A variable among them stands for a known value."""
        found = {held: None}
        queue = [held]
        for each in queue:
            term = each.term
            if term.head == VARIABLE:
                more = self.values(each)
            else:
                more = (
                    [self.under(x, each) for x in self.unifier.narrowings(term.head, term.args)] if term.pending else []
                )
            queue += [other for other in more if other not in found]
            found.update(dict.fromkeys(more))
        return list(found)

    def size(self) -> int:
        return sum(1 + len(values) for values in islice(self._values.values(), self._settled, None))

    def grow(self, extracted: Extracted) -> None:
        """One round towards the least fixed point, given all that the attacker may take out of outputs."""
        for variable, values in list(islice(self._values.items(), self._settled, None)):
            self.unifier.terms.checkpoint()
            values.update(dict.fromkeys(list(self._candidates(variable, extracted))))

    def is_settled(self) -> bool:
        return self._settled == len(self._values)

    def settle(self) -> None:
        """The variables met so far have reached their fixed point."""
        self._settled = len(self._values)

    def under(self, equations: Equations, held: Held) -> Held:
        solved = self.unifier.empty.then(equations)
        return Held(solved.apply(held.term), solved.all(held.inputs))

    def _candidates(self, variable: Held, extracted: Extracted) -> Iterator[Held]:
        """A secret reaches a variable inside a larger term, which the attacker took from some output as a whole."""
        path = self._shortest_path(variable)
        if path is None:
            yield self.anything
            return
        for start, (call, position) in enumerate(path):  # Each call on the path may be that term.
            if is_transparent(call):  # Whoever knows this one knows the next one too.
                continue
            for held in (*extracted.get(call.head, ()), *extracted.get(VARIABLE, ())):
                yield from self._follow(held, path[start:])
                if position == 0 and self.abstraction.may_unblind(held.term, call):
                    yield from self._follow(Held(held.term.args[0], held.inputs), path[start + 1 :])

    def _bypasses(self, call: Term, position: int) -> bool:
        """Whether the attacker might make the call without knowing this argument."""
        row = primitive_of(call.head)
        is_forged = position == 0 and row.name in self._forged
        return bool(row.commutes) or is_forged or (position < 2 and self.nonces.reuse(call) is not None)

    def _follow(self, start: Held, path: Path) -> Iterator[Held]:
        """What may lie at the end of a path. Sessions can pass a value round in a circle."""
        seen, stack = set(), [(start, 0)]
        while stack:
            held, depth = place = stack.pop()
            if place in seen:
                continue
            seen.add(place)
            term = held.term
            if held is self.anything or (depth == len(path) and term.head != VARIABLE):
                yield held
            elif term.head == VARIABLE:
                stack += [(value, depth) for value in self.values(held)]
            elif term.pending:
                stack += [(self.under(each, held), depth) for each in self.unifier.narrowings(term.head, term.args)]
            elif self.abstraction.may_unify_rigidly(term, path[depth][0]):
                stack.append((Held(term.args[path[depth][1]], held.inputs), depth + 1))

    def _shortest_path(self, variable: Held) -> Path | None:
        """From an input down to the variable, through calls that cannot reduce and that the attacker cannot bypass."""
        paths: dict[Term, Path] = dict.fromkeys(variable.inputs, ())
        queue = list(paths)
        for term in queue:
            if term is variable.term:
                return paths[term]
            for position, argument in enumerate(() if term.pending else term.args):
                is_new = argument.variables & variable.term.variables and argument not in paths
                if is_new and not self._bypasses(term, position):
                    paths[argument] = (*paths[term], (term, position))
                    queue.append(argument)
        return None

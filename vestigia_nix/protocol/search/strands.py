"""Each session as a strand of symbolic terms, with a variable for every item that the attacker supplies."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from vestigia_nix.protocol.model import DECLARE, LEAK, RECEIVE, SEND, Model, Step
from vestigia_nix.protocol.search.unify import Equations, Substitution, Unifier
from vestigia_nix.protocol.syntax.tree import Call
from vestigia_nix.protocol.terms import VARIABLE, Term
from vestigia_nix.protocol.theory import PARTIAL, has_nonce

Check = tuple[str, tuple[Term, ...]]


class Point(NamedTuple):
    """A session that has run `done` steps."""

    role: str
    session: int
    done: int


class Output(NamedTuple):
    term: Term
    point: Point
    step: Step
    inputs: tuple[Term, ...]  # What the attacker has supplied to the session by then.
    choices: tuple[Check, ...] = ()  # The checks before it that can pass in several ways.


@dataclass
class Strand:
    # These two do not assume that any check passes, so they also describe a session that stops.
    values: dict[str, Term]
    checks: dict[int, list[Check]] = field(default_factory=dict)
    # A check that can pass in just one way is solved once, here, and the later terms assume its solution.
    equations: dict[int, Equations] = field(default_factory=dict)
    choices: dict[int, list[Check]] = field(default_factory=dict)  # The other checks, which the search must solve.
    outputs: list[Output] = field(default_factory=list)
    with_nonce: list[Output] = field(default_factory=list)  # The calls with a nonce, whether or not they are published.
    dealt: list[list[Output]] = field(default_factory=list)  # The shares of each sharing.
    partials: dict[int, list[Term]] = field(default_factory=dict)  # The partial signatures of a step.
    is_stopped: bool = False  # At a check that nothing passes, so that it has no later outputs.


class Strands:
    def __init__(self, model: Model, unifier: Unifier, earliest: Callable[[Term], int] = lambda term: 0) -> None:
        """`earliest` is a phase before which the attacker cannot supply a term. It rules out ways to pass checks."""
        self.earliest = earliest
        self.model, self.unifier, self.terms = model, unifier, unifier.terms
        self._sessions: dict[int, dict[str, Strand]] = {}

    def of(self, session: int) -> dict[str, Strand]:
        if session not in self._sessions:
            self._sessions[session] = self._unfold(session)
        return self._sessions[session]

    def value(self, role: str, session: int, name: str) -> Term:
        return self.of(session)[role].values[name]

    def _unfold(self, session: int) -> dict[str, Strand]:
        model, terms = self.model, self.terms
        public = model.public_values(terms)
        strands = {role: Strand(dict(public)) for role in model.roles}
        refined = {role: dict(public) for role in model.roles}
        inputs: dict[str, tuple[Term, ...]] = dict.fromkeys(model.roles, ())
        choices: dict[str, tuple[Check, ...]] = dict.fromkeys(model.roles, ())
        for step in model.steps:
            strand, values = strands[step.role], refined[step.role]
            point = Point(step.role, session, step.place + 1)
            if step.action == DECLARE:
                for name in step.names:
                    strand.values[name] = values[name] = model.atom(terms, name, step.role, session)
            elif step.action == RECEIVE:
                for name in step.names:
                    if name in step.exposed:
                        strand.values[name] = values[name] = terms.atom(VARIABLE, f"{step.role}.{name}", session)
                        inputs[step.role] += (values[name],)
                    else:
                        strand.values[name], values[name] = strands[step.peer].values[name], refined[step.peer][name]
                if any(values[name].variables for name in step.guarded):
                    inputs[step.role] = tuple(dict.fromkeys(inputs[step.role] + inputs[step.peer]))
            elif step.action in (SEND, LEAK) and not strand.is_stopped:
                for name in step.names:
                    strand.outputs.append(Output(values[name], point, step, inputs[step.role], choices[step.role]))
            elif step.call:
                strand.checks[step.place] = self._assign(step, strand, strand.values)[0]
                checks, with_nonce = self._assign(step, strand, values)
                solved = self._solve(step, strand, checks, inputs[step.role])
                choices[step.role] += tuple(strand.choices.get(step.place, ()))
                if solved.bindings:
                    choices[step.role] = tuple((head, solved.all(args)) for head, args in choices[step.role])
                    strand.equations[step.place] = tuple(solved.bindings.items())
                    values = refined[step.role] = {name: solved.apply(value) for name, value in values.items()}
                    inputs[step.role] = solved.all(inputs[step.role])
                if not strand.is_stopped:
                    strand.with_nonce += [Output(solved.apply(x), point, step, inputs[step.role]) for x in with_nonce]
                    if step.call.sharing:
                        strand.dealt.append([Output(values[x], point, step, inputs[step.role]) for x in step.names])
        return strands

    def _solve(self, step: Step, strand: Strand, checks: list[Check], inputs: tuple[Term, ...]) -> Substitution:
        solved = self.unifier.empty
        for head, args in checks:
            solutions = self.unifier.narrowings(head, solved.all(args))
            if len(solutions) > 1:
                given = solved.all(inputs)
                solutions = [each for each in solutions if self._can_supply(given, each, step.phase)]
            if len(solutions) == 1:
                solved = solved.then(solutions[0])
            else:
                strand.choices.setdefault(step.place, []).append((head, args))
                strand.is_stopped |= not solutions
        return solved

    def _can_supply(self, inputs: tuple[Term, ...], solution: Equations, phase: int) -> bool:
        return all(self.earliest(term) <= phase for term in self.unifier.empty.then(solution).all(inputs))

    def _assign(self, step: Step, strand: Strand, values: dict[str, Term]) -> tuple[list[Check], list[Term]]:
        """Evaluates a step, and gives its checks and its calls with a nonce."""
        checks, with_nonce = [], []

        def note(call: Call, args: tuple[Term, ...]) -> None:
            if head := step.head_of_check(call):
                checks.append((head, args))
            elif has_nonce(call.primitive, len(args)):
                with_nonce.append(self.terms.call(call.primitive, args))
                if call.primitive == PARTIAL:
                    strand.partials.setdefault(step.place, []).append(with_nonce[-1])

        assert step.call
        values |= self.terms.outputs(step.call, self.terms.arguments(step.call, values, note), step.names)
        return checks, with_nonce

"""Decides a model's queries: runs their searches in turn, and has the checker replay whatever they find."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from itertools import repeat
from typing import Literal, NamedTuple

from vestigia_nix.protocol.model import NEVER, Model
from vestigia_nix.protocol.questions import Question, questions
from vestigia_nix.protocol.replay.execution import Trace
from vestigia_nix.protocol.replay.queries import replay
from vestigia_nix.protocol.search.explore import Scout, Search
from vestigia_nix.protocol.search.injectivity import counterexamples
from vestigia_nix.protocol.search.space import Space
from vestigia_nix.protocol.search.violations import Violations, violations
from vestigia_nix.protocol.sharing import TooManyChoices
from vestigia_nix.protocol.shrink import shrink
from vestigia_nix.protocol.syntax.tree import Query
from vestigia_nix.protocol.terms import PASSWORD, Terms

MAX_SESSIONS = 16
_SEARCHED_IN_FULL = 2  # The sessions that are searched to the end, when no bound is given.
# The effort spent past the bound, in states and not in seconds, so that a report never depends on the machine.
_STATES_FOR_A_VERDICT = 10_000
_STATES_FOR_A_REMARK = 1_000  # For a side search, as for an attack past --sessions or for a simpler story.
_MOST_SESSIONS_SEARCHED = 20
_STATES_BEFORE_SCOUTING = 500
_MOST_SESSIONS_SCOUTED = 4
_STEPS_PER_TURN = 200  # Of one query, before the next has its turn.


class Options(NamedTuple):
    sessions: int | None = None  # The bound that a query may hold within. Without one, it must be proved.
    depth: int | None = None
    timeout: float = 120
    allow_replays: bool = False
    peers: Literal["any", "fixed"] = "any"
    auto_queries: bool = False
    codes_only: bool = False  # Skips what cannot change a result code, such as shrinking attacks and telling them.


class Status(StrEnum):
    ATTACK = "attack"
    HOLDS = "holds"
    UNDECIDED = "undecided"


@dataclass
class Outcome:
    query: Query
    question: Question | None = None
    status: Status = Status.UNDECIDED
    is_final: bool = False  # No more work is planned on it.
    unbounded: bool = False
    searched: int = 0  # No attack has this many sessions or fewer.
    trace: Trace | None = None  # If the query holds, this is an attack with more sessions than were asked for.
    unconfirmed: bool = False  # The checker rejected a trace of the search, so one of the two is wrong.
    too_many_choices: bool = False
    trusts_password_hashes: bool = False  # It holds, but might not if guesses could be tested through `PW_HASH`.


class Decider:
    def __init__(self, model: Model, terms: Terms, options: Options) -> None:
        self.model, self.terms, self.options = model, terms, options

    @cached_property
    def space(self) -> Space:
        return Space(self.model, self.terms)

    def decide(self, outcomes: list[Outcome]) -> Iterator[Outcome | None]:
        """Yields each outcome once it is final, and None often, so that the caller can stop.

        The queries take turns, so that no hard one keeps the others waiting.
        """
        running = [(outcome, self._work(outcome)) for outcome in outcomes]
        while running:
            for outcome, work in running:
                try:
                    for _ in range(_STEPS_PER_TURN):
                        next(work)
                        yield None
                    self.space.tidy()
                except (StopIteration, TooManyChoices) as end:
                    outcome.is_final, outcome.too_many_choices = True, isinstance(end, TooManyChoices)
                    yield outcome
            running = [(outcome, work) for outcome, work in running if not outcome.is_final]

    def _work(self, outcome: Outcome) -> Iterator[None]:
        assert outcome.question
        yield from self._search(outcome, outcome.question)
        if self.options.codes_only:
            return
        if outcome.trace and outcome.status is Status.ATTACK:
            if any(self.model.roles[turn.role].suffix for turn in outcome.trace.turns) and self._with_fixed_peers:
                yield from self._prefer_fixed_peers(outcome, outcome.question, self._with_fixed_peers)
            for smaller in shrink(self.model, self.terms, outcome.question, outcome.trace):
                outcome.trace = smaller
                yield
        elif outcome.status is Status.HOLDS and self._with_fast_hashes:
            outcome.trusts_password_hashes = True
            second = Outcome(outcome.query)
            yield from self._with_fast_hashes._search(second, outcome.question)
            outcome.trusts_password_hashes = second.status is not Status.HOLDS

    @cached_property
    def _with_fixed_peers(self) -> Space | None:
        """For the model without the scenarios that were made for it, if there are any."""
        if not any(scenario.made for scenario in self.model.scenarios):
            return None
        roles = {key: role for key, role in self.model.roles.items() if not role.suffix}
        steps = [step for step in self.model.steps if step.role in roles]
        weaknesses = [each for each in self.model.weaknesses if each.role in roles]
        model = replace(self.model, roles=roles, steps=steps, weaknesses=weaknesses, scenarios=self.model.scenarios[:1])
        return Space(model, self.terms)

    def _prefer_fixed_peers(self, outcome: Outcome, question: Question, space: Space) -> Iterator[None]:
        """Looks for an attack without a dishonest peer, which makes a better story even if it takes more sessions."""
        assert outcome.trace
        (fixed,) = questions(replace(space.model, queries=(outcome.query,)), allow_replays=self.options.allow_replays)
        search = Search(space, violations(space, fixed), self.options.depth)
        most = self.options.sessions or 2 * outcome.trace.sessions
        for _ in range(_STATES_FOR_A_REMARK):
            if (search.level or NEVER) > most or any(self._is_attack(outcome, question, x) for x in search.step()):
                return
            yield

    @cached_property
    def _with_fast_hashes(self) -> "Decider | None":
        """For the same model with `PW_HASH` as an ordinary hash, if it has both that and a password."""
        has_password = any(constant.kind == PASSWORD for constant in self.model.constants.values())
        if not (has_password and any(call.primitive == "PW_HASH" for call in self.model.calls)):
            return None
        model = replace(self.model, trusts_password_hashes=False)
        return Decider(model, self.terms, self.options._replace(codes_only=True))

    def _search(self, outcome: Outcome, question: Question) -> Iterator[None]:
        """Searches every case up to the bound on the sessions, and then goes on for a fixed number of states."""
        bound = self.options.sessions
        budget = _STATES_FOR_A_VERDICT
        if bound:  # The verdict is known by then. Going on may still find a proof, or an attack to warn of.
            budget = 0 if self.options.codes_only else _STATES_FOR_A_REMARK
        unwanted = violations(self.space, question)
        search, full_budget = Search(self.space, unwanted, self.options.depth), budget
        scout = self._scout(unwanted)
        while (level := search.level) is not None:
            if not outcome.unconfirmed:
                outcome.searched = max(outcome.searched, min(level - 1, bound or level))
                if bound and level > bound:
                    outcome.status = Status.HOLDS
            if level > (bound or _SEARCHED_IN_FULL):
                is_first_past_bound = budget == full_budget > 0
                if is_first_past_bound and (yield from self._is_injective(question)):
                    break
                budget -= 1
                if budget < 0 or level > _MOST_SESSIONS_SEARCHED:
                    return
            if any(self._is_attack(outcome, question, trace) for trace in search.step() + next(scout)):
                return
            yield
        if not outcome.unconfirmed:
            outcome.status, outcome.unbounded = Status.HOLDS, True

    def _scout(self, unwanted: Violations) -> Iterator[list[Trace]]:
        """For each step of the main search, the traces of a `Scout`. It starts late, and takes every fourth step."""
        yield from repeat([], _STATES_BEFORE_SCOUTING)
        scout = Scout(
            self.space, unwanted, self.options.depth, min(self.options.sessions or MAX_SESSIONS, _MOST_SESSIONS_SCOUTED)
        )
        while scout.level is not None:
            yield from (scout.step(), [], [], [])
        yield from repeat([])

    def _is_attack(self, outcome: Outcome, question: Question, trace: Trace) -> bool:
        """Has the checker replay a trace, and keeps it if it is an attack of the kind that was asked for."""
        confirmed = replay(self.model, self.terms, question, trace)
        if not confirmed:
            outcome.unconfirmed |= not trace.tentative
            return False
        if self.options.depth is not None and confirmed[0].nesting > self.options.depth:
            return False
        outcome.trace = trace
        if trace.sessions <= (self.options.sessions or trace.sessions):
            outcome.status = Status.ATTACK
        return True

    def _is_injective(self, question: Question) -> Generator[None, None, bool]:
        """Whether an authentication query is proved by tying each acceptance to a send of its own."""
        for claim in question.claims:
            if not (claim.sends and claim.holders[0] in claim.acceptors):
                return False
            for unwanted in counterexamples(self.space, claim):
                if (yield from self._is_impossible(unwanted)):
                    break
            else:
                return False
        forgeries = question._replace(claims=tuple(claim._replace(acceptors=()) for claim in question.claims))
        return (yield from self._is_impossible(violations(self.space, forgeries)))

    def _is_impossible(self, unwanted: Violations) -> Generator[None, None, bool]:
        """Whether a short search proves that no execution has these violations."""
        search = Search(self.space, unwanted)
        for _ in range(_STATES_FOR_A_REMARK):
            if search.level is None:
                return True
            if search.level > MAX_SESSIONS or search.step():
                break
            yield
        return False

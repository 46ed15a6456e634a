"""Puts outcomes into the report's terms: what each verdict rests on, each attack's story, doubts and warnings."""

from collections.abc import Iterator
from hashlib import sha256
from typing import cast

from vestigia_nix.protocol.decide import Options, Outcome, Status
from vestigia_nix.protocol.model import NEVER, Model, Scenario
from vestigia_nix.protocol.replay.queries import REPLAYED, replay
from vestigia_nix.protocol.sharing import MAX_CHOICES
from vestigia_nix.protocol.story import dishonest_sessions, tell
from vestigia_nix.protocol.syntax.pretty import Printer
from vestigia_nix.protocol.terms import Terms
from vestigia_nix.report.excerpt import excerpt
from vestigia_nix.report.model import TIMEOUT, TOOL_FAILURE, Notice, Reason
from vestigia_nix.report.protocol import (
    ATTACKER,
    ActorStep,
    AttackStep,
    ProtocolCoverage,
    ProtocolFinding,
    ProtocolReport,
    QueryKind,
    QueryResult,
)

FIXED_PEER = "fixed-peer"
_DIGITS = {Status.ATTACK: "1", Status.HOLDS: "0", Status.UNDECIDED: "?"}


class Reporter:
    def __init__(self, model: Model, terms: Terms, options: Options, file: str, text: str) -> None:
        self.model, self.terms, self.options, self.file, self.lines = model, terms, options, file, text.split("\n")

    def report(self, outcomes: list[Outcome]) -> ProtocolReport:
        model, options = self.model, self.options
        assumptions = list(dict.fromkeys(Printer().expression(each.call) for each in model.weaknesses))
        coverage = ProtocolCoverage(
            attacker="active" if model.active else "passive",
            sessions=options.sessions,
            depth=options.depth,
            method="symbolic backward search; each attack replayed by a separate checker",
            assumptions=assumptions,
            peers="scenarios" if model.tree.scenarios else options.peers,
            scenarios=[_described(each, number) for number, each in enumerate(model.scenarios, 1) if each.text],
            replays="allowed" if options.allow_replays else "attacks",
        )
        return ProtocolReport(
            subject=self.file,
            findings=[finding for outcome in outcomes if (finding := self.finding(outcome))],
            reasons=list(self.reasons(outcomes)),
            warnings=list(self.warnings(outcomes)),
            coverage=coverage,
            code="".join(outcome.query.kind[0] + _DIGITS[outcome.status] for outcome in outcomes),
            queries=list(map(self.result, outcomes)),
        )

    def reasons(self, outcomes: list[Outcome]) -> Iterator[Reason]:
        for outcome in outcomes:
            query = f"`{Printer().question(outcome.query)}`"
            if outcome.status is Status.ATTACK:
                continue
            if outcome.unconfirmed:
                yield Reason(TOOL_FAILURE, f"the checker rejected a trace for {query}; please report this model")
            elif outcome.status is Status.UNDECIDED and outcome.too_many_choices:
                problem = f"the attacker can fill a THRESHOLD_JOIN in over {MAX_CHOICES:,} ways"
                yield Reason("unsupported", f"{query} is undecided: {problem}; guard some of its pieces")
            elif outcome.status is Status.UNDECIDED and outcome.is_final:
                found = f"{query} has no attack with {_sessions(outcome.searched)}, but is not proved for more"
                yield Reason("unproved", f"{found}; --sessions {min(outcome.searched, 16)} accepts that bound")
            elif outcome.question and outcome.question.vacuity and outcome.query in self.model.tree.queries:
                # Only a written query: nobody could remove one that --auto-queries made.
                problem = f"{query} cannot fail, since {outcome.question.vacuity}"
                yield Reason("vacuous", f"{problem}; use or send what it names, or remove the query")
        if not all(outcome.is_final for outcome in outcomes):
            left = sum(outcome.status is Status.UNDECIDED for outcome in outcomes)
            state = f"with {left} of {len(outcomes)} queries undecided" if left else "while finishing the report"
            message = f"stopped after {self.options.timeout:g} s, {state}"
            yield Reason(TIMEOUT, f"{message}; raise --timeout, or accept a lower bound with --sessions")
        # Lowe's attack would go unseen. That matters to each query that holds, since --expect may rely on it.
        for name in self.model.unpinned if any(each.status is Status.HOLDS for each in outcomes) else ():
            problem = f"{name} talks to a long-term key that no guard pins, so no dishonest peer could be made for it"
            yield Reason(FIXED_PEER, f"{problem}; write `scenarios`, or accept that with --peers fixed")
        if not outcomes:
            yield Reason("no-queries", "the model has no queries, so nothing was checked; --auto-queries makes some")

    def warnings(self, outcomes: list[Outcome]) -> Iterator[Notice]:
        for line, message in dict.fromkeys(self.model.warnings):
            yield Notice("honest-run", f"{self.file}:{line}: {message}")
        for outcome in (each for each in outcomes if each.status is Status.HOLDS):
            query = f"{self.file}:{outcome.query.span.line}: `{Printer().question(outcome.query)}`"
            if outcome.trace:
                bound = f"past the bound of {outcome.searched}; leave out --sessions to see it"
                yield Notice(
                    "attack-past-bound", f"{query} has an attack with {_sessions(outcome.trace.sessions)}, {bound}"
                )

    def result(self, outcome: Outcome) -> QueryResult:
        holds = outcome.status is Status.HOLDS
        return QueryResult(
            query=Printer().question(outcome.query),
            line=outcome.query.span.line,
            status=outcome.status.value,
            proof=("unbounded" if outcome.unbounded else "bounded") if holds else None,
            coverage=self.coverage(outcome),
        )

    def coverage(self, outcome: Outcome) -> str:
        """What a verdict rests on, in words."""
        if outcome.trace and outcome.status is Status.ATTACK:
            return f"confirmed by the checker, with {_sessions(outcome.trace.sessions)}"
        if outcome.status is Status.UNDECIDED and not outcome.searched:
            return "not searched in full"
        if outcome.status is Status.UNDECIDED:
            scope = f"no attack with {_sessions(outcome.searched)}"
        elif outcome.unbounded:
            scope = "proved for any number of sessions"
        else:
            scope = f"searched in full for {_sessions(outcome.searched)}"
        return ", ".join([scope, *self._qualifications(outcome)])

    def _qualifications(self, outcome: Outcome) -> Iterator[str]:
        options, scenarios = self.options, self.model.scenarios
        if any(scenario.corrupt_from < NEVER for scenario in scenarios):
            yield "with dishonest peers"
        elif self.model.active:
            yield "with fixed peers"
        if options.allow_replays and outcome.query.kind in ("authentication", "freshness"):
            yield "allowing replays"
        if options.depth is not None:
            yield f"with at most {options.depth} substituted and nested at most {options.depth} deep"
        if outcome.trusts_password_hashes:
            yield "if PW_HASH stops guessing"
        if outcome.trace:
            yield f"BUT an attack with {_sessions(outcome.trace.sessions)} exists"
        elif outcome.question and outcome.question.vacuity:
            yield f"but only because {outcome.question.vacuity}"

    def finding(self, outcome: Outcome) -> ProtocolFinding | None:
        if not (outcome.status is Status.ATTACK and outcome.question and outcome.trace):
            return None
        query, is_replay, has_dishonest_peer = outcome.query, None, None
        steps: list[AttackStep] = [ActorStep(kind="violation", text="The query fails.", line=None, actor=ATTACKER)]
        if not self.options.codes_only:
            confirmed = replay(self.model, self.terms, outcome.question, outcome.trace)
            assert confirmed
            execution, violation = confirmed
            steps = tell(execution, query, violation)
            is_replay, has_dishonest_peer = violation.reason == REPLAYED, bool(dishonest_sessions(execution))
        source, context = excerpt(self.lines, query.span.line)
        return ProtocolFinding(
            kind=cast(QueryKind, query.kind),
            message=steps[-1].text,
            file=self.file,
            line=query.span.line,
            fingerprint=sha256(Printer(canonical=True).question(query).encode()).hexdigest()[:16],
            source=source,
            context=context,
            query=Printer().question(query),
            attack=steps,
            still_sent=[Printer().message(each) for each in query.preconditions],
            replay=is_replay,
            dishonest_peer=has_dishonest_peer,
        )


def _described(scenario: Scenario, number: int) -> str:
    if scenario.made or scenario.corrupt_from == NEVER:
        return f"@{number}: {scenario.text}"
    since = f" from phase {scenario.corrupt_from}" if scenario.corrupt_from else ""
    return f"@{number}: {scenario.text}, whose peer is dishonest{since}"


def _sessions(count: int) -> str:
    return "1 session" if count == 1 else f"{count} sessions"

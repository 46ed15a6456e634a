"""A model file in, a report out."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple, cast

from vestigia_nix.deadline import Deadline, OutOfTime
from vestigia_nix.errors import require_between
from vestigia_nix.protocol.decide import Outcome, Status, decide
from vestigia_nix.protocol.load import load, source
from vestigia_nix.protocol.model import SEND, Model
from vestigia_nix.protocol.replay.execution import Execution, Impossible, Turn
from vestigia_nix.protocol.replay.judge import Violation, replay
from vestigia_nix.protocol.search.space import Space
from vestigia_nix.protocol.shrink import shrink
from vestigia_nix.protocol.story import tell
from vestigia_nix.protocol.syntax.parser import parse
from vestigia_nix.protocol.syntax.pretty import Printer
from vestigia_nix.protocol.syntax.tree import Query
from vestigia_nix.protocol.terms import Terms
from vestigia_nix.report.excerpt import excerpt
from vestigia_nix.report.model import TIMEOUT, TOOL_FAILURE, Reason
from vestigia_nix.report.protocol import ProtocolCoverage, ProtocolFinding, ProtocolReport, QueryKind, QueryResult

Progress = Callable[[int, int], None]
_DIGITS = {Status.ATTACK: "1", Status.HOLDS: "0", Status.UNDECIDED: "?"}


class Options(NamedTuple):
    sessions: int = 2
    depth: int | None = None
    timeout: float = 120
    codes_only: bool = False  # Skips what cannot change a result code: shrinking attacks, and proving past the bound.


class Analysis:
    """The work on one model. Whenever it is stopped, its report says what has been settled."""

    def __init__(self, model: Model, options: Options) -> None:
        require_between("--sessions", options.sessions, 1, 16)
        require_between("--depth", options.depth or 0, 0, 1_000_000)
        self.model, self.options = model, options
        self.outcomes = [Outcome(query) for query in model.queries]
        self.terms = Terms()
        self.finished = False

    def run(self) -> Iterator[None]:
        sessions, depth, _, codes_only = self.options
        yield from decide(Space(self.model, self.terms), self.outcomes, sessions, depth, prove=not codes_only)
        for outcome in self.outcomes:
            if outcome.trace and outcome.status is Status.ATTACK and not codes_only:
                for smaller in shrink(self.model, self.terms, outcome.query, outcome.trace):
                    outcome.trace = smaller
                    yield
        self.finished = True

    def run_in_time(self, progress: Progress | None = None) -> None:
        deadline = Deadline(self.options.timeout)
        with suppress(OutOfTime), deadline.interrupting():
            for tick, _ in enumerate(self.run()):
                if not deadline.left:
                    break
                if progress and tick % 256 == 0:
                    progress(
                        sum(outcome.status is not Status.UNDECIDED for outcome in self.outcomes), len(self.outcomes)
                    )

    def report(self, file: str, text: str) -> ProtocolReport:
        model, options, lines = self.model, self.options, text.split("\n")
        findings, reasons = [], []
        for outcome in self.outcomes:
            if outcome.status is Status.ATTACK:
                findings.append(self._finding(outcome, file, lines))
            elif outcome.unconfirmed:
                message = (
                    f"the checker rejected a trace for `{Printer().query(outcome.query)}`; please report this model"
                )
                reasons.append(Reason(TOOL_FAILURE, message))
        if not self.finished:
            left = sum(outcome.status is Status.UNDECIDED for outcome in self.outcomes)
            state = f"with {left} of {len(self.outcomes)} queries undecided" if left else "while finishing the report"
            message = f"stopped after {options.timeout:g} s, {state}"
            reasons.append(Reason(TIMEOUT, f"{message}; raise --timeout, or lower --sessions"))
        if not model.queries:
            reasons.append(Reason("no-queries", "the model has no queries, so nothing was checked"))
        coverage = ProtocolCoverage(
            attacker="active" if model.active else "passive",
            sessions=options.sessions,
            depth=options.depth,
            method="symbolic backward search; each attack replayed by a separate checker",
            assumptions=list(dict.fromkeys(Printer().expression(each.call) for each in model.weaknesses)),
        )
        return ProtocolReport(
            subject=file,
            findings=findings,
            reasons=reasons,
            coverage=coverage,
            code="".join(outcome.query.kind[0] + _DIGITS[outcome.status] for outcome in self.outcomes),
            queries=[self._summary(outcome) for outcome in self.outcomes],
        )

    def _summary(self, outcome: Outcome) -> QueryResult:
        holds = outcome.status is Status.HOLDS
        return QueryResult(
            query=Printer().query(outcome.query),
            line=outcome.query.span.line,
            status=outcome.status.value,
            proof=("unbounded" if outcome.unbounded else "bounded") if holds else None,
            coverage=self.coverage(outcome),
        )

    def coverage(self, outcome: Outcome) -> str:
        """What a verdict rests on, in words."""
        if outcome.trace and outcome.status is Status.ATTACK:
            return f"replayed, with {_sessions(outcome.trace.sessions)}"
        depth = self.options.depth
        narrowed = "" if depth is None else f", with at most {depth} substituted and nested at most {depth} deep"
        if outcome.status is Status.UNDECIDED:
            return (
                f"no attack with {_sessions(outcome.searched)}{narrowed}"
                if outcome.searched
                else "not searched in full"
            )
        scope = (
            "proved for any number of sessions"
            if outcome.unbounded
            else f"searched in full for {_sessions(outcome.searched)}"
        )
        if outcome.trace:
            return f"{scope}{narrowed}, BUT an attack exists: see it with --sessions {outcome.trace.sessions}"
        vacuity = _vacuity(self.model, outcome.query)
        return f"{scope}{narrowed}{f', but only because {vacuity}' if vacuity else ''}"

    def _finding(self, outcome: Outcome, file: str, lines: list[str]) -> ProtocolFinding:
        query = outcome.query
        confirmed = outcome.trace and replay(self.model, self.terms, query, outcome.trace)
        assert confirmed
        steps = tell(confirmed[0], query, confirmed[1])
        source_line, context = excerpt(lines, query.span.line)
        return ProtocolFinding(
            kind=cast(QueryKind, query.kind),
            message=steps[-1].text,
            file=file,
            line=query.span.line,
            fingerprint=sha256(Printer(canonical=True).query(query).encode()).hexdigest()[:16],
            source=source_line,
            context=context,
            query=Printer().query(query),
            attack=steps,
            still_sent=_still_sent(query, *confirmed),
        )


def _sessions(count: int) -> str:
    return f"{count} session{'s' * (count != 1)}"


def _vacuity(model: Model, query: Query) -> str | None:
    """Why a query could not have failed, where its author may not have meant that."""
    if query.kind == "freshness" and not any(model.uses(role, query.names[0].key) for role in model.roles):
        return "nobody uses the value"
    if query.kind == "unlinkability" and sum(model.is_published(name.key) for name in query.names) < 2:
        return "fewer than two of the values are sent or leaked"
    return None


def _still_sent(query: Query, execution: Execution, violation: Violation) -> list[str]:
    """The preconditions whose message goes out in spite of the attack, if the victim's session is left to run on."""
    model, number = execution.model, violation.copies[0].session.number
    for step in model.steps if query.preconditions else ():
        if step.place == step.block == execution.sessions[step.role, number].done:
            with suppress(Impossible):
                execution.take(Turn(step.role, number, {}))
    sent = {
        (event.step.role, event.step.peer, name)
        for event in execution.events
        if event.step.action == SEND and event.session.number == number
        for name in event.step.names
    }
    wanted = query.preconditions
    return [
        Printer().message(each) for each in wanted if (each.sender.key, each.recipient.key, each.names[0].key) in sent
    ]


def verify(path: Path, options: Options, progress: Progress | None = None) -> ProtocolReport:
    with source(path) as text:
        analysis = Analysis(load(parse(text)), options)
    analysis.run_in_time(progress)
    return analysis.report(str(path), text)

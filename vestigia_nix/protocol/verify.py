"""A model's text in, a report out. It needs no file, no signal and no compiled package."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from vestigia_nix.deadline import Deadline, OutOfTime
from vestigia_nix.errors import Refused, require_between
from vestigia_nix.protocol import reporting
from vestigia_nix.protocol.decide import MAX_SESSIONS, Decider, Options, Outcome
from vestigia_nix.protocol.load import load
from vestigia_nix.protocol.model import Model
from vestigia_nix.protocol.peers.choice import with_dishonest_peers
from vestigia_nix.protocol.questions import Question, automatic_queries, questions
from vestigia_nix.protocol.syntax.parser import parse
from vestigia_nix.protocol.syntax.tree import ModelError
from vestigia_nix.protocol.terms import Terms
from vestigia_nix.report.protocol import ProtocolFinding, ProtocolReport, QueryResult

__all__ = ["Analysis", "Options", "verify"]

# Hears of a query once it is decided: its index, how many there are, its result, and the attack if there is one.
Listener = Callable[[int, int, QueryResult, ProtocolFinding | None], None]


def verify(text: str, options: Options, *, name: str = "model.vp", on_result: Listener | None = None) -> ProtocolReport:
    """Raises Refused, with the line and a caret, if the text is no model."""
    try:
        analysis = Analysis(load(parse(text)), options)
    except ModelError as error:
        raise error.in_file(name, text) from None

    def tell(outcome: Outcome) -> None:
        if on_result:
            index = next(index for index, each in enumerate(analysis.outcomes) if each is outcome)
            reporter = analysis.reporter(name, text)
            on_result(index, len(analysis.outcomes), reporter.result(outcome), reporter.finding(outcome))

    analysis.run_in_time(tell)
    return analysis.report(name, text)


class Analysis:
    """The work on one model. Whenever it is stopped, its report says what has been settled."""

    def __init__(self, model: Model, options: Options) -> None:
        require_between("--sessions", 1 if options.sessions is None else options.sessions, 1, MAX_SESSIONS)
        require_between("--depth", options.depth or 0, 0, 1_000_000)
        if options.peers not in ("any", "fixed"):
            raise Refused(f"--peers must be `any` or `fixed`, not {options.peers!r}")
        if options.auto_queries:
            model = load(model.tree, automatic_queries(model))
        self.model, self.options = model, options
        self.outcomes = [Outcome(query) for query in model.queries]
        self.terms = Terms()

    def ask(self) -> list[Question]:
        """Gives the model its dishonest peers, and spells out its queries. It is called once."""
        if self.options.peers == "any" and self.outcomes:
            self.model = with_dishonest_peers(self.model, self.terms.checkpoint)
        return questions(self.model, allow_replays=self.options.allow_replays)

    def run(self) -> Iterator[Outcome | None]:
        """Yields each outcome once it is final, and None often, so that the caller can stop."""
        for outcome, question in zip(self.outcomes, self.ask(), strict=True):
            outcome.question = question
        yield from Decider(self.model, self.terms, self.options).decide(self.outcomes)

    def steps(self, deadline: Deadline) -> Iterator[Outcome | None]:
        """As `run`, but raises OutOfTime once the deadline has passed."""

        def checkpoint() -> None:
            if not deadline.left:
                deadline.expire()

        self.terms.checkpoint = checkpoint
        for outcome in self.run():
            yield outcome
            self.terms.checkpoint = checkpoint
            checkpoint()

    def run_in_time(self, on_outcome: Callable[[Outcome], None] = lambda outcome: None) -> None:
        deadline = Deadline(self.options.timeout)
        with suppress(OutOfTime), deadline.interrupting():
            for outcome in self.steps(deadline):
                if outcome:
                    on_outcome(outcome)

    def reporter(self, file: str = "", text: str = "") -> reporting.Reporter:
        self.terms.checkpoint = lambda: None  # Telling an attack's story must not run out of time.
        return reporting.Reporter(self.model, self.terms, self.options, file, text)

    def coverage(self, outcome: Outcome) -> str:
        return self.reporter().coverage(outcome)

    def report(self, file: str, text: str) -> ProtocolReport:
        return self.reporter(file, text).report(self.outcomes)

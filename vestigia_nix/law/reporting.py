"""Proofs and failing runs as parts of a report."""

from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import TypedDict

from vestigia_nix.law.encoding import library
from vestigia_nix.law.encoding.summary import Check, Loop, Reach, Site, Summary, loops_in, walk
from vestigia_nix.law.front.debug import Name
from vestigia_nix.law.logic import solver
from vestigia_nix.law.logic.evaluate import evaluate
from vestigia_nix.law.logic.term import Term, to_signed, variables
from vestigia_nix.law.proof.notation import Notation, number_text
from vestigia_nix.law.proof.strategy import Proof
from vestigia_nix.law.search.run import Input, Jump, Run
from vestigia_nix.report import model
from vestigia_nix.report.excerpt import excerpt
from vestigia_nix.report.law import Assertion, DrawnInput, LawCoverage, LawFinding, LoopInvariant, LoopJump, Variable
from vestigia_nix.report.model import Reason

_MOST_INPUTS = 1000  # The replay file has them all.


class _Place(TypedDict):
    function: str
    file: str | None
    line: int | None


def _site(site: Site) -> _Place:
    return {"function": site.function, "file": site.place.file, "line": site.place.line}


def _value_text(name: Name, value: int, width: int) -> str:
    return number_text(to_signed(value, width) if name.signed else value)


def _inputs(run: Run) -> list[DrawnInput]:
    def shown(drawn: list[Input], jump: int | None = None, times: str | None = None) -> list[DrawnInput]:
        unremarkable = (library.MAGNITUDE, library.ALLOCATION)
        return [
            DrawnInput(
                name=draw.name.text,
                value=_value_text(draw.name, value, draw.input.width),
                **_site(draw.site),
                jump=jump,
                times=times,
            )
            for draw, value in drawn
            if draw.name.text not in unremarkable or (value and draw.name.text == library.ALLOCATION)
        ]

    found, jumps = [], 0
    for step in run.steps:
        if isinstance(step, Jump):
            found += shown(step.inputs, jump=jumps, times=str(step.rounds))
            jumps += 1
        else:
            found += shown([step])
    return found


def _lines(file: str | None) -> list[str]:
    path = Path(file or "")
    return path.read_text(encoding="utf-8-sig", errors="replace").split("\n") if path.is_file() else []


def finding(run: Run, sanitizer: str | None, *, native: bool) -> LawFinding:
    check = run.failure
    assert check
    (function, (file, line)), *callers = check.stack
    (source, context), inputs = excerpt(_lines(file), line), _inputs(run)
    watched = [(name, term) for name, term in check.watched() if all(v in run.values for v in variables([term]))]
    values = evaluate([term for _, term in watched], run.values)
    identity = f"{check.fault} {function} {' '.join((source or '').split())}"
    return LawFinding(
        kind=str(check.fault),
        message=check.message,
        file=file,
        line=line,
        fingerprint=sha256(identity.encode()).hexdigest()[:16],
        source=source,
        context=context,
        function=function,
        callers=[model.Site(**_site(caller)) for caller in callers],
        inputs=inputs[:_MOST_INPUTS],
        inputs_omitted=max(len(inputs) - _MOST_INPUTS, 0),
        values=[
            Variable(name=name.text, value=_value_text(name, value, term.width))
            for (name, term), value in zip(watched, values, strict=True)
        ],
        jumps=[
            LoopJump(**_site(jump.loop.site), iterations=str(jump.rounds * len(jump.choices))) for jump in run.jumps
        ],
        confirmed="native" if native else "solver",
        sanitizer=sanitizer if native else None,
    )


def coverage(method: str | None) -> LawCoverage:
    return LawCoverage(solver=f"z3 {solver.version()}", method=method)


def proof_coverage(summary: Summary, proof: Proof, reached: list[Reach]) -> LawCoverage:
    invariants = []
    for loop in loops_in(summary.events):
        notation = Notation(_names_at(summary, loop))
        conjuncts = [notation(conjunct) for conjunct in proof.invariants.get(loop, ())]
        invariants.append(LoopInvariant(**_site(loop.site), conjuncts=conjuncts))
    seen = {reach.site for reach in reached}
    sites = dict.fromkeys(event.site for event in walk(summary.events) if isinstance(event, Reach))
    return replace(
        coverage(proof.method),
        k=proof.depth,
        invariants=invariants,
        obligations=len(proof.obligations),
        assertions=[Assertion(**_site(site), reached=site in seen) for site in sites],
        functions=summary.functions,
    )


def _names_at(summary: Summary, loop: Loop) -> dict[Term, Name]:
    """A name that the loop changes stands for its present value, so its earlier values are marked."""
    heads = {carried.head for carried in loop.carried}
    changing = {summary.names[head].text for head in heads}
    return {
        term: name if term in heads or name.text not in changing else Name(f"old({name.text})")
        for term, name in summary.names.items()
    }


def proof_notes(proved: LawCoverage) -> list[str]:
    conjuncts = [f"invariant at {loop.where}: {text}" for loop in proved.invariants or () for text in loop.conjuncts]
    return [f"method: {proved.method}, k = {proved.k}", *conjuncts]


def vacuous(*, asserts: bool) -> Reason:
    if asserts:
        return Reason(
            "vacuous",
            "no run fails, but none was found that reaches an assertion; do the assumptions contradict each other?",
        )
    return Reason("vacuous", "no run fails, but none reaches an assertion, so the law claims nothing")


def unsupported(check: Check) -> Reason:
    return Reason("unsupported", f"{check.stack[0].place}: a run reaches what is not supported: {check.message}")


def unconfirmed(check: Check) -> Reason:
    return Reason(
        "unconfirmed", f"{check.stack[0].place}: it seems that {check.message}, but the native replay did not show it"
    )
